package e2e

import (
	"strings"
	"syscall"
	"testing"

	"github.com/charmbracelet/x/vt"
)

func TestTerminalIsPassedThrough(t *testing.T) {
	w := newWorld(t)
	w.Write(w.Root+"/ghostty.ti", "xterm-ghostty|a terminal that only the host knows,\n\tcolors#256, cols#80, bold=\\E[1m, clear=\\E[H\\E[2J,\n")
	w.Do(w.Command("tic", "-o", w.Home+"/.terminfo", w.Root+"/ghostty.ti")).OK()
	for name, value := range map[string]string{"TERM": "xterm-ghostty", "TERM_PROGRAM": "ghostty", "TERM_PROGRAM_VERSION": "1.2.0", "COLORTERM": "truecolor"} {
		w.Setenv(name, value)
	}
	c := w.OnTerminal(w.Command(w.Binary, guestArgs(`
		echo "first size $(stty size)"
		echo "$TERM $(tput colors) $TERM_PROGRAM $TERM_PROGRAM_VERSION $COLORTERM $(locale charmap)"
		read -rp 'word? ' word; echo "$word has ${#word} letters"
		trap 'resized=1' WINCH; echo listening
		until [ "$resized" ]; do sleep 0.05; done; echo "new size $(stty size)"

		printf '\e]52;c;aGVs'; sleep 0.1; printf 'bG8=\a'
		printf '\e]52;c;'; sleep 0.1; printf '?\a'
		printf '\e]5113;ac=send;id=x\e\\\e]1337;RequestUpload=format=tgz\a\e[21t'

		stty raw -echo; echo raw; keys=$(head -c 11 | od -An -tx1); stty sane; echo "keys$keys"
		echo sleeping; exec sleep 9999`)...), 132, 43)

	c.Await("first size 43 132")
	c.Await("xterm-ghostty 256 ghostty 1.2.0 truecolor UTF-8")
	c.Await("word?")
	c.Type("naïve→é\x7f\r")
	c.Await("naïve→ has 6 letters")
	c.Await("listening")
	must(t, c.Resize(100, 30))
	c.Await("new size 30 100")
	c.Await("raw")
	c.Type("\x1b[13;2u\x03\x1a\r\xff")
	c.Await("keys 1b 5b 31 33 3b 32 75 03 1a 0d ff")
	c.Await("sleeping")
	c.Type("\x03")
	c.Exits(128 + int(syscall.SIGINT))
	wantIn(t, c.Written(), "\x1b]52;c;aGVsbG8=\a")
	wantNotIn(t, c.Written(), "52;c;?", "5113", "RequestUpload", "\x1b[21t")
}

func TestResizeDuringTheStartAndAnUnknownTerminal(t *testing.T) {
	w := newWorld(t)
	w.Setenv("TERM", "no-such-terminal")
	// A cold boot is long enough to be sure that the resize falls inside it.
	w.Setenv("BROMURE_COLD_BOOT", "1")
	c := w.Terminal(guestArgs(`echo "first size $(stty size), $(tput colors) colours"`)...)
	w.AwaitProcess(isQEMU)
	must(t, c.Resize(90, 25))
	c.Exits(0)
	wantIn(t, c.Text(), "first size 25 90, 256 colours", "no changes")
}

const takeOverTheTerminal = `stty raw -echo; printf '\e[>1u\e[?1049h\e[>3u\e[?25l\e[?1003h\e[?1006h\e[?2004h'; `

func TestTerminalIsRestoredWhenTheVMDies(t *testing.T) {
	w := newWorld(t)
	w.Write("script", takeOverTheTerminal+`echo ready; sleep 9999`)
	c := w.OnTerminal(w.Shell(`
		stty -g > ../before
		"$BROMURE" run -- bash script; echo "status $?"
		stty -g > ../after
		read -rt 0.2 -n 99 left; echo "left [$left]"`), 120, 40)
	c.Await("ready")
	c.Type("typed")
	must(t, syscall.Kill(w.AwaitProcess(isQEMU).PID, syscall.SIGKILL))
	c.Exits(0)

	wantIn(t, c.Text(), "status 125", "left []", "QEMU")
	w.WantFile("../after", w.Read("../before"))
	c.Inspect(func(e *vt.Emulator) {
		if e.IsAltScreen() || e.CursorHidden() {
			t.Error("the alternate screen or the hidden cursor is still set")
		}
	})
	_, ending, _ := strings.Cut(c.Written(), "ready")
	wantIn(t, ending, "\x1b[?1003l", "\x1b[?1006l", "\x1b[?2004l")
	// Each screen has its own stack of keyboard modes.
	alternate, main, _ := strings.Cut(ending, "\x1b[?1049l")
	wantIn(t, alternate, "\x1b[<")
	wantIn(t, main, "\x1b[<")
}

func TestKeysMeantForTheCommandCannotAcceptAnything(t *testing.T) {
	w := newWorld(t)
	// The big file keeps the export going while the keys are typed.
	c := w.Terminal(guestArgs(`echo work > new.txt; truncate -s 64M big; ` + takeOverTheTerminal + `echo ready; read -n1; kill -KILL $$`)...)
	c.Await("ready")
	supervisor := w.AwaitProcess(isSupervisor)
	c.Type("x")
	w.Eventually("the command's end", func() bool { return strings.Contains(c.Written(), "\x1b[?1049l") })
	must(t, syscall.Kill(supervisor.PID, syscall.SIGSTOP))
	state := w.Sandboxes()[0].State
	c.Type("acY\rc\r")
	must(t, syscall.Kill(supervisor.PID, syscall.SIGCONT))
	if state != "running" {
		t.Fatal("the export ended before the keys could be typed")
	}

	c.Await("c apply")
	c.Type("q")
	c.Exits(128 + int(syscall.SIGKILL))
	w.WantAbsent("new.txt")
	w.WantChanges(map[string]string{"new.txt": "added", "big": "added"})
}
