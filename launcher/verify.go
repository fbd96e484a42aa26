package launcher

import (
	"slices"
	"strings"

	"bromure/detect/agent"
	"bromure/detect/config"
	"bromure/launcher/internal/agent/capability"
	"bromure/launcher/internal/plan"
	"bromure/launcher/internal/state"
	"bromure/launcher/netlog"
	"bromure/sync/change"
	"bromure/sync/mirror"
)

// verifyCapabilities makes sure that the guest gets the capabilities that were approved,
// since the mirror in dir was made later. It returns what the log says of them.
// With no new mirror, the sandbox has what its log already says.
func (s *Sandbox) verifyCapabilities(approved plan.Approvals, dir string, resumed bool) (logged []netlog.Capability, err error) {
	root := s.stored.Project.Root
	pending, complete := []change.Change(nil), true
	if resumed && len(approved.Files) > 0 {
		pending, complete = pendingOf(s.stored.Dir)
	}
	var mirrored []*capability.Snapshot
	if dir != "" && len(approved.Files) > 0 {
		if mirrored, err = inMirror(approved.Files, root, dir); err != nil {
			return nil, err
		}
	}
	var unreviewed []string
	for _, snapshot := range approved.Files {
		touches := func(c change.Change) bool {
			return snapshot.Covers(root, c.Path) || c.From != "" && snapshot.Covers(root, c.From)
		}
		if slices.ContainsFunc(pending, touches) {
			unreviewed = append(unreviewed, snapshot.Path)
			logged = append(logged, netlog.Capability{Path: snapshot.Path, Hash: netlog.Unreviewed})
		}
	}
	if len(unreviewed) > 0 {
		s.launcher.notice("the agent gets the sandbox's own " + strings.Join(unreviewed, ", ") + ", with changes that are not reviewed; see `bromure diff " + s.Label() + "`")
	}
	if !complete {
		mirrored = nil // the disk may hold changes to them that are not known
	}
	for _, snapshot := range slices.Concat(mirrored, approved.Folders) {
		if !snapshot.Empty() && !slices.Contains(unreviewed, snapshot.Path) {
			logged = append(logged, netlog.Capability{Path: snapshot.Path, Hash: snapshot.Hash()})
		}
	}
	return logged, nil
}

// pendingOf returns a stopped sandbox's changes, and whether its disk is sure to have no others.
func pendingOf(dir string) (changes []change.Change, complete bool) {
	stored, err := state.Open(dir)
	if err != nil {
		return nil, false
	}
	store, err := stored.Changes()
	if err != nil {
		return nil, false
	}
	set, err := store.Pending()
	if err != nil {
		return nil, false
	}
	defer set.Close()
	return set.Changes(), stored.Exported
}

// inMirror returns the project's snapshots as the mirror in dir has them, and fails if one has changed.
func inMirror(snapshots []*capability.Snapshot, root, dir string) (given []*capability.Snapshot, err error) {
	m, err := mirror.Open(dir)
	if err != nil {
		return nil, err
	}
	for _, snapshot := range snapshots {
		frozen, err := snapshot.In(root, m.Tree(), m.LeftOut, m.Redacted)
		if err != nil {
			return nil, err
		}
		given = append(given, frozen)
	}
	return given, nil
}

// checkEdits fails if the mirror in dir would give a running agent capabilities that are not approved.
func (s *Sandbox) checkEdits(settings config.Config, dir string) error {
	profile, isAgent := agent.Find(agent.Configured(settings), s.stored.Agent)
	if !isAgent {
		return nil
	}
	// Edits do not reach capability folders.
	approved, _, err := s.launcher.checkCapabilities(s.Project(), &profile, nil)
	if err == nil {
		_, err = inMirror(approved, s.Project().Root, dir)
	}
	return err
}
