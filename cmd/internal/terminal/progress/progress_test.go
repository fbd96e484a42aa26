package progress

import (
	"bytes"
	"io"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/charmbracelet/x/vt"
	"github.com/creack/pty"

	"bromure/cmd/internal/terminal"
)

func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

// onScreen returns a Display and a check of all that its terminal shows.
func onScreen(t *testing.T, cols, rows int) (*Display, func(...string)) {
	screen := vt.NewEmulator(cols, rows)
	_, _ = screen.WriteString("\x1b[20h") // newline returns the cursor, as a tty has it
	d := &Display{w: screen, size: func() terminal.Size { return terminal.Size{Rows: uint16(rows), Cols: uint16(cols)} }}
	return d, func(want ...string) {
		t.Helper()
		d.mu.Lock()
		defer d.mu.Unlock()
		lines := strings.Split(screen.String(), "\n")
		for i := range lines {
			lines[i] = strings.TrimRight(lines[i], " ")
		}
		if got := strings.TrimRight(strings.Join(lines, "\n"), "\n"); got != strings.Join(want, "\n") {
			t.Errorf("the screen shows\n%s\nwant\n%s", got, strings.Join(want, "\n"))
		}
	}
}

func TestSeveralBarsAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d, shows := onScreen(t, 80, 10)
		d.Update("fetching packages", 25, 100)
		d.Update("fetching claude", 1, 2)
		d.Update("configuring", 0, 0)
		pass(time.Second)
		shows("fetching packages  [======>                 ]  25%  1s",
			"fetching claude    [============>           ]  50%  1s",
			"configuring        [          <=>           ]  1s")
		d.Println("a notice")
		d.Update("fetching claude", 2, 2)
		d.Update("booting", 0, 0)
		pass(frame)
		shows("a notice", "bromure: fetching claude: done in 1s", "fetching packages  [======>                 ]  25%  1s")
		d.Close()
		d.Update("late", 1, 2)
		pass(time.Minute)
		shows("a notice", "bromure: fetching claude: done in 1s")
	})
}

func TestBarsFitASmallTerminal(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d, shows := onScreen(t, 24, 3)
		defer d.Close()
		for _, name := range []string{"日本語の長い名前です", "a\nb", "no room"} {
			d.Update(name, 1, 10)
		}
		pass(2 * time.Second)
		shows("日本語の長  10%  2s", `a\nb        10%  2s`)
	})
}

func TestQuickWorkPrintsNothing(t *testing.T) {
	for _, size := range []func() terminal.Size{nil, func() terminal.Size { return terminal.Size{Rows: 24, Cols: 80} }} {
		synctest.Test(t, func(t *testing.T) {
			var out bytes.Buffer
			d := &Display{w: &out, size: size}
			d.Update("copying", 0, 2)
			pass(quiet / 2)
			d.Update("copying", 2, 2)
			pass(time.Minute)
			d.Update("starting", 0, 0)
			pass(quiet / 2)
			if d.Close(); out.Len() > 0 {
				t.Errorf("printed %q", &out)
			}
		})
	}
}

func TestALogGetsFewPlainLines(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out bytes.Buffer
		d := &Display{w: &out}
		for done := range int64(20) {
			d.Update("fetching", done, 20)
			pass(time.Second)
		}
		d.Update("fetching", 20, 20)
		d.Close()
		if want := "bromure: fetching\nbromure: fetching: 75%, 16s\nbromure: fetching: done in 20s\n"; out.String() != want {
			t.Errorf("got %q, want %q", &out, want)
		}
	})
}

func TestBarsNeedACapableTerminal(t *testing.T) {
	user, tty, err := pty.Open()
	if err != nil {
		t.Fatal(err)
	}
	file, err := os.Create(t.TempDir() + "/log")
	if err != nil {
		t.Fatal(err)
	}
	for _, f := range []io.Closer{user, tty, file} {
		defer f.Close()
	}
	t.Setenv("TERM", "xterm")
	if New(tty).size == nil || New(file).size != nil {
		t.Error("a terminal should get bars, and a file lines")
	}
	t.Setenv("TERM", "dumb")
	if New(tty).size != nil {
		t.Error("a dumb terminal gets bars")
	}
}
