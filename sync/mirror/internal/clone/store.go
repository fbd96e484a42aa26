package clone

import (
	"bufio"
	"context"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"bromure/sync/internal/gitcmd"
)

// A store is a copy's objects. They are hard links to the repository's where that is possible.
type store struct {
	*objects
	dir, source string // the two git folders
	copied      bool   // something is a copy, and not yet durable
}

func openStore(dir, source string) (*store, error) {
	if err := errors.Join(os.MkdirAll(dir+"/objects/pack", 0o755), os.MkdirAll(dir+"/objects/info", 0o755)); err != nil {
		return nil, err
	}
	have, err := openObjects(dir + "/objects")
	return &store{objects: have, dir: dir, source: source}, err
}

func (s *store) files() int { return len(s.loose) + len(s.packs) }

// add takes whole packs where it can, then loose objects, and has git pack the rest.
func (s *store) add(ctx context.Context, git gitcmd.Git, wanted iter.Seq[object]) error {
	if err := s.addWholePacks(wanted); err != nil {
		return err
	}
	rest, err := os.CreateTemp(s.dir, "list-")
	if err != nil {
		return err
	}
	defer os.Remove(rest.Name())
	defer rest.Close()
	lines := bufio.NewWriter(rest)
	for o := range wanted {
		if !gitcmd.IsObjectID(o.ID) || s.hasHex(o.ID) {
			continue
		}
		switch err := s.take("objects/" + o.ID[:2] + "/" + o.ID[2:]); {
		case err == nil:
			s.loose[o.ID] = true
		case errors.Is(err, fs.ErrNotExist):
			fmt.Fprintln(lines, o.ID, o.Path)
		default:
			return err
		}
	}
	if err := lines.Flush(); err != nil {
		return err
	}
	if size, err := rest.Seek(0, io.SeekCurrent); err != nil || size == 0 {
		return err
	}
	return s.pack(ctx, io.NewSectionReader(rest, 0, 1<<62), git)
}

// pack reuses the deltas that the repository has, and looks for no more.
func (s *store) pack(ctx context.Context, list io.Reader, git gitcmd.Git) error {
	// Told a file's name, git would write its draft in the user's repository.
	draft, err := os.CreateTemp(s.dir+"/objects/pack", "pack-*.pack")
	if err != nil {
		return err
	}
	defer draft.Close()
	if err := git.Run(ctx, list, draft, "pack-objects", "--quiet", "--stdout", "--window=0", "--delta-base-offset"); err != nil {
		return err
	}
	if err := git.Run(ctx, nil, io.Discard, "-c", "pack.indexVersion=2", "index-pack", draft.Name()); err != nil {
		return err
	}
	return errors.Join(draft.Chmod(0o444), draft.Sync(), s.open(strings.TrimSuffix(draft.Name(), ".pack")))
}

func (s *store) open(path string) error {
	p, ok := openPack(path)
	if !ok {
		return fmt.Errorf("cannot read %s.idx", path)
	}
	s.packs = append(s.packs, p)
	return nil
}

// addWholePacks takes each pack that holds nothing unwanted, and is mostly new.
func (s *store) addWholePacks(wanted iter.Seq[object]) error {
	var starts []uint64 // of the wanted ids, which tell them apart well enough
	size := 0
	for o := range wanted {
		if id, err := hex.DecodeString(o.ID); err == nil && len(id) >= sha1.Size {
			starts, size = append(starts, binary.BigEndian.Uint64(id)), len(id)
		}
	}
	if size == 0 {
		return nil
	}
	slices.Sort(starts)
	suits := func(p pack) bool {
		fresh := 0
		for i := range p.count(size) {
			id := p.id(i, size)
			if s.has(id) {
				continue
			}
			if _, isWanted := slices.BinarySearch(starts, binary.BigEndian.Uint64(id)); !isWanted {
				return false
			}
			fresh++
		}
		return 2*fresh > p.count(size)
	}
	packs, _ := openPacks(s.source + "/objects")
	defer closePacks(packs)
	for _, p := range packs {
		if p.count(size) > 2*len(starts) || !suits(p) {
			continue
		}
		name := "objects/pack/" + filepath.Base(p.path)
		if err := errors.Join(s.take(name+".pack"), s.take(name+".idx")); errors.Is(err, fs.ErrNotExist) {
			continue // git has just repacked
		} else if err != nil {
			return err
		}
		if err := s.open(s.dir + "/" + name); err != nil {
			return err
		}
	}
	return nil
}

// take links or copies one of the repository's immutable files.
func (s *store) take(name string) error {
	from, to := s.source+"/"+name, s.dir+"/"+name
	info, err := os.Lstat(from)
	if err != nil {
		return err
	}
	link := func() bool { return info.Mode().IsRegular() && os.Link(from, to) == nil }
	if link() {
		return nil
	}
	// The folder may be missing, or the name taken.
	if err := os.MkdirAll(filepath.Dir(to), 0o755); err != nil {
		return err
	}
	if err := os.RemoveAll(to); err != nil {
		return err
	}
	if link() {
		return nil
	}
	s.copied = true
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	target, err := os.OpenFile(to+".lock", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o644)
	if err != nil {
		return err
	}
	_, err = io.Copy(target, source)
	if err = errors.Join(err, target.Close()); err != nil {
		return err
	}
	return os.Rename(to+".lock", to)
}

// addLFS takes the LFS objects whose pointers the store has.
func (s *store) addLFS() (err error) {
	eachFile(s.source+"/lfs/objects", func(path string) {
		name, _ := filepath.Rel(s.source, path) // path lies below the source
		info, statErr := os.Stat(path)
		if _, missing := os.Lstat(s.dir + "/" + name); statErr != nil || missing == nil {
			return
		}
		pointer := fmt.Sprintf("version https://git-lfs.github.com/spec/v1\noid sha256:%s\nsize %d\n", filepath.Base(path), info.Size())
		blob := fmt.Appendf(nil, "blob %d\x00%s", len(pointer), pointer)
		if short, long := sha1.Sum(blob), sha256.Sum256(blob); s.has(short[:]) || s.has(long[:]) {
			err = errors.Join(err, s.take(name))
		}
	})
	return err
}

// finish marks the packs of a partial clone, so that git fetches what they lack.
func (s *store) finish() (err error) {
	packs, partial := openPacks(s.source + "/objects")
	closePacks(packs)
	for _, p := range s.packs {
		if partial {
			err = errors.Join(err, writeIfChanged(p.path+".promisor", ""))
		}
	}
	if s.copied {
		unix.Sync()
	}
	return err
}
