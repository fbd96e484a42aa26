// Screenshot runs a command on a pseudo-terminal, presses keys, and saves the
// screen as SVG:
//
//	go run ./cmd/internal/dev/screenshot -o docs/review.svg -wait apply -keys 'j\t' -- bromure review
//
// -wait and -keys can be repeated, and happen in the order given. Keys take Go's
// string escapes, such as \r for Enter and \x1b[B for the down arrow. The command
// is killed once the picture is taken.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"time"

	"github.com/charmbracelet/x/vt"

	"bromure/cmd/internal/dev/screenshot/screen"
)

// The screen counts as drawn once it has been still for this long.
const stillFor = 700 * time.Millisecond

type step func(context.Context, *screen.Screen) error

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "screenshot:", err)
		os.Exit(1)
	}
}

func run(args []string) error {
	var steps []step
	flags := flag.NewFlagSet("screenshot", flag.ExitOnError)
	output := flags.String("o", "screenshot.svg", "the `file` to write")
	title := flags.String("title", "", "the window's title (default: the command)")
	columns := flags.Int("columns", 110, "the terminal's width")
	rows := flags.Int("rows", 32, "the terminal's height")
	light := flags.Bool("light", false, "use a light background")
	timeout := flags.Duration("timeout", time.Minute, "how long to wait in all")
	flags.Func("wait", "wait until `text` is on the screen", func(text string) error {
		steps = append(steps, func(ctx context.Context, s *screen.Screen) error { return s.WaitFor(ctx, text) })
		return nil
	})
	flags.Func("keys", "type `keys`", func(quoted string) error {
		keys, err := strconv.Unquote(`"` + quoted + `"`)
		steps = append(steps, func(_ context.Context, s *screen.Screen) error { return s.Send(keys) })
		return err
	})
	if err := flags.Parse(args); err != nil {
		return err
	}
	if flags.NArg() == 0 {
		return errors.New("name a command to run after --")
	}
	if *columns < 1 || *rows < 1 || *columns > 1000 || *rows > 1000 {
		return errors.New("-columns and -rows must be between 1 and 1000")
	}
	picture := window{title: *title, ink: darkInk, paper: darkPaper}
	if *title == "" {
		picture.title = strings.Join(flags.Args(), " ")
	}
	if *light {
		picture.ink, picture.paper = lightInk, lightPaper
	}

	command := exec.Command(flags.Arg(0), flags.Args()[1:]...)
	command.Env = append(os.Environ(), "TERM=xterm-256color", "COLORTERM=truecolor", "NO_COLOR=", "TMUX=")
	s, err := screen.Start(command, screen.Options{Columns: *columns, Rows: *rows, Background: picture.paper})
	if err != nil {
		return err
	}
	defer s.Close()
	ctx, cancel := context.WithTimeout(context.Background(), *timeout)
	defer cancel()
	for _, step := range steps {
		if err := step(ctx, s); err != nil {
			return err
		}
	}
	if err := s.Settle(ctx, stillFor); err != nil {
		return fmt.Errorf("the screen never held still: %w", err)
	}
	var svg string
	s.Inspect(func(e *vt.Emulator) { svg = picture.svg(e) })
	return os.WriteFile(*output, []byte(svg), 0o644)
}
