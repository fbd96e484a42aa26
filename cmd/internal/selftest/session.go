package selftest

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

var errNoSandbox = errors.New("not checked, since the sandbox did not start")

// A session is one sandbox whose shell takes a script at a time.
type session struct {
	*tester
	project string
	run     *exec.Cmd
	input   io.Writer
	output  *bufio.Reader
	// complaints is a file, which can be read while bromure writes to it.
	complaints string
	// files serves the download, at port.
	files *http.Server
	port  int
}

func (s *session) start(ctx context.Context, flags ...string) error {
	args := append([]string{"run", "--keep", "--net", "none", "--accel", fmt.Sprint(s.Accel)}, flags...)
	run := s.command(context.Background(), s.project, append(args, "--", "bash")...)
	input, inputErr := run.StdinPipe()
	output, outputErr := run.StdoutPipe()
	s.complaints = s.project + ".log"
	log, err := os.Create(s.complaints)
	if err := errors.Join(inputErr, outputErr, err); err != nil {
		return err
	}
	defer log.Close()
	run.Stderr = log
	if err := run.Start(); err != nil {
		return err
	}
	s.run, s.input, s.output = run, input, bufio.NewReader(output)
	if _, err = s.ask(ctx, "true"); err != nil {
		s.close()
	}
	return err
}

// ask runs a script in the guest, and returns what it printed on either stream.
func (s *session) ask(ctx context.Context, script string) (string, error) {
	const mark, most = "self-test status ", 64 << 10
	if s.run == nil {
		return "", errNoSandbox
	}
	run := s.run
	defer context.AfterFunc(ctx, func() { _ = run.Process.Kill() })() // it may have ended already
	fmt.Fprintf(s.input, "(set -eo pipefail\n%s\n) </dev/null 2>&1; printf '\\n%s%%d\\n' $?\n", script, mark)
	var printed strings.Builder
	for printed.Len() < most {
		line, err := s.output.ReadSlice('\n')
		if err != nil {
			complaints, _ := os.ReadFile(s.complaints) // they only add to the message
			return "", errors.Join(fmt.Errorf("the sandbox ended: %s", lastPart(string(complaints))), context.Cause(ctx))
		}
		status, ended := strings.CutPrefix(string(line), mark)
		switch text := strings.TrimSpace(printed.String()); {
		case !ended:
			printed.Write(line)
		case status == "0\n":
			return text, nil
		default:
			return "", fmt.Errorf("status %s in the guest: %s", status, lastPart(text))
		}
	}
	return "", errors.New("the guest printed too much")
}

// kill ends bromure as a closed terminal or a crash would.
// Its errors say only that the process was killed, or had ended.
func (s *session) kill() {
	if s.run != nil {
		_ = s.run.Process.Kill()
		_ = s.run.Wait()
		s.run = nil
	}
}

// close leaves no VM behind, however far the checks got.
// It has nobody to report a failure to.
func (s *session) close() {
	s.kill()
	if s.files != nil {
		s.files.Close()
	}
	sandboxes, _ := filepath.Glob(s.sandboxes())
	for _, dir := range sandboxes {
		_, _ = s.bromure(context.Background(), s.dir, "discard", filepath.Base(dir))
	}
}

// sandboxes is a pattern for the folders of the test's sandboxes.
func (t *tester) sandboxes() string { return t.dir + "/state/bromure/sandboxes/*" }
