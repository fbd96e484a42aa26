package conformance

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"
	"time"

	"bromure/guest/wire"
	"bromure/launcher/internal/vm"
	"bromure/launcher/internal/vm/boot"
	"bromure/launcher/internal/vm/link"
)

// patience only turns a hang into a failure.
const patience = 3 * time.Minute

func patient(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	return ctx
}

// open leaves the disks and the share for the scripts to look at as they are.
func open(ctx context.Context, machine vm.Machine) (*link.Guest, error) {
	guest, err := link.Open(machine, link.Patience)
	if err != nil {
		return nil, err
	}
	return guest, guest.SetUp(ctx, wire.Setup{Scratch: true, Hostname: "conformance"})
}

func asRoot(script string) wire.Exec {
	return wire.Exec{Args: []string{"bash", "-ec", script}, Env: []string{"PATH=" + boot.SystemPath}, Root: true}
}

func wantOutput(t *testing.T, guest *link.Guest, script, want string) {
	t.Helper()
	var stdout, stderr strings.Builder
	if err := guest.Run(patient(t), asRoot(script), nil, &stdout, &stderr); err != nil || stdout.String() != want {
		t.Errorf("%s\nprinted %q, want %q (%v: %s)", script, &stdout, want, err, &stderr)
	}
}

func firstLine(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	must(t, err)
	line, _, _ := strings.Cut(string(content), "\n")
	return line
}

// wantAsSpecified holds a running VM against its description.
func wantAsSpecified(t *testing.T, guest *link.Guest, spec vm.Spec, shared string) {
	t.Run("has its processors, its memory and no network card", func(t *testing.T) {
		wantOutput(t, guest, fmt.Sprintf(`nproc; read -r _ kib _ </proc/meminfo; echo $((kib <= %d && kib > %[1]d * 3 / 4))
			ls /sys/class/net; cat /sys/class/tty/console/active`, memory>>10), fmt.Sprint(cpus, "\n1\nlo\nhvc0\n"))
	})
	t.Run("has its disks in order, and can write to one", func(t *testing.T) {
		script, want := "cat /sys/block/vda/ro\n", "1\n"
		for i, disk := range append([]string{spec.Disk}, spec.Layers...) {
			script += fmt.Sprintf("head -n1 /dev/vd%c; cat /sys/block/vd%[1]c/ro\n", 'a'+wire.SandboxDisk+i)
			want += fmt.Sprintf("%s\n%d\n", firstLine(t, disk), min(i, 1))
		}
		wantOutput(t, guest, script+"echo written | dd of=/dev/vdb conv=fsync", want)
	})
	t.Run("reads its share, and cannot write to it", func(t *testing.T) {
		wantOutput(t, guest, `for _ in $(seq 600); do mount -t virtiofs -o rw `+wire.ShareTag+` /mnt && break; sleep 0.1; done
			cd /mnt/project/sub; cat file
			for attempt in "touch new" "rm file" "truncate -s0 file" "chmod 600 file"; do $attempt && echo "$attempt"; done; ls`, "shared\nfile\n")
		if got := firstLine(t, shared+"/project/sub/file"); got != "shared" {
			t.Errorf("the host's file now holds %q", got)
		}
	})
	for lane, isBulk := range map[string]bool{"control": false, "bulk": true} {
		t.Run("carries any bytes on its "+lane+" lane", func(t *testing.T) {
			sent, cat := make([]byte, 2<<20), asRoot("exec cat")
			rand.Read(sent)
			cat.Pristine = isBulk
			var echoed bytes.Buffer
			if err := guest.Run(patient(t), cat, bytes.NewReader(sent), &echoed, io.Discard); err != nil || !bytes.Equal(echoed.Bytes(), sent) {
				t.Errorf("%d of %d bytes came back, or others (%v)", echoed.Len(), len(sent), err)
			}
		})
	}
}

func wantEnded(t *testing.T, machine vm.Machine, spec vm.Spec) {
	t.Helper()
	select {
	case <-machine.Done():
	case <-time.After(patience):
		t.Fatal("the VM did not end")
	}
	must(t, errors.Join(machine.Close(), machine.Close()))
	control, bulk := machine.Lanes()
	for _, lane := range []io.Writer{control, bulk} {
		if _, err := lane.Write([]byte("x")); err == nil || machine.Err() == nil {
			t.Errorf("after the end, a lane's error is %v and the VM's is %v", err, machine.Err())
		}
	}
	if got := firstLine(t, spec.Disk); got != "written" {
		t.Errorf("the disk starts with %q, and not with what the guest synced", got)
	}
}

func TestBootedMachine(t *testing.T) {
	hypervisor, spec, shared := fullSpec(t)
	starting, started := context.WithCancel(patient(t))
	machine, err := hypervisor.Boot(starting, spec)
	started() // which must not end the VM
	must(t, err)
	defer machine.Close()
	guest, err := open(patient(t), machine)
	must(t, err)
	wantAsSpecified(t, guest, spec, shared)

	_ = guest.Run(patient(t), asRoot("echo c >/proc/sysrq-trigger"), nil, io.Discard, io.Discard)
	wantEnded(t, machine, spec)
	if !strings.Contains(machine.Err().Error(), "Kernel panic") {
		t.Errorf("a panic is reported as: %v", machine.Err())
	}
}

func TestRestoredMachine(t *testing.T) {
	hypervisor, spec, shared := fullSpec(t)
	restorer, able := hypervisor.(vm.Restorer)
	if !able || !restorer.CanRestore(spec.Arch) {
		t.Skip("this hypervisor boots cold")
	}
	saved := t.TempDir()
	must(t, restorer.Save(patient(t), vm.Spec{Shape: spec.Shape, Dir: saved}))
	machine, err := restorer.Restore(patient(t), spec, saved)
	must(t, err)
	defer machine.Close()
	guest, err := open(patient(t), machine)
	must(t, err)
	wantAsSpecified(t, guest, spec, shared)

	must(t, machine.Close())
	wantEnded(t, machine, spec)
}

func TestFailedStartGivesItsReason(t *testing.T) {
	reason := errors.New("the test's own reason")
	for name, c := range map[string]struct {
		spoil func(*vm.Spec, context.CancelCauseFunc)
		want  error
	}{
		"no kernel": {func(spec *vm.Spec, _ context.CancelCauseFunc) { spec.Kernel += ".missing" }, os.ErrNotExist},
		"no disk":   {func(spec *vm.Spec, _ context.CancelCauseFunc) { spec.Disk += ".missing" }, os.ErrNotExist},
		"no share": {func(spec *vm.Spec, _ context.CancelCauseFunc) {
			spec.Share = func(context.Context) (vm.Share, error) { return vm.Share{}, reason }
		}, reason},
		"cancelled": {func(_ *vm.Spec, cancel context.CancelCauseFunc) { cancel(reason) }, reason},
	} {
		t.Run(name, func(t *testing.T) {
			hypervisor, spec, _ := fullSpec(t)
			ctx, cancel := context.WithCancelCause(patient(t))
			defer cancel(nil)
			c.spoil(&spec, cancel)
			if machine, err := hypervisor.Boot(ctx, spec); machine != nil || !errors.Is(err, c.want) {
				t.Errorf("got the VM %v and the error %v, want %v", machine, err, c.want)
			}
		})
	}
}

func TestHypervisorDescribesItself(t *testing.T) {
	hypervisor, err := findHypervisor()
	must(t, err)
	again, err := findHypervisor()
	must(t, err)
	if name, err := hypervisor.Describe(t.Context()); err != nil || !strings.ContainsAny(name, "0123456789") {
		t.Errorf("its name and version are %q (%v)", name, err)
	}
	if first, second := hypervisor.Fingerprint(), again.Fingerprint(); first == "" || first != second {
		t.Errorf("its fingerprint was %q, and then %q", first, second)
	}
	if hypervisor.CanAccelerate("riscv64") == nil {
		t.Error("it offers the processor's help to another architecture")
	}
}
