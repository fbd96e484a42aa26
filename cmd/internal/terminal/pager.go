package terminal

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"strings"

	"golang.org/x/sys/unix"
)

// Pager calls write with the input of $PAGER, or of less, and waits for the user
// to leave it. If out is not a terminal or there is no pager, write gets out
// itself. Leaving early is not an error.
func Pager(out *os.File, write func(io.Writer) error) error {
	command := pagerCommand()
	if command == "" || !IsTerminal(out) {
		return write(out)
	}
	pager := exec.Command("/bin/sh", "-c", command)
	pager.Stdout, pager.Stderr = out, os.Stderr
	if _, set := os.LookupEnv("LESS"); !set {
		pager.Env = append(os.Environ(), "LESS=FRX")
	}
	input, err := pager.StdinPipe()
	if err != nil {
		return err
	}
	// Ctrl-C is the pager's. Dying of it would leave the pager and the shell
	// reading the same terminal.
	interrupts := make(chan os.Signal, 1)
	signal.Notify(interrupts, os.Interrupt)
	defer signal.Stop(interrupts)
	if err := pager.Start(); err != nil {
		return write(out)
	}
	err = write(input)
	input.Close()
	_ = pager.Wait() // the status is read below
	if code := pager.ProcessState.ExitCode(); code == 126 || code == 127 {
		return fmt.Errorf("cannot run the pager %q; change PAGER, or set it to cat", command)
	}
	if errors.Is(err, unix.EPIPE) {
		return nil
	}
	return err
}

func pagerCommand() string {
	command, set := os.LookupEnv("PAGER")
	if !set {
		command = "less -FRX"
	}
	words := strings.Fields(command)
	if len(words) == 0 || command == "cat" || os.Getenv("TERM") == "dumb" {
		return ""
	}
	if isPlain := !strings.ContainsAny(words[0], "=$~'\"\\`(){};|&<>"); isPlain {
		if _, err := exec.LookPath(words[0]); err != nil {
			return ""
		}
	}
	return command
}
