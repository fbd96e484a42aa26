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
	oldSide = "old/"
	newSide = "./"
)

// ReceiveArchive is Receive for a store that has no mirror, such as a worktree's.
// The archive holds the changed paths as they were under old/, and as they are
// under ./, each folder before its content. whole is asked, at its end, whether it lacks nothing.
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
	entries, err := readArchive(archive, pack, options.orDefaults())
	if err != nil {
		return err
	}
	if err := whole(); err != nil {
		return err
	}
	if err := pack.Commit(); err != nil {
		return err
	}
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

func readArchive(archive *tar.Reader, pack *blob.Writer, limits Limits) (map[string]*delta.Entry, error) {
	entries := map[string]*delta.Entry{"": {Lower: Node{Type: Folder}, Node: Node{Type: Folder}}}
	room := limits.Bytes
	for count, pathBytes := int64(0), int64(0); ; count++ {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return entries, nil
		}
		if err != nil {
			return nil, err
		}
		if pathBytes += int64(len(header.Name) + len(header.Linkname)); count/2 > limits.Items || pathBytes/pathBytesPerItem > limits.Items {
			return nil, tooMuch(limits.Items, "changed paths")
		}
		path, isOld := strings.CutPrefix(header.Name, oldSide)
		if !isOld {
			path = strings.TrimPrefix(path, newSide)
		}
		if path = strings.TrimSuffix(path, "/"); path == "" {
			continue
		}
		if !validPath(path) || len(path) > maxPath || len(header.Linkname) > maxPath {
			return nil, malformed("%.80q is not a path inside the worktree", path)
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
			return nil, malformed("%.80q is listed twice", path)
		}
		if room -= header.Size; header.Size < 0 || room < 0 {
			return nil, tooLarge(limits.Bytes, path)
		}
		if *side(entries[path]), err = readMember(archive, header, pack); err != nil {
			return nil, err
		}
		switch {
		case risk.IsRepositoryName(delta.Name(path)):
			entries[path].Never = neverGit
		case side(entries[path]).Type == Special:
			entries[path].Never = neverSpecial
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
