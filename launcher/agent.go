package launcher

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"bromure/detect/agent"
	"bromure/detect/config"
	"bromure/detect/project"
	"bromure/guest/wire"
	"bromure/launcher/internal/agent/conversation"
	"bromure/launcher/internal/agent/personal"
	"bromure/launcher/internal/disk/erofs"
	"bromure/launcher/internal/egress"
	"bromure/launcher/internal/provision"
	"bromure/launcher/internal/supervisor"
)

// attendance returns what the supervisor must do for an agent, or for capability folders.
func (l *Launcher) attendance(in provision.Input, plan provision.Plan, history conversation.History) *supervisor.Agent {
	own := plan.Personal
	if own == nil {
		return nil
	}
	l.remark(own.Remarks)
	secrets := own.Withhold(lentValues(plan.Egress)...)
	a := &supervisor.Agent{Instructions: own.Instructions, Bridges: own.Bridges}
	if in.Profile == nil {
		return a
	}
	store := provision.Conversations(in)
	if err := store.Check(); err != nil {
		l.notice("conversations are not kept: " + err.Error())
	} else if len(store.Shelves) > 0 {
		store.Secrets = secrets
		a.Conversations, a.Wish, a.History = store, in.Profile.Conversations.Wants(in.Args[1:]), history
	}
	return a
}

// lentValues returns the credentials that the guest knows by their placeholders.
func lentValues(policy egress.Config) (values []string) {
	for _, api := range policy.APIs {
		for _, key := range api.Keys {
			values = append(values, key.Value)
		}
	}
	for _, source := range policy.Sources {
		values = append(values, source.Secret.Value)
	}
	for _, credential := range policy.Credentials {
		values = append(values, credential.Secret.Value)
	}
	return values
}

// unstoredFor is how long a new sandbox's conversation may be on its own disk alone.
const unstoredFor = time.Minute

// Continued returns the sandbox to use in place of a new one: args continue a
// conversation that is still running there, or whose work is pending. Otherwise it returns nil.
func (l *Launcher) Continued(p project.Project, settings config.Config, args []string) *Sandbox {
	profile, isAgent := agent.Find(agent.Configured(settings), args[0])
	wish := profile.Conversations.Wants(args[1:])
	if !isAgent || wish.Kind == "" || wish.Kind == agent.Printed || profile.CommandLine.Manages(args[1:]) {
		return nil
	}
	store := provision.Conversations(provision.Input{Profile: &profile, Project: p, Dirs: l.dirs, Getenv: os.Getenv})
	id := store.Sandbox(wish)
	sandboxes, _ := l.Sandboxes()
	sandboxes = slices.DeleteFunc(sandboxes, func(s *Sandbox) bool { return s.Project().Cwd != p.Cwd || s.stored.Agent != profile.Name })
	for i, s := range sandboxes {
		if holdsConversation(s.Summary(), wish, s.ID() == id, i == 0) {
			return s
		}
	}
	return nil
}

// holdsConversation judges a sandbox. stored is set if the store has the conversation from it.
func holdsConversation(summary Summary, wish agent.Wish, stored, newest bool) bool {
	switch summary.State {
	case Pending:
		return stored
	case Interrupted:
		// After a crash, the latest conversation may be on the sandbox's disk alone.
		return stored || newest && wish.Kind != agent.Named
	case Running:
		// From a list, the user may well want another.
		return stored && wish.Kind != agent.Picked || newest && wish.Kind == agent.Latest && time.Since(summary.Created) < unstoredFor
	}
	return false
}

// Flags are the typed settings of the sandbox's runs so far, which hold for the next.
func (s *Sandbox) Flags() []Flag { return slices.Clone(s.stored.Flags) }

// Agent names the profile of the sandbox's command, and is empty if that is no agent.
func (s *Sandbox) Agent() string { return s.stored.Agent }

// PendingIn returns the project's stopped sandboxes that have work to review, newest first.
func (l *Launcher) PendingIn(p project.Project) []*Sandbox {
	sandboxes, _ := l.Sandboxes()
	return slices.DeleteFunc(sandboxes, func(s *Sandbox) bool {
		if s.LogOnly() || s.Project().Root != p.Root {
			return true
		}
		state := s.Summary().State
		return state != Pending && state != Interrupted
	})
}

// addOwnFolders adds the disk that holds the user's skills, commands and plugins.
func (l *Launcher) addOwnFolders(kit *kit) error {
	own := kit.personal
	if own.Disk.Empty() {
		return nil
	}
	var owner wire.User
	owner.UID, owner.GID = guestUser()
	image, err := own.Disk.Ensure(l.dirs.Cache, owner)
	if err != nil {
		return err
	}
	kit.addLayer(image, wire.Layer{FS: erofs.FS, Path: personal.Mount, Grafts: own.Disk.Grafts()})
	return nil
}

// remark gives the user those of the lines that no earlier run has.
func (l *Launcher) remark(lines []string) {
	dir := filepath.Join(l.dirs.State, "said")
	for _, line := range lines {
		sum := sha256.Sum256([]byte(line))
		_ = os.MkdirAll(dir, 0o700)
		mark, err := os.OpenFile(filepath.Join(dir, fmt.Sprintf("%x", sum[:12])), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		if err == nil {
			mark.Close()
		}
		if !errors.Is(err, fs.ErrExist) {
			l.notice(line)
		}
	}
}
