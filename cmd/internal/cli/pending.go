package cli

import (
	"bromure/detect/project"
	"bromure/launcher"
)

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
