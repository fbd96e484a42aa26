// Package review is the screen on which a sandbox's changes are read, chosen
// and applied.
//
// It draws an [apply.Session] and decides nothing about merging itself. All
// text reaches the terminal through package paint, which escapes it. Work that
// could outlast a keypress runs in the background and hands back a function
// that the model then calls, so the model itself needs no lock.
package review

import (
	"context"
	"errors"
	"fmt"
	"os"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/colorprofile"
	"golang.org/x/term"

	"bromure/launcher/netlog"
	"bromure/sync/apply"
	"bromure/sync/history"
	"bromure/sync/land"
)

// Options says what to review. Only the source's Changes are required.
type Options struct {
	// Source is opened, and closed again, by Run. Its Progress is not used.
	land.Source
	Branch string // the name to suggest for importing the commits
	// Log reads the sandbox's network log, each time that the Network tab is opened.
	Log func() (netlog.Summary, error)
	// Allow allows a denied host, given its netlog.Host.Rule, and saves that for the repository.
	Allow func(ctx context.Context, rule string) error
	// Comments is the file that keeps the user's comments. Without it there is no feedback.
	Comments string
	// FeedbackEffect is a sentence on what sending feedback does to the sandbox.
	FeedbackEffect string
	// SendEdits merges the host's edits into a running sandbox, and says how that went.
	SendEdits func(ctx context.Context, progress func(step string, done, total int64)) (string, error)
	// Input and Output are the terminal.
	Input, Output *os.File

	others int // the sandbox's other sources that have changes
}

// Outcome is what was done, for the caller to report. Its text is not escaped.
type Outcome struct {
	// Result sums up every apply. HeldBack and Skipped are those of the last.
	apply.Result
	Imported, Moved []history.Branch
	Allowed         []string // rules that were saved
	Pending         int      // changes left, without ignored output
	// Feedback, unless empty, is to be the agent's next prompt. See [Delivered].
	Feedback string

	switched bool // the user asked for the next source
}

// Run shows the review until the user applies or quits, and prints nothing
// after it. Choices are saved however it ends. The outcome holds even with an error.
func Run(ctx context.Context, options Options) (Outcome, error) {
	width, height, err := term.GetSize(int(options.Output.Fd()))
	if err != nil || !term.IsTerminal(int(options.Input.Fd())) {
		return Outcome{}, errors.New("the review needs a terminal; use bromure diff and bromure apply instead")
	}
	work, cancel := context.WithCancel(ctx)
	defer cancel()
	b, err := openBackend(work, options)
	if err != nil {
		return Outcome{}, err
	}
	profile := colourProfile(options.Output)
	m := newModel(work, b, profile, width, height)
	m.untouched = true
	program := tea.NewProgram(m, tea.WithContext(ctx), tea.WithColorProfile(profile),
		tea.WithInput(options.Input), tea.WithOutput(options.Output))
	m.send = program.Send

	_, err = program.Run()
	switch {
	case ctx.Err() != nil:
		err = context.Cause(ctx)
	case errors.Is(err, tea.ErrInterrupted):
		err = nil
	case err != nil:
		err = fmt.Errorf("the review stopped, and what was not applied is kept: %w", err)
	}
	cancel()
	m.editor.cleanUp()
	outcome, closeErr := b.close()
	outcome.Feedback, outcome.switched = m.feedback, m.switched
	return outcome, errors.Join(err, m.failure, closeErr)
}

func colourProfile(terminal *os.File) colorprofile.Profile {
	// Any value counts for NO_COLOR, but Detect takes only those that mean true.
	if os.Getenv("NO_COLOR") != "" {
		return colorprofile.ASCII
	}
	return max(colorprofile.Detect(terminal, os.Environ()), colorprofile.ASCII)
}
