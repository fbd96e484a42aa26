package launcher

import (
	"slices"
	"time"

	"bromure/detect/agent"
	"bromure/detect/config"
	"bromure/detect/project"
	"bromure/launcher/internal/plan/provision"
)

// unstoredFor is how long a new sandbox's conversation may be on its own disk alone.
const unstoredFor = time.Minute

// Continued returns the sandbox to use in place of a new one: args continue a
// conversation that is still running there, or whose work is pending. Otherwise it returns nil.
func (l *Launcher) Continued(p project.Project, settings config.Config, args []string) *Sandbox {
	profile, isAgent := agent.Find(agent.Configured(settings), args[0])
	selection := profile.Conversations.Selects(args[1:])
	if !isAgent || selection.Kind == "" || selection.Kind == agent.Printed || profile.CommandLine.Manages(args[1:]) {
		return nil
	}
	store := provision.Conversations(provision.LocalHost(l.dirs), p, profile)
	id := store.Sandbox(selection)
	sandboxes, _ := l.Sandboxes() // "bromure ls" reports the unreadable
	sandboxes = slices.DeleteFunc(sandboxes, func(s *Sandbox) bool { return s.Project().Cwd != p.Cwd || s.stored.Agent != profile.Name })
	for i, s := range sandboxes {
		if holdsConversation(s.Summary(), selection, s.ID() == id, i == 0) {
			return s
		}
	}
	return nil
}

// holdsConversation judges a sandbox. stored is set if the store has the conversation from it.
func holdsConversation(summary Summary, selection agent.Selection, stored, newest bool) bool {
	switch summary.State {
	case Pending:
		return stored
	case Interrupted:
		// After a crash, the latest conversation may be on the sandbox's disk alone.
		return stored || newest && selection.Kind != agent.Named
	case Running:
		// From a list, the user may well want another.
		return stored && selection.Kind != agent.Picked || newest && selection.Kind == agent.Latest && time.Since(summary.Created) < unstoredFor
	}
	return false
}

// Flags are the typed settings of the sandbox's runs so far, which hold for the next.
func (s *Sandbox) Flags() []Flag { return slices.Clone(s.stored.Flags) }

// Agent names the profile of the sandbox's command, and is empty if that is no agent.
func (s *Sandbox) Agent() string { return s.stored.Agent }

// PendingIn returns the project's stopped sandboxes that have work to review, newest first.
func (l *Launcher) PendingIn(p project.Project) []*Sandbox {
	sandboxes, _ := l.Sandboxes() // "bromure ls" reports the unreadable
	return slices.DeleteFunc(sandboxes, func(s *Sandbox) bool {
		if s.LogOnly() || s.Project().Root != p.Root {
			return true
		}
		state := s.Summary().State
		return state != Pending && state != Interrupted
	})
}
