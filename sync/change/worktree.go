package change

import (
	"archive/tar"
	"errors"
	"io"
	"maps"
	"slices"
	"strings"

	"bromure/detect/risk"
	"bromure/sync/internal/blob"
	"bromure/sync/internal/delta"
	"bromure/sync/statefile"
)

// The folders of an archive that [Store.ReceiveArchive] takes.
const (
	oldSide     = "old/"
	newSide     = "./"
	ignoredSide = "ignored-files/"
)

// ReceiveArchive is Receive for a store that has no mirror, such as a worktree's.
// The archive holds the changed paths as they were under old/, and as they are
// under ./, each folder before its content. Those of the files under ignored-files/ count
// that a deleted file has moved to. whole is asked, at its end, whether it lacks nothing.
func (s *Store) ReceiveArchive(archive *tar.Reader, whole func() error, options ExportOptions) error {
	if err := statefile.MkdirAll(s.store.Dir); err != nil {
		return err
	}
	previous, err := s.store.OpenAnyway()
	if err != nil {
		return err
	}
	defer previous.Close()
	packs, err := previous.Packs()
	if err != nil {
		return err
	}
	pack := packs.NewWriter()
	defer pack.Close()
	entries, ignored, err := readArchive(archive, pack, options.orDefaults())
	if err != nil {
		return err
	}
	if err := whole(); err != nil {
		return err
	}
	if err := pack.Commit(); err != nil {
		return err
	}
	addMoved(entries, ignored, previous)
	x := export{ExportOptions: options, store: s, previous: previous}
	for _, path := range slices.SortedFunc(maps.Keys(entries), delta.ComparePaths) {
		if e := entries[path]; e.Node != e.Lower {
			x.result.Entries = append(x.result.Entries, *e)
		}
	}
	if err := x.save(); err != nil {
		return err
	}
	previous.Close()
	_ = s.store.Sweep() // what it cannot free, the next one will
	return nil
}

func readArchive(archive *tar.Reader, pack *blob.Writer, limits Limits) (entries map[string]*delta.Entry, ignored []delta.Place, err error) {
	entries = map[string]*delta.Entry{"": {Lower: Node{Type: Folder}, Node: Node{Type: Folder}}}
	room := limits.Bytes
	for count, pathBytes := int64(0), int64(0); ; count++ {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return entries, ignored, nil
		}
		if err != nil {
			return nil, nil, err
		}
		pathBytes += int64(len(header.Name) + len(header.Linkname))
		if count/2 > limits.Items || pathBytes/pathBytesPerItem > limits.Items {
			return nil, nil, tooMuch(limits.Items, "changed paths")
		}
		path, isOld := strings.CutPrefix(header.Name, oldSide)
		if !isOld {
			path = strings.TrimPrefix(strings.TrimPrefix(path, ignoredSide), newSide)
		}
		if path = strings.TrimSuffix(path, "/"); path == "" {
			continue
		}
		if !validPath(path) || len(path) > maxPath || len(header.Linkname) > maxPath {
			return nil, nil, malformed("%.80q is not a path inside the worktree", path)
		}
		if room -= header.Size; header.Size < 0 || room < 0 {
			return nil, nil, tooLarge(limits.Bytes, path)
		}
		if strings.HasPrefix(header.Name, ignoredSide) {
			node, err := readMember(archive, header, pack)
			if err != nil {
				return nil, nil, err
			}
			ignored = append(ignored, delta.Place{Path: path, Node: &node})
			continue
		}
		side := func(e *delta.Entry) *Node {
			if isOld {
				return &e.Lower
			}
			return &e.Node
		}
		// What lies behind a link is no part of the worktree.
		if parent := entries[delta.Parent(path)]; parent == nil || side(parent).Type != Folder || parent.Never != "" {
			continue
		}
		if entries[path] == nil {
			entries[path] = &delta.Entry{Path: path}
		}
		if side(entries[path]).Type != Absent {
			return nil, nil, malformed("%.80q is listed twice", path)
		}
		if *side(entries[path]), err = readMember(archive, header, pack); err != nil {
			return nil, nil, err
		}
		switch {
		case risk.IsRepositoryName(delta.Name(path)):
			entries[path].Never = neverGit
		case side(entries[path]).Type == Special:
			entries[path].Never = neverSpecial
		}
	}
}

// addMoved adds the ignored files that hold what has left its place.
func addMoved(entries map[string]*delta.Entry, ignored []delta.Place, set *delta.Set) {
	var left, goals []delta.Place
	for _, path := range slices.Sorted(maps.Keys(entries)) {
		if e := entries[path]; e.Lower.Type == File && e.Node.Type == Absent {
			left = append(left, delta.Place{Path: path, Node: &e.Lower})
		} else if e.Lower.Type == Absent && e.Node.Type == File {
			goals = append(goals, delta.Place{Path: path, Node: &e.Node})
		}
	}
	goals = append(goals, slices.DeleteFunc(ignored, func(place delta.Place) bool { return place.Node.Type != File || entries[place.Path] != nil })...)
	for _, move := range set.NewMoveFinder().Thorough().Find(left, goals) {
		addFile(entries, goals[move.To])
	}
}

// addFile adds the folders above it too, unless one of them is something else.
func addFile(entries map[string]*delta.Entry, file delta.Place) {
	blocks := func(above string) bool {
		e := entries[above]
		isOther := e != nil && e.Node.Type != Folder && e.Node.Type != Absent
		return isOther || risk.IsRepositoryName(delta.Name(above))
	}
	if delta.AtOrAbove(delta.Parent(file.Path), blocks) {
		return
	}
	for path, node := file.Path, *file.Node; path != ""; path, node = delta.Parent(path), (Node{Type: Folder, Mode: 0o755}) {
		if entries[path] == nil {
			entries[path] = &delta.Entry{Path: path}
		}
		if entries[path].Node.Type == Absent {
			entries[path].Node = node
		}
	}
}

func readMember(archive *tar.Reader, header *tar.Header, pack *blob.Writer) (n Node, err error) {
	switch {
	case header.Typeflag == tar.TypeDir:
		return Node{Type: Folder, Mode: 0o755}, nil
	case header.Typeflag == tar.TypeSymlink && header.Linkname != "":
		return Node{Type: Symlink, Target: header.Linkname}, nil
	case header.Typeflag != tar.TypeReg:
		return Node{Type: Special}, nil
	}
	n = Node{Type: File, Mode: header.FileInfo().Mode().Perm()}
	n.Hash, n.Size, err = pack.Put(archive, delta.Hash{})
	return n, err
}

// Supersede leaves nothing pending, because the guest's side has moved on. What
// has been applied can still be undone, and is pending again until the next export.
func (s *Store) Supersede() error {
	set, err := s.store.OpenAnyway()
	if err != nil {
		return err
	}
	defer set.Close()
	if len(set.Changes()) == 0 && !set.Damaged {
		return nil
	}
	return s.store.SaveResult(delta.Result{Entries: set.Accepted()})
}
