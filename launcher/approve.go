package launcher

import (
	"slices"
	"strings"

	"bromure/detect/project"
	"bromure/launcher/internal/plan"
	"bromure/launcher/internal/plan/provision"
	"bromure/launcher/internal/state/trust"
)

// UnaskedSources stops a start whose user could lend private package sources, and has yet to be asked.
// Give the answer to [Launcher.AnswerSources], and start again.
type UnaskedSources struct{ Sources []string }

func (u *UnaskedSources) Error() string {
	return "this machine has credentials for " + strings.Join(u.Sources, ", ")
}

// AnswerSources records whether the host's credentials for them are lent to the project's repository.
func (l *Launcher) AnswerSources(p project.Project, asked *UnaskedSources, lend bool) error {
	return trust.Update(l.dirs.State, p.Repository(), func(r *trust.Record) {
		if lend {
			r.PrivateShared = append(r.PrivateShared, asked.Sources...)
		} else {
			r.PrivateDeclined = append(r.PrivateDeclined, asked.Sources...)
		}
	})
}

// An approvedStart is the host as one start found it, and what its user has approved.
type approvedStart struct {
	host     provision.Host
	approved plan.Approvals
}

// checkApprovals fails if the request needs an answer from the user. It changes nothing but first pins.
func (l *Launcher) checkApprovals(request Request) (c approvedStart, err error) {
	if c.host, err = provision.ReadHost(l.dirs); err != nil {
		return c, err
	}
	known, err := trust.Load(l.dirs.State, request.Project.Repository())
	if err != nil {
		return c, err
	}
	c.approved.Redirects = known.Redirects
	c.approved.Files, c.approved.Folders, err = l.checkCapabilities(request.Project, request.Profile(), request.Config.Capabilities)
	if err != nil {
		return c, err
	}
	var unasked []string
	for _, source := range provision.Private(c.host, request.Project, request.Config.Network.Preset) {
		if slices.Contains(known.PrivateShared, source) {
			c.approved.Sources = append(c.approved.Sources, source)
		} else if !slices.Contains(known.PrivateDeclined, source) {
			unasked = append(unasked, source)
		}
	}
	if len(unasked) > 0 && request.CanAsk {
		return c, &UnaskedSources{unasked}
	}
	if len(unasked) > 0 {
		l.notice("the host's credentials for private dependencies are not lent; run once in a terminal to be asked")
	}
	return c, nil
}
