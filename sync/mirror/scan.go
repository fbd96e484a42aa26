package mirror

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"bromure/detect/project"
	"bromure/detect/secret"
	"bromure/sync/mirror/internal/clone"
)

// A scanner works out what the mirror should hold, and how that differs from the baseline.
type scanner struct {
	workPool
	project  project.Project
	filter   *filter
	old      *baseline // nil if there is none
	storeDir string
	started  int64

	top       *node // its children are the roots
	roots     []Root
	rootNodes []*node

	entries    atomic.Int64
	cacheStale atomic.Bool // an unchanged file has a stamp worth storing

	found        sync.Mutex // guards what follows
	omitted      []omission
	repositories map[string]*repository      // by git folder
	gitFolders   []folder                    // put off until all work trees are known
	commonDirs   []folder                    // put off until all indexes are stamped
	indexEdits   map[string]clone.IndexEdits // by git folder
	warnings     []string
}

// A folder is a node with the places that it is copied from and to.
type folder struct {
	*node
	source string // on the host
	target string // below the share
}

func (f folder) enter(child *node) folder {
	return folder{node: child, source: cmp.Or(child.from, f.source) + "/" + child.name, target: joinPath(f.target, child.name)}
}

func (n *node) openFlags() int {
	if n.follow {
		return 0
	}
	return unix.O_NOFOLLOW
}

func newScanner(ctx context.Context, p project.Project, f *filter, old *baseline, storeDir string) *scanner {
	s := &scanner{
		workPool: workPool{ctx: ctx}, project: p, filter: f, old: old, storeDir: storeDir, started: time.Now().UnixNano(),
		top:          &node{stamp: stamp{mode: 0o755}, text: secret.Revision},
		repositories: map[string]*repository{}, indexEdits: map[string]clone.IndexEdits{},
	}
	if old != nil {
		s.top.old = old.top
	}
	return s
}

// scan reads work trees, then git folders, then their objects. Git writes an
// object before anything that names it, so in this order nothing is named and missing.
func (s *scanner) scan() error {
	top, err := s.addRoot(s.project.Root)
	if err != nil {
		return err
	}
	s.add(func() error { return s.scanWorkTree(top, scope{terms: s.filter.terms}) })
	if err := s.wait(); err != nil {
		return err
	}
	if err := s.addRoots(s.outsideGitFolders()); err != nil {
		return err
	}
	for _, f := range s.gitFolders {
		s.add(func() error { return s.scanGit(f, inGitTop) })
	}
	if err := s.wait(); err != nil {
		return err
	}
	if err := s.scanClones(); err != nil {
		return err
	}
	for _, root := range s.rootNodes {
		s.top.children = append(s.top.children, *root)
	}
	slices.SortFunc(s.top.children, func(a, b node) int { return strings.Compare(a.name, b.name) })
	return nil
}

// addRoots queues a root for each path that no root holds yet.
func (s *scanner) addRoots(paths []string) error {
	slices.Sort(paths)
	for _, path := range paths {
		if slices.ContainsFunc(s.roots, func(r Root) bool { _, inside := within(r.GuestPath, path); return inside }) {
			continue
		}
		root, err := s.addRoot(path)
		if err != nil {
			return err
		}
		s.gitFolders = append(s.gitFolders, root)
	}
	return nil
}

func (s *scanner) addRoot(path string) (folder, error) {
	var st unix.Stat_t
	if err := unix.Stat(path, &st); err != nil {
		return folder{}, s.unreadable(path, err)
	}
	root := &node{name: projectRoot, stamp: stampOf(&st)}
	if len(s.roots) > 0 {
		root.name = "git" + strconv.Itoa(len(s.roots))
	}
	root.old = s.top.old.child(root.name)
	s.roots, s.rootNodes = append(s.roots, Root{Name: root.name, GuestPath: path}), append(s.rootNodes, root)
	return folder{node: root, source: path, target: root.name}, nil
}

// list opens f and reads its names. A folder that has just vanished reads as empty.
func (s *scanner) list(f folder) (dir int, entries []dirEntry, err error) {
	dir, err = openPath(f.source, unix.O_DIRECTORY|f.openFlags())
	if err == nil {
		entries, err = listFolder(dir)
	}
	if isGone(err) {
		err = nil
	}
	if err != nil {
		err = s.unreadable(f.source, err)
	} else if total := s.entries.Add(int64(len(entries))); total > s.filter.maxEntries {
		err = fmt.Errorf("the project has more than %d files and folders; leave large folders out with --hide, or make a smaller folder the project", s.filter.maxEntries)
	}
	if dir >= 0 && (err != nil || len(entries) == 0) {
		unix.Close(dir)
	}
	if err != nil {
		return -1, nil, err
	}
	return dir, entries, nil
}

var errSpecial = errors.New("not a file, folder or symlink")

// stat fills in the node for the entry n.name of dir.
func (s *scanner) stat(dir int, n *node) error {
	flags := unix.AT_SYMLINK_NOFOLLOW
	if n.follow {
		flags = 0
	}
	var st unix.Stat_t
	if err := statAt(dir, n.name, &st, flags); err != nil {
		return err
	}
	n.stamp = stampOf(&st)
	n.racy = n.racyAt(s.started)
	switch fileType(&st) {
	case unix.S_IFDIR:
		n.kind = kindFolder
	case unix.S_IFREG:
		n.kind = kindFile
	case unix.S_IFLNK:
		buf := buffers.Get().(*buffer)
		defer buffers.Put(buf)
		length, err := unix.Readlinkat(dir, n.name, buf[:])
		if errors.Is(err, unix.EINVAL) {
			return unix.ENOENT // no longer a symlink
		} else if err != nil {
			return err
		}
		n.kind, n.text = kindSymlink, string(buf[:length])
	default:
		return errSpecial
	}
	return nil
}

// skip deals with an entry that stat failed on.
func (s *scanner) skip(f folder, name string, err error) error {
	if errors.Is(err, errSpecial) {
		s.omit(f, name, false, omitSpecial)
	} else if !isGone(err) {
		return s.unreadable(f.source+"/"+name, err)
	}
	return nil
}

// keep compares n with the baseline and adds it to f, whose descriptor is dir.
func (s *scanner) keep(f folder, dir int, n *node) {
	if old := f.old.child(n.name); old != nil && old.isFolder() == n.isFolder() {
		n.old = old
	}
	n.changed = !n.isFolder() && !s.unchanged(f, dir, n)
	f.children = append(f.children, *n)
}

func (s *scanner) unchanged(f folder, dir int, n *node) bool {
	old := n.old
	if old == nil || old.kind != n.kind || old.mode != n.mode {
		return false
	}
	if s.old.rebooted && !s.survived(f, old) {
		return false
	}
	switch n.kind {
	case kindText:
		return n.text == old.text
	case kindSymlink:
		return n.text == old.text && n.mtime == old.mtime
	case kindObject: // git touches its mtime, and our link its ctime
		return n.inode == old.inode && n.size == old.size
	}
	if n.size != old.size || n.mtime != old.mtime {
		return false
	}
	if old.racy || n.stamp != old.stamp {
		if !s.sameContent(f, dir, n) {
			return false
		}
		s.cacheStale.Store(true)
	}
	n.text = old.text
	return true
}

// survived reports whether a copy made before the last restart reached the disk.
func (s *scanner) survived(f folder, old *node) bool {
	var st unix.Stat_t
	return (old.kind == kindFile || old.kind == kindObject) &&
		unix.Lstat(s.old.ShareDir()+"/"+f.target+"/"+old.name, &st) == nil && st.Size == old.size
}

// sameContent compares a file with its copy. On an error it says no, and
// copying the file reports it.
func (s *scanner) sameContent(f folder, dir int, n *node) bool {
	if n.kind != kindFile {
		content, err := readAt(dir, n.name, n.openFlags())
		return err == nil && sourceSum(content) == n.old.text
	}
	source, err := openAt(dir, n.name, n.openFlags(), 0)
	if err != nil {
		return false
	}
	defer unix.Close(source)
	copied, err := openPath(s.old.ShareDir()+"/"+f.target+"/"+n.name, unix.O_NOFOLLOW)
	if err != nil {
		return false
	}
	defer unix.Close(copied)
	buf := buffers.Get().(*buffer)
	defer buffers.Put(buf)
	const half = int64(len(buf) / 2)
	for offset := int64(0); offset < n.size; offset += half {
		length := min(half, n.size-offset)
		a, errA := readFull(source, buf[:length], offset)
		b, errB := readFull(copied, buf[half:half+length], offset)
		if errA != nil || errB != nil || !bytes.Equal(buf[:a], buf[half:][:b]) || s.ctx.Err() != nil {
			return false
		}
	}
	return true
}

func sourceSum(content []byte) string {
	sum := sha256.Sum256(content)
	return string(sum[:])
}

func (s *scanner) unreadable(path string, err error) error {
	return &sourceError{root: s.project.Root, path: path, err: err}
}

// shown returns a host path as notices give it.
func (s *scanner) shown(path string) string {
	if relative, inside := within(s.project.Root, path); inside {
		return relative
	}
	return path
}

func (s *scanner) omit(f folder, name string, isFolder bool, why reason) {
	s.found.Lock()
	defer s.found.Unlock()
	s.omitted = append(s.omitted, omission{path: s.shown(f.source + "/" + name), folder: isFolder, reason: why})
}

func (s *scanner) postpone(queue *[]folder, f folder) {
	s.found.Lock()
	defer s.found.Unlock()
	*queue = append(*queue, f)
}

// omittedPaths lists what is left out whole, and redactedPaths the project's files that only lack their credentials.
func (s *scanner) omittedPaths() []string {
	return s.pathsOf(func(o omission) bool { return o.reason != omitCredentials })
}

func (s *scanner) redactedPaths() []string {
	return s.pathsOf(func(o omission) bool { return o.reason == omitCredentials && !inGitFolder(o.path) })
}

func (s *scanner) pathsOf(picks func(omission) bool) (paths []string) {
	for _, o := range s.omitted {
		if picks(o) {
			paths = append(paths, o.path)
		}
	}
	slices.Sort(paths)
	return paths
}

func (s *scanner) notices() (lines []string) {
	groups := map[reason][]string{}
	for _, o := range s.omitted {
		groups[o.reason] = append(groups[o.reason], o.name())
	}
	for _, why := range slices.Sorted(maps.Keys(groups)) {
		lines = append(lines, fmt.Sprintf(notices[why], listNames(groups[why])))
	}
	return append(lines, slices.Sorted(slices.Values(s.warnings))...)
}

func (s *scanner) workTrees() (trees []workTreeInfo) {
	for _, r := range s.repositories {
		trees = append(trees, workTreeInfo{Path: r.path, Excludes: string(r.Excludes), IgnoreCase: r.IgnoreCase})
	}
	slices.SortFunc(trees, func(a, b workTreeInfo) int { return strings.Compare(a.Path, b.Path) })
	return trees
}

func (s *scanner) trackedPaths() (paths []string) {
	for _, r := range s.repositories {
		r.load()
		paths = append(paths, r.paths...)
	}
	return paths
}
