package conformance

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"os"
	"os/exec"
	"testing"
	"time"

	"bromure/launcher/internal/vm"
)

// ownerRole makes the test program a process that starts a VM and waits to be killed.
const ownerRole = "__owner"

type ownersTask struct {
	Shape     vm.Shape
	Dir, Disk string
}

func own() error {
	var task ownersTask
	if err := json.NewDecoder(os.Stdin).Decode(&task); err != nil {
		return err
	}
	hypervisor, err := findHypervisor()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	machine, err := hypervisor.Boot(ctx, vm.Spec{Shape: task.Shape, Dir: task.Dir, Disk: task.Disk})
	if err != nil {
		return err
	}
	guest, err := open(ctx, machine)
	if err != nil {
		return err
	}
	// With PID 1 frozen, the guest cannot notice the loss of its
	// host and shut down, so only the hypervisor can end it.
	return guest.Run(ctx, asRoot(`mkdir /sys/fs/cgroup/still; echo 1 >/sys/fs/cgroup/still/cgroup.procs
		echo 1 >/sys/fs/cgroup/still/cgroup.freeze
		for ((beat = 0; beat < 3000; beat++)); do echo beat $beat | dd of=/dev/vdb conv=fsync status=none; sleep 0.05; done`), nil, io.Discard, os.Stderr)
}

func TestMachineEndsWithItsOwner(t *testing.T) {
	_, spec, _ := fullSpec(t)
	task, err := json.Marshal(ownersTask{spec.Shape, spec.Dir, spec.Disk})
	must(t, err)
	self, err := os.Executable()
	must(t, err)
	owner := exec.CommandContext(t.Context(), self, ownerRole)
	owner.Stdin, owner.Stderr = bytes.NewReader(task), os.Stderr
	must(t, owner.Start())

	beatsWithin := func(limit time.Duration) bool {
		last := firstLine(t, spec.Disk)
		for deadline := time.Now().Add(limit); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
			if firstLine(t, spec.Disk) != last {
				return true
			}
		}
		return false
	}
	for range 3 {
		if !beatsWithin(patience) {
			t.Fatal("the guest does not write to its disk")
		}
	}
	must(t, owner.Process.Kill())
	_ = owner.Wait()
	for deadline := time.Now().Add(30 * time.Second); beatsWithin(2 * time.Second); {
		if time.Now().After(deadline) {
			t.Fatal("the VM has outlived its owner")
		}
	}
}
