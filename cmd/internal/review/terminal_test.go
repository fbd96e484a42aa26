package review

import (
	"context"
	"fmt"
	"image/color"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/charmbracelet/x/vt"

	"bromure/cmd/internal/dev/screenshot/screen"
)

// Given a sandbox's folder in this variable, the test binary is the review.
const sandboxVariable = "REVIEW_TEST_SANDBOX"

func TestMain(m *testing.M) {
	if dir := os.Getenv(sandboxVariable); dir != "" {
		options := (&sandbox{dir: dir}).options()
		options.Input, options.Output = os.Stdin, os.Stderr
		outcome, err := Run(context.Background(), options)
		fmt.Printf("applied %d, pending %d, error %v\n", len(outcome.Applied), outcome.Pending, err)
		return
	}
	os.Setenv("GIT_CONFIG_GLOBAL", os.DevNull)
	os.Setenv("GIT_CONFIG_NOSYSTEM", "1")
	os.Exit(m.Run())
}

// A terminal is the real program on a pseudo-terminal.
type terminal struct {
	*testing.T
	*screen.Screen
	ctx     context.Context
	command *exec.Cmd
}

func openTerminal(t *testing.T, s *sandbox, background color.Color, env ...string) terminal {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	command := exec.Command(must(os.Executable()))
	command.Env = append([]string{
		sandboxVariable + "=" + s.dir, "HOME=" + s.dir, "PATH=" + os.Getenv("PATH"),
		"TERM=xterm-256color", "COLORTERM=truecolor", "GORACE=atexit_sleep_ms=0", "GOCOVERDIR=" + t.TempDir(),
	}, env...)
	display := must(screen.Start(command, screen.Options{Columns: 80, Rows: 24, Background: background}))
	t.Cleanup(func() { display.Close() })
	return terminal{t, display, ctx, command}.await("c apply")
}

func (t terminal) await(text string) terminal {
	t.Helper()
	check(t, t.WaitFor(t.ctx, text))
	return t
}

func (t terminal) types(keys string) terminal {
	t.Helper()
	check(t, t.Send(keys))
	return t
}

func (t terminal) endsWith(report string) {
	t.Helper()
	check(t, t.Wait(t.ctx))
	t.await(report + ", error <nil>")
	t.Inspect(func(e *vt.Emulator) {
		if e.IsAltScreen() || e.CursorHidden() {
			t.Error("the terminal was not restored")
		}
	})
}

// editorScript is an $EDITOR, with an argument, that runs sed over the file.
func editorScript(t *testing.T, s *sandbox, sed string) string {
	s.write(t, "tools", files{"edit": executable + "#!/bin/sh\nsed -e '" + sed + `' "$2" > "$2.new" && mv "$2.new" "$2"` + "\n"})
	return "EDITOR='" + s.path("tools", "edit") + "' --wait"
}

func TestKeystrokesApplyOneHunk(t *testing.T) {
	s := twoHunks(t)
	term := openTerminal(t, s, nil).await("first edit").types("\rn").await("rejected")
	term.types("\x1b[200~ac\r\x1b[201~?").await("split the hunk")
	s.wantFiles(t, files{"a.txt": numbered(40, nil)})
	term.types("?c").endsWith("applied 1, pending 1")
	s.wantFiles(t, files{"a.txt": numbered(40, map[int]string{30: "second edit"})})
}

func TestAShellCommandTypedByMistakeAppliesNothing(t *testing.T) {
	s := twoHunks(t)
	term := openTerminal(t, s, nil).await("first edit").types("clear\r").await("among other letters")
	s.wantFiles(t, files{"a.txt": numbered(40, nil)})
	term.types("Y").endsWith("applied 1, pending 0")
}

func TestHunkIsEditedInTheEditor(t *testing.T) {
	s := twoHunks(t)
	term := openTerminal(t, s, nil, editorScript(t, s, "s/first edit/my version/"))
	term.types("e").await("+ my version").await("edited").types("u").await("+ first edit")
	term.types("e").await("+ my version").types("c").await("applied 1")
	s.wantFiles(t, files{"a.txt": numbered(40, map[int]string{5: "my version", 30: "second edit"})})
}

func TestMarkersAreEditedUntilNoneRemain(t *testing.T) {
	s := conflicting(t)
	// The first pass leaves the markers in. The second must start from its work.
	term := openTerminal(t, s, nil, editorScript(t, s, `s/^my edit$/once/`))
	term.await("Conflict").types("e").await("cannot be used yet")
	editorScript(t, s, `/^[|=]\{7\}/,/^>>>>>>>/d; /^<<<<<<</d`)
	term.types("e").await("Settled").types("c").await("applied 1")
	s.wantFiles(t, files{"a.txt": numbered(40, map[int]string{5: "once", 30: "second edit"})})
}

func TestFailingEditorChangesNothing(t *testing.T) {
	s := twoHunks(t)
	openTerminal(t, s, nil, "EDITOR=false").types("e").await("false failed").types("\rc").endsWith("applied 1, pending 0")
	s.wantFiles(t, s.guest)
}

func TestSignalKeepsChoicesAndRestoresTheTerminal(t *testing.T) {
	s := twoHunks(t)
	term := openTerminal(t, s, nil).types("\x1b[<0;3;3M\x1b[<0;3;3m").await("nothing accepted")
	check(t, term.command.Process.Signal(syscall.SIGTERM))
	term.endsWith("applied 0, pending 1")
	start(t, s).sees("[ ] M a.txt")
}

func TestResizing(t *testing.T) {
	term := openTerminal(t, twoHunks(t), nil)
	check(t, term.Resize(60, 20))
	term.await("60x20")
	check(t, term.Resize(100, 40))
	term.await("second edit").types("\x03").endsWith("applied 0, pending 1")
}

// papers returns how light each coloured background on the screen is, and whether any colour is used.
func (t terminal) papers() (lightness []uint8, coloured bool) {
	t.Inspect(func(e *vt.Emulator) {
		for y := range e.Height() - 1 {
			for x := range e.Width() {
				style := e.CellAt(x, y).Style
				if coloured = coloured || style.Fg != nil || style.Bg != nil; style.Bg != nil {
					lightness = append(lightness, color.GrayModel.Convert(style.Bg).(color.Gray).Y)
				}
			}
		}
	})
	return lightness, coloured
}

func TestLightTerminalGetsLightColours(t *testing.T) {
	term := openTerminal(t, twoHunks(t), color.White)
	for term.ctx.Err() == nil {
		if lightness, _ := term.papers(); len(lightness) > 0 && slices.Min(lightness) > 0x80 {
			return
		}
		check(t, term.Settle(term.ctx, 20*time.Millisecond))
	}
	t.Error("the screen kept its dark colours")
}

func TestNoColor(t *testing.T) {
	term := openTerminal(t, twoHunks(t), nil, "NO_COLOR=yes").await("+ first edit").await("▌[x]")
	if _, coloured := term.papers(); coloured {
		t.Error("the screen has colours")
	}
}

func TestWithoutATerminal(t *testing.T) {
	options := twoHunks(t).options()
	options.Input = must(os.Open(os.DevNull))
	defer options.Input.Close()
	if _, err := Run(t.Context(), options); err == nil || !strings.Contains(err.Error(), "needs a terminal") {
		t.Errorf("got %v", err)
	}
}
