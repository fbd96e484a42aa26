package cli

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"strings"

	"bromure/cmd/internal/terminal/paste"
	"bromure/cmd/internal/terminal/visible"
	"bromure/detect/project"
	"bromure/guest/wire"
	"bromure/launcher"
)

// approver shows a change to the agent's capabilities, and asks about it if there is anyone to ask.
func (a *app) approver(ctx context.Context) func(launcher.CapabilityChanges) (bool, error) {
	return func(changes launcher.CapabilityChanges) (bool, error) {
		a.endProgress()
		if _, err := io.WriteString(os.Stderr, visible.Text(changes.Diff)); err != nil || !interactive() {
			return false, err
		}
		return a.confirm(ctx, "give the agent this change to "+strings.Join(changes.Paths, ", ")+"?")
	}
}

// lookForPending looks while the VM starts, and returns what says so if earlier work awaits a review.
func (a *app) lookForPending(p project.Project) (say func()) {
	found := make(chan []*launcher.Sandbox, 1)
	go func() { found <- a.PendingIn(p) }()
	return func() {
		switch pending := <-found; len(pending) {
		case 0:
		case 1:
			a.say("work is pending in sandbox %s, and this run does not have it; see `bromure review %[1]s`", pending[0].Label())
		default:
			a.say("work is pending in %d other sandboxes of this project, and this run does not have it; see `bromure ls`", len(pending))
		}
	}
}

// withImages returns where the user's keys go. An agent is given the images that they drag or paste.
func (a *app) withImages(sandbox *launcher.Sandbox, client *launcher.Client, process *launcher.Process) io.Writer {
	if sandbox.Agent() == "" {
		return process
	}
	return paste.NewWriter(process, paste.Options{
		Clipboard: paste.Clipboard,
		Put: func(name string, image []byte) (string, error) {
			sum := sha256.Sum256(image)
			file := wire.File{Path: fmt.Sprintf("/var/tmp/bromure-images/%x/%s", sum[:4], name), Content: image}
			return file.Path, client.WriteFiles(file)
		},
	})
}
