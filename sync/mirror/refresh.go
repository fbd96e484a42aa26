package mirror

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"bromure/detect/project"
	"bromure/sync/statefile"
)

// maxPasses bounds the fresh starts when the project changes during a refresh.
const maxPasses = 3

// Options adjust what a mirror holds. Patterns are in gitignore syntax,
// relative to the project's top.
type Options struct {
	Include  []string                             // mirror these though they would be left out
	Hide     []string                             // leave these out; wins over Include
	Progress func(step string, done, total int64) // counts files; may be nil
	// Personal lists agents' own files and folders, by the ends of their paths. They are mirrored
	// though git ignores them, as Redact returns them. Redact is called concurrently.
	Personal []string
	Redact   func(path string, content []byte) []byte
}

// Refresh returns a generation that equals the project as it is now, leased
// under lease (a sandbox's id). storeDir holds the mirrors of all projects.
// Refreshes of one project take turns, also across processes.
func Refresh(ctx context.Context, storeDir string, p project.Project, lease string, options Options) (*Mirror, error) {
	if err := checkLease(lease); err != nil {
		return nil, err
	}
	rules, err := newFilter(p, storeDir, options)
	if err != nil {
		return nil, err
	}
	store, err := lockStore(ctx, hashedDir(storeDir, p.Root))
	if err != nil {
		return nil, storeError(storeDir, err)
	}
	defer store.unlock()
	r := refresh{store: store, project: p, filter: rules, progress: options.Progress}
	for pass := 1; ; pass++ {
		m, settled, err := r.pass(ctx, pass == maxPasses)
		if err != nil {
			return nil, err
		}
		if settled || pass == maxPasses {
			if err := addLease(m.Dir, lease); err != nil {
				return nil, storeError(storeDir, err)
			}
			return m, nil
		}
	}
}

type refresh struct {
	store    *projectStore
	project  project.Project
	filter   *filter
	progress func(step string, done, total int64)
}

// A baseline is the generation that a refresh starts from.
type baseline struct {
	*Mirror
	top *node
	// rebooted is set if the host has restarted since. Copies that an earlier release did not sync may then be incomplete.
	rebooted bool
}

// baseline returns the newest generation, or nil if it is of no use.
func (r *refresh) baseline() *baseline {
	generations := r.store.generations()
	if len(generations) == 0 {
		return nil
	}
	m, err := Open(generations[len(generations)-1])
	if err != nil {
		return nil
	}
	data, err := os.ReadFile(filepath.Join(m.Dir, cacheName))
	if err != nil {
		return nil
	}
	top, boot, ok := decodeCache(data)
	if _, err := os.Stat(m.Tree()); err != nil || !ok {
		return nil
	}
	return &baseline{Mirror: m, top: top, rebooted: boot != bootID()}
}

// pass scans the project and builds a generation if it needs one. settled is
// false if the project changed meanwhile, so that the copy may mix two states.
func (r *refresh) pass(ctx context.Context, last bool) (m *Mirror, settled bool, err error) {
	old := r.baseline()
	s := newScanner(ctx, r.project, r.filter, old, r.store.dir)
	if err := s.scan(); err != nil {
		return nil, false, r.explain(err)
	}
	leftOut := encodeList(s.omittedPaths())
	sum := sha256.Sum256(leftOut)
	found := info{Roots: s.roots, Notices: s.notices(), WorkTrees: s.workTrees(), LeftOutSum: string(sum[:]), Redacted: s.redactedPaths()}
	changed := s.top.markChanged(false)
	if !changed && !old.rebooted && found.equal(old.info) {
		if s.cacheStale.Load() {
			// A failure costs only time: the old cache is still true.
			_ = replaceFile(filepath.Join(old.Dir, cacheName), encodeCache(s.top))
		}
		return old.Mirror, true, nil
	}
	m, settled, err = r.build(ctx, s, found, leftOut, last)
	return m, settled, r.explain(err)
}

func (r *refresh) explain(err error) error {
	if _, explained := errors.AsType[*sourceError](err); err == nil || explained {
		return err
	}
	return storeError(filepath.Dir(r.store.dir), err)
}

// build makes the generation in a work folder and publishes it by one rename.
func (r *refresh) build(ctx context.Context, s *scanner, found info, leftOut []byte, last bool) (*Mirror, bool, error) {
	work := filepath.Join(r.store.dir, workName)
	if err := removeTree(work); err != nil {
		return nil, false, err
	}
	defer func() { _ = removeTree(work) }() // Sweep takes what is left
	if err := os.MkdirAll(filepath.Join(work, leasesName), 0o700); err != nil {
		return nil, false, err
	}
	// An index vouches for the files of its work tree, so it is made anew with them.
	s.top.markChanged(true)
	b := newBuilder(ctx, s, filepath.Join(work, shareName), r.progress)
	b.recycling = s.old != nil && !s.old.rebooted && !leased(s.old.Dir)
	if err := b.fill(); err != nil {
		return nil, false, err
	}
	found.Notices = append(found.Notices, b.notices(last)...)
	encoded, err := infoFormat.Encode(&found)
	if err != nil {
		return nil, false, err
	}
	var described []string
	for name, content := range map[string][]byte{
		infoName: encoded, leftOutName: leftOut, trackedName: encodeList(s.trackedPaths()), cacheName: encodeCache(s.top),
	} {
		if len(content) > 0 {
			if err := os.WriteFile(filepath.Join(work, name), content, 0o600); err != nil {
				return nil, false, err
			}
			described = append(described, filepath.Join(work, name))
		}
	}
	dir := r.store.nextGeneration()
	if b.recycling {
		if err := recycle(s.old.Dir, work, s.top); err != nil {
			return nil, false, err
		}
	}
	if err := b.seal(); err != nil {
		return nil, false, err
	}
	if err := b.sync(work, described); err != nil {
		return nil, false, err
	}
	if err := os.Rename(work, dir); err != nil {
		return nil, false, err
	}
	if err := statefile.Sync(r.store.dir); err != nil {
		return nil, false, err
	}
	return newMirror(dir, found), !b.vanished.Load() && !b.gitMoved.Load(), nil
}

func replaceFile(path string, content []byte) error {
	err := os.WriteFile(path+".new", content, 0o600)
	if err == nil {
		err = os.Rename(path+".new", path)
	}
	if err != nil {
		_ = os.Remove(path + ".new") // the next write replaces it
	}
	return err
}

// A sourceError says that a file of the project cannot be read.
type sourceError struct {
	root, path string
	err        error
}

func (e *sourceError) Unwrap() error { return e.err }

func (e *sourceError) Error() string {
	next := "check the file and its disk"
	switch {
	case errors.Is(e.err, os.ErrPermission):
		next = "fix its permissions"
	case errors.Is(e.err, unix.EDEADLK): // how macOS reports a file evicted to iCloud
		next = "download it from cloud storage"
	}
	path, inside := within(e.root, e.path)
	if !inside || path == "" {
		return fmt.Sprintf("cannot read %q: %v; %s", e.path, e.err, next)
	}
	if !inGitFolder(path) {
		next += " or leave it out with --hide " + patternFor(path)
	}
	return fmt.Sprintf("cannot read %q: %v; %s", path, e.err, next)
}

// storeError explains a failure to write under storeDir.
func storeError(storeDir string, err error) error {
	errno, ok := errors.AsType[unix.Errno](err)
	if !ok {
		return err
	}
	next := "check that folder, or set XDG_STATE_HOME to another"
	switch errno {
	case unix.ENOSPC, unix.EDQUOT, unix.EFBIG:
		next = "free some space ('bromure gc' helps) or leave large files out with --hide"
	case unix.EEXIST:
		next = "if names in the project differ only in case, set XDG_STATE_HOME to a folder on the project's disk"
	}
	return fmt.Errorf("cannot write the project's mirror in %q: %w; %s", storeDir, errno, next)
}
