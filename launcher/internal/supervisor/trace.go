package supervisor

import (
	"bufio"
	"os"
	"strings"
	"syscall"

	"bromure/launcher/internal/agent/mask"
	"bromure/launcher/trace"
)

// relayTrace returns a pipe for a supervisor's trace, whose lines go to log until done.
func relayTrace(log trace.Log) (theirs *os.File, done <-chan struct{}, err error) {
	ours, theirs, err := os.Pipe()
	if err != nil {
		return nil, nil, err
	}
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		defer ours.Close()
		for lines := bufio.NewScanner(ours); lines.Scan(); {
			log(lines.Text())
		}
	}()
	return theirs, ended, nil
}

// inheritedTrace writes to that pipe. A line that does not fit is dropped: the starting
// command may be suspended or gone, and the sandbox must not wait for it.
func inheritedTrace(private mask.Values) trace.Log {
	syscall.CloseOnExec(traceFD)
	if syscall.SetNonblock(traceFD, true) != nil {
		return nil
	}
	return func(line string) {
		line = string(private.From([]byte(line)))
		_, _ = syscall.Write(traceFD, []byte(strings.ReplaceAll(line, "\n", " ")+"\n"))
	}
}
