package e2e

import (
	"context"
	"errors"
	"os/exec"
	"slices"

	"bromure/cmd/internal/dev/screenshot/screen"
)

// A console is a command on a pseudo-terminal with an emulated display.
type console struct {
	*screen.Screen
	w   *world
	Cmd *exec.Cmd
}

// Terminal starts bromure on a terminal of 120 by 40.
func (w *world) Terminal(args ...string) *console {
	w.T.Helper()
	return w.OnTerminal(w.Command(w.Binary, args...), 120, 40)
}

// OnTerminal starts a command on a terminal, and kills it when the test ends.
func (w *world) OnTerminal(cmd *exec.Cmd, columns, rows int) *console {
	w.T.Helper()
	cmd.Env = slices.Insert(cmd.Env, 0, "TERM=xterm-256color")
	s, err := screen.Start(cmd, screen.Options{Columns: columns, Rows: rows})
	must(w.T, err)
	w.T.Cleanup(func() { s.Close() })
	return &console{Screen: s, w: w, Cmd: cmd}
}

// Await waits until text is on the display.
func (c *console) Await(text string) {
	c.w.T.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), c.w.Patience)
	defer cancel()
	must(c.w.T, c.WaitFor(ctx, text))
}

// Type sends keys.
func (c *console) Type(keys string) {
	c.w.T.Helper()
	must(c.w.T, c.Send(keys))
}

// Exits waits for the command, and ends the test unless it had this status.
func (c *console) Exits(status int) {
	c.w.T.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), c.w.Patience)
	defer cancel()
	if err := c.Wait(ctx); !errors.As(err, new(*exec.ExitError)) {
		must(c.w.T, err)
	}
	if got := c.Cmd.ProcessState.ExitCode(); got != status {
		c.w.T.Fatalf("status %d, want %d; the screen shows:\n%s", got, status, c.Text())
	}
}
