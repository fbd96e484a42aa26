package e2e

import (
	"math/rand/v2"
	"strings"
	"syscall"
	"testing"
)

func TestPipesAreSeparateAndBinarySafe(t *testing.T) {
	w := newWorld(t)
	noise := make([]byte, 3<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	input := "\r\n\x03\x04\x1a\x1b]52;c;?\a" + string(noise)
	cmd := w.Command(w.Binary, guestArgs(`if test -t 0 -o -t 1 -o -t 2; then exit 9; fi; tee /dev/stderr; printf 'end of input'; exit 42`)...)
	cmd.Stdin = strings.NewReader(input)
	r := w.Do(cmd)
	if r.Status != 42 || r.Stdout != input+"end of input" || r.Stderr != input {
		t.Errorf("status %d; of %d bytes, %d came to stdout and %d to stderr, or they differ", r.Status, len(input), len(r.Stdout), len(r.Stderr))
	}
}

func TestPipelines(t *testing.T) {
	w := newWorld(t)
	for name, test := range map[string]struct{ script, want string }{
		"the reader stops early":  {`"$BROMURE" run -- yes | head -n2; echo "${PIPESTATUS[0]}"`, "y\ny\n141\n"},
		"the input never ends":    {`yes | "$BROMURE" run -- head -n1; echo "${PIPESTATUS[1]}"`, "y\n0\n"},
		"the input is closed":     {`"$BROMURE" run -- cat <&-; echo $?`, "0\n"},
		"a daemon holds the pipe": {`"$BROMURE" run -- sh -c 'setsid sleep 9999 & echo left' </dev/null; echo $?`, "left\n0\n"},
		"arguments are exact":     {`"$BROMURE" run -- printf '[%s]' '' 'a b' '$x*' --keep $'\xff\n' </dev/null`, "[][a b][$x*][--keep][\xff\n]"},
	} {
		t.Run(name, func(t *testing.T) {
			w := w.For(t)
			if r := w.Do(w.Shell(test.script)).OK().Prints(test.want); r.Stderr != "" {
				t.Errorf("there is noise from %s", r)
			}
		})
	}
}

func TestExitStatuses(t *testing.T) {
	w := newWorld(t)
	w.Write("plain.txt", "text\n")
	w.Guest(`kill -KILL $$`).Exits(128 + 9)
	w.Bromure("run", "--", "./plain.txt").Refuses(126, "./plain.txt")
	w.Bromure("run", "--", "no-such-command").Refuses(127, "no-such-command", "not found")
	if all := w.Sandboxes(); len(all) != 1 || all[0].Status == nil || *all[0].Status != 137 {
		t.Errorf("want only the killed command's sandbox, got %+v", all)
	}
}

func TestSignalsReachTheCommandAndItsWorkIsKept(t *testing.T) {
	w := newWorld(t)
	for name, signal := range map[string]syscall.Signal{"INT": syscall.SIGINT, "TERM": syscall.SIGTERM} {
		run := w.Start(guestArgs(`trap 'echo last words > `+name+`; exit 7' `+name+`; echo ready; read`, "--name", name)...)
		run.Await("ready")
		run.Signal(signal)
		run.Wait().Exits(7)
		w.WantChanges(map[string]string{name: "added"}, name)
	}
}
