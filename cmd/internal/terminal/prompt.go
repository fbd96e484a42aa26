package terminal

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"

	"bromure/cmd/internal/terminal/visible"
)

var (
	// ErrNoTerminal means that there is nobody to ask.
	ErrNoTerminal = errors.New("there is no terminal to ask on")
	// ErrCancelled means that the user chose nothing.
	ErrCancelled = errors.New("nothing was chosen")
)

// Confirm asks a question whose answer is no unless the user types yes. What was
// typed before the question is discarded.
func Confirm(ctx context.Context, in *os.File, out io.Writer, question string) (bool, error) {
	if !IsTerminal(in) {
		return false, ErrNoTerminal
	}
	Drain(in)
	for prompt := visible.String(question) + " [y/N] "; ; prompt = "Type y or n: " {
		answer, err := ask(ctx, in, out, prompt)
		if err != nil {
			return false, err
		}
		switch strings.ToLower(answer) {
		case "y", "yes":
			return true, nil
		case "", "n", "no":
			return false, nil
		}
	}
}

// Choose lists options by number and returns the index of the one chosen. An
// empty answer is ErrCancelled. What was typed before the question is discarded.
func Choose(ctx context.Context, in *os.File, out io.Writer, question string, options []string) (int, error) {
	if !IsTerminal(in) {
		return 0, ErrNoTerminal
	}
	Drain(in)
	fmt.Fprintln(out, visible.String(question))
	for i, option := range options {
		fmt.Fprintf(out, "  %*d  %s\n", len(strconv.Itoa(len(options))), i+1, visible.String(option))
	}
	for {
		answer, err := ask(ctx, in, out, fmt.Sprintf("Number (1-%d), or Enter to cancel: ", len(options)))
		if err != nil {
			return 0, err
		}
		if answer == "" || answer == "q" {
			return 0, ErrCancelled
		}
		if n, err := strconv.Atoi(answer); err == nil && n >= 1 && n <= len(options) {
			return n - 1, nil
		}
	}
}

// ask reads one line and no more. The end of input is an empty answer.
func ask(ctx context.Context, in *os.File, out io.Writer, prompt string) (string, error) {
	input, err := NewInput(in)
	if err != nil {
		return "", err
	}
	defer input.Stop()
	defer context.AfterFunc(ctx, input.Stop)()
	if _, err := io.WriteString(out, prompt); err != nil {
		return "", err
	}
	var line []byte
	for b := make([]byte, 1); ; line = append(line, b[0]) {
		if _, err := input.Read(b); err != nil {
			fmt.Fprintln(out)
			if errors.Is(err, io.EOF) || errors.Is(err, ErrStopped) {
				err = ctx.Err()
			}
			return "", err
		}
		if b[0] == '\n' || b[0] == '\r' {
			return strings.TrimSpace(string(line)), nil
		}
	}
}
