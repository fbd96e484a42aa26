package launcher

import (
	"slices"
	"strings"

	"bromure/detect/agent"
	"bromure/detect/config"
	"bromure/launcher/internal/agent/capability"
	"bromure/launcher/internal/state"
	"bromure/launcher/netlog"
	"bromure/sync/change"
	"bromure/sync/mirror"
)

// confirmCapabilities makes sure that the guest gets the capabilities that were
// approved, since the mirror was made later. It fills in what the log says of them.
func (l *Launcher) confirmCapabilities(kit *kit) error {
	if len(kit.approved) == 0 {
		return nil
	}
	sorted, root := byStore(kit.approved), kit.sandbox.Project.Root
	dir, known := kit.sandbox.MirrorDir(), true
	var pending []change.Change
	if kit.begin.Resumed != nil {
		dir = kit.begin.Intake
		pending, known = pendingOf(kit.sandbox.Dir)
	}
	// With no new mirror, the sandbox has what its log already says.
	var given []*capability.Snapshot
	if dir != "" {
		var err error
		if given, err = inMirror(sorted[0], root, dir); err != nil {
			return err
		}
	}
	var hashes []netlog.Capability
	var unreviewed []string
	for i, snapshot := range sorted[0] {
		touches := func(c change.Change) bool {
			return snapshot.Covers(root, c.Path) || c.From != "" && snapshot.Covers(root, c.From)
		}
		if slices.ContainsFunc(pending, touches) {
			hashes, unreviewed = append(hashes, netlog.Capability{Path: snapshot.Path, Hash: netlog.Unreviewed}), append(unreviewed, snapshot.Path)
		} else if known && given != nil && !given[i].Empty() {
			hashes = append(hashes, netlog.Capability{Path: snapshot.Path, Hash: given[i].Hash()})
		}
	}
	for _, snapshot := range sorted[1] {
		if !snapshot.Empty() {
			hashes = append(hashes, netlog.Capability{Path: snapshot.Path, Hash: snapshot.Hash()})
		}
	}
	if len(unreviewed) > 0 {
		l.notice("the agent gets the sandbox's own " + strings.Join(unreviewed, ", ") + ", with changes that are not reviewed; see `bromure diff " + kit.sandbox.Label() + "`")
	}
	kit.begin.Agent.Capabilities = hashes
	return nil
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
	// With no config there are no capability folders, which edits do not reach.
	approved, err := s.launcher.checkCapabilities(Run{Project: s.Project()}, &profile)
	if err == nil {
		_, err = inMirror(approved, s.Project().Root, dir)
	}
	return err
}
