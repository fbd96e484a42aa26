package mirror

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"
)

// A builder writes the tree that a scanner found.
type builder struct {
	workPool
	scan  *scanner
	share string // the folder that it fills
	// recycling leaves out what is unchanged, for recycle to supply. Otherwise
	// that is hard-linked from the baseline.
	recycling bool
	umask     uint32

	noClones atomic.Bool
	vanished atomic.Bool // something listed was gone when its turn came
	gitMoved atomic.Bool // a git command ran meanwhile

	report      sync.Mutex // guards what follows
	progress    func(step string, done, total int64)
	done, total int64
	unstable    []string // files that never held still
	warnings    []string
}

func newBuilder(ctx context.Context, s *scanner, share string, progress func(string, int64, int64)) *builder {
	return &builder{workPool: workPool{ctx: ctx}, scan: s, share: share, progress: progress}
}

func (b *builder) roots() (folders []folder) {
	for _, root := range b.scan.roots {
		folders = append(folders, folder{node: b.scan.top.child(root.Name), source: root.GuestPath, target: root.Name})
	}
	return folders
}

// fill writes the files. It leaves the folders writable, for seal to finish.
func (b *builder) fill() error {
	var st unix.Stat_t
	if err := errors.Join(unix.Mkdir(b.share, 0o777), unix.Stat(b.share, &st)); err != nil {
		return err
	}
	b.umask = ^fileMode(&st) & 0o777 // umask(2) cannot be read without a race
	b.total = b.countWork(b.scan.top)
	for _, root := range b.roots() {
		if b.wants(root.node) {
			if err := os.Mkdir(b.share+"/"+root.target, 0o700); err != nil {
				return errors.Join(err, b.wait())
			}
			b.add(func() error { return b.fillFolder(root, root.name != projectRoot) })
		}
	}
	if err := b.wait(); err != nil {
		return err
	}
	hidden := map[string]bool{}
	for _, o := range b.scan.omitted {
		hidden[o.path] = o.reason == omitHidden || o.reason == omitSecret
	}
	for _, root := range b.roots() {
		for gitDir, repo := range b.scan.repositories {
			if path, inside := within(root.source, gitDir); inside {
				f := folder{node: root.find(path), source: gitDir, target: joinPath(root.target, path)}
				if index := f.child("index"); index != nil && index.kind == kindIndex {
					if err := b.writeIndex(f, index, repo, hidden); err != nil {
						return err
					}
				}
			}
		}
	}
	return nil
}

func (b *builder) wants(n *node) bool { return n.changed || !b.recycling }

func (b *builder) countWork(n *node) (files int64) {
	for i := range n.children {
		if child := &n.children[i]; !b.wants(child) {
			continue
		} else if child.isFolder() {
			files += b.countWork(child)
		} else {
			files++
		}
	}
	return files
}

func (b *builder) advance(files int64) {
	if b.progress != nil && files > 0 {
		b.report.Lock()
		defer b.report.Unlock()
		b.done += files
		b.progress("copying the project", b.done, b.total)
	}
}

// A lazyFolder is a folder that is opened if it is needed.
type lazyFolder struct {
	path   string
	flags  int
	fd     int
	err    error
	opened bool
}

func (l *lazyFolder) open() (int, error) {
	if !l.opened {
		l.fd, l.err = openPath(l.path, unix.O_DIRECTORY|l.flags)
		l.opened = true
	}
	return l.fd, l.err
}

func (l *lazyFolder) close() {
	if l.opened && l.err == nil {
		unix.Close(l.fd)
	}
}

func (b *builder) fillFolder(f folder, inGit bool) error {
	target, err := openPath(b.share+"/"+f.target, unix.O_DIRECTORY)
	if err != nil {
		return err
	}
	defer unix.Close(target)
	source, previous := lazyFolder{path: f.source, flags: f.openFlags()}, lazyFolder{}
	defer source.close()
	defer previous.close()
	if f.old != nil {
		previous.path = b.scan.old.ShareDir() + "/" + f.target
	}
	var files int64
	for i := range f.children {
		n := &f.children[i]
		if n.isFolder() || !b.wants(n) {
			continue
		}
		files++
		if n.kind == kindIndex {
			continue
		}
		if linked := !n.changed && linkFrom(&previous, target, n); linked {
			continue
		}
		before := n.stamp
		if err := b.createFrom(f, &source, target, n); errors.Is(err, errVanished) {
			n.kind = kindGone
			b.vanished.Store(true)
		} else if err != nil {
			return err
		}
		if inGit && (n.kind == kindGone || n.stamp != before) {
			b.gitMoved.Store(true)
		}
	}
	b.advance(files)
	f.children = slices.DeleteFunc(f.children, func(n node) bool { return n.kind == kindGone })
	for i := range f.children {
		if n := &f.children[i]; n.isFolder() && b.wants(n) {
			if err := unix.Mkdirat(target, n.name, 0o700); err != nil {
				return err
			}
			b.add(func() error { return b.fillFolder(f.enter(n), inGit || n.name == ".git") })
		}
	}
	return nil
}

// createFrom is create for an entry of f. An untracked file that has changed
// since it was judged counts as vanished, so that another pass judges it.
func (b *builder) createFrom(f folder, source *lazyFolder, target int, n *node) error {
	if n.from != "" {
		source = &lazyFolder{path: n.from}
		defer source.close()
	}
	judged := n.stamp
	if err := b.create(source, target, n); err != nil || !n.clean || n.stamp == judged {
		return err
	}
	if found, err := holdsSecret(target, b.scan.shown(f.source+"/"+n.name)); err != nil || !found {
		return err
	}
	return errors.Join(errVanished, unix.Unlinkat(target, n.name, 0))
}

// linkFrom hard-links n from another folder. Symlinks are simply made again,
// since systems differ on linking them.
func linkFrom(from *lazyFolder, target int, n *node) bool {
	if n.kind == kindSymlink {
		return false
	}
	dir, err := from.open()
	return err == nil && unix.Linkat(dir, n.name, target, n.name, 0) == nil
}

// seal gives the folders that were written their modes and mtimes.
func (b *builder) seal() error {
	share, err := openPath(b.share, unix.O_DIRECTORY)
	if err != nil {
		return err
	}
	defer unix.Close(share)
	b.add(func() error { return b.sealBelow(b.scan.top, b.share) })
	return errors.Join(b.wait(), unix.Fchmod(share, b.scan.top.mode))
}

func (b *builder) sealBelow(parent *node, path string) error {
	dir := lazyFolder{path: path}
	defer dir.close()
	for i := range parent.children {
		n := &parent.children[i]
		if !n.isFolder() || !b.wants(n) {
			continue
		}
		fd, err := dir.open()
		if err != nil {
			return err
		}
		// The copy is ours, so it is our permission to read that counts.
		if err := errors.Join(unix.Fchmodat(fd, n.name, n.mode|0o500, 0), setModTime(fd, n.name, n.mtime)); err != nil {
			return err
		}
		b.add(func() error { return b.sealBelow(n, path+"/"+n.name) })
	}
	return nil
}

func (b *builder) notices(lastPass bool) []string {
	lines := slices.Sorted(slices.Values(b.warnings))
	if len(b.unstable) > 0 {
		lines = append(lines, fmt.Sprintf("copied while being written, so perhaps incomplete: %s", listNames(b.unstable)))
	}
	if lastPass && b.gitMoved.Load() {
		lines = append(lines, "git was at work while the project was copied; if git fails in the sandbox, start again once it is done")
	}
	return lines
}
