package anthropicworker

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"
)

const (
	// longestCommand ends before the SDK gives up on the call, so that its output is not lost.
	longestCommand = 295 * time.Second
	outputLimit    = 30_000
	shellGone      = "The next command gets a new shell, without this one's directory, variables and jobs.]"
)

// A shell is a bash whose state lasts from one command to the next.
type shell struct {
	conn io.ReadWriteCloser
	// marker, with three digits of status, ends each command's output.
	marker string
	unread []byte
}

func (b *toolbox) bash(ctx context.Context, in input) (blocks, error) {
	if in.Restart {
		b.dropShell()
	}
	switch {
	case in.Command == "" && in.Restart:
		return text("the shell was restarted"), nil
	case in.Command == "" || strings.Contains(in.Command, "\x00"):
		return nil, errors.New("bash: command is required, and cannot hold a null byte")
	}
	script := ""
	if b.shell == nil {
		conn, err := b.sandbox.Command(b.workdirs[0], "bash", "--noprofile", "--norc")
		if err != nil {
			return nil, err
		}
		// The copy of standard output outlasts a command's own "exec >file".
		b.shell, script = &shell{conn: conn, marker: rand.Text()}, "exec 2>&1 {bromure_output}>&1\n"
	}
	timeout := longestCommand
	if in.TimeoutMs > 0 && in.TimeoutMs < timeout.Milliseconds() {
		timeout = time.Duration(in.TimeoutMs) * time.Millisecond
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	var output clipped
	status, err := b.shell.run(ctx, script, in.Command, &output)
	switch {
	case err != nil && ctx.Err() != nil:
		b.dropShell()
		return nil, fmt.Errorf("%s\n[The command timed out after %s. %s", output.String(), timeout, shellGone)
	case err != nil:
		b.dropShell()
		return nil, fmt.Errorf("%s\n[The shell has ended. %s", output.String(), shellGone)
	case status != 0:
		return nil, fmt.Errorf("%s\n[exit status %d]", cmp.Or(output.String(), "(no output)"), status)
	}
	return text(output.String()), nil
}

func (b *toolbox) dropShell() {
	if b.shell != nil {
		b.shell.conn.Close()
		b.shell = nil
	}
}

// run copies a command's output to output, whose writes cannot fail.
func (s *shell) run(ctx context.Context, script, command string, output io.Writer) (status int, err error) {
	const digits = 3
	defer context.AfterFunc(ctx, func() { s.conn.Close() })()
	// The marker is sent in halves, so that "set -v" cannot echo it.
	script += fmt.Sprintf("eval '%s' </dev/null; { builtin printf '%%s%%s%%03d' %s %s $? >&$bromure_output; } 2>/dev/null\n",
		strings.ReplaceAll(command, "'", `'\''`), s.marker[:8], s.marker[8:])
	// A job that is printing must not keep a long command from being sent.
	go func() { _, _ = io.WriteString(s.conn, script) }() // a shell that has ended fails the read
	for buffer := make([]byte, 32<<10); ; {
		if before, after, found := bytes.Cut(s.unread, []byte(s.marker)); found && len(after) >= digits {
			_, _ = output.Write(before)
			s.unread = after[digits:]
			return strconv.Atoi(string(after[:digits]))
		}
		settled := max(0, len(s.unread)-len(s.marker)-digits)
		if err != nil {
			_, _ = output.Write(s.unread)
			return 0, err
		}
		_, _ = output.Write(s.unread[:settled])
		var n int
		n, err = s.conn.Read(buffer)
		s.unread = append(s.unread[settled:], buffer[:n]...)
	}
}

// clipped keeps the start and the end of what is written to it.
type clipped struct {
	start, end []byte
	dropped    int64
}

func (c *clipped) Write(p []byte) (int, error) {
	const half = outputLimit / 2
	fits := min(len(p), half-len(c.start))
	c.start, c.end = append(c.start, p[:fits]...), append(c.end, p[fits:]...)
	if excess := len(c.end) - half; excess > 0 {
		c.end, c.dropped = c.end[excess:], c.dropped+int64(excess)
	}
	return len(p), nil
}

func (c *clipped) String() string {
	gap := ""
	if c.dropped > 0 {
		gap = fmt.Sprintf("\n[%d bytes of output were left out]\n", c.dropped)
	}
	return strings.ToValidUTF8(string(c.start)+gap+string(c.end), "\uFFFD")
}
