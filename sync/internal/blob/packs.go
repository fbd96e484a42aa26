// Package blob keeps file contents by their SHA-256, many to a pack file, so
// that storing any number of them costs one fsync.
//
// A pack is the contents end to end, then their index, then the index's length
// as eight bytes. Packs never change once they have their name.
package blob

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"hash"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"bromure/sync/internal/codec"
	"bromure/sync/statefile"
)

// Hash is the SHA-256 of a content.
type Hash = [sha256.Size]byte

const (
	packSuffix  = ".pack"
	draftSuffix = ".draft"
	// An empty file, named after a pack and a hash, says that this content is damaged there.
	damageSuffix = ".damaged"
	trailerSize  = 8
)

// ErrMissing is returned for content that no pack holds.
var ErrMissing = errors.New("its stored content is missing")

var indexFormat = codec.Format{Name: "pack", Version: 1}

type extent struct {
	hash         Hash
	offset, size int64
}

type location struct {
	pack         string
	offset, size int64
}

// Packs is a folder of packs, as it was when opened, plus what was written since through it.
type Packs struct {
	dir   string
	mu    sync.RWMutex
	sizes map[string]int64 // bytes of content in each pack
	index map[Hash]location
}

// Open reads the index of every pack in dir, which need not exist. A damaged
// pack is passed over, so that a new export can supply its content again.
func Open(dir string) (*Packs, error) {
	p := &Packs{dir: dir, sizes: map[string]int64{}, index: map[Hash]location{}}
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	damaged := map[string]bool{}
	for _, entry := range entries {
		if strings.HasSuffix(entry.Name(), damageSuffix) {
			damaged[filepath.Join(dir, entry.Name())] = true
		}
	}
	anyDamage := len(damaged) > 0
	for _, entry := range entries {
		if !strings.HasSuffix(entry.Name(), packSuffix) {
			continue
		}
		path := filepath.Join(dir, entry.Name())
		extents, err := readIndex(path)
		if errors.Is(err, statefile.ErrDamaged) {
			continue
		}
		if err != nil {
			return nil, err
		}
		p.add(path, slices.DeleteFunc(extents, func(e extent) bool { return anyDamage && damaged[damageMark(path, e.hash)] }))
	}
	return p, nil
}

func damageMark(pack string, h Hash) string { return fmt.Sprintf("%s.%x%s", pack, h, damageSuffix) }

// clearDamageMarks may fail: a mark that stays only makes a content count as missing.
func clearDamageMarks(pack string) {
	_ = statefile.RemoveWhere(filepath.Dir(pack), func(name string) bool { return strings.HasPrefix(name, filepath.Base(pack)+".") })
}

func readIndex(path string) (extents []extent, err error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	end := info.Size() - trailerSize
	if end < 0 {
		return nil, statefile.ErrDamaged
	}
	var trailer [trailerSize]byte
	if _, err := file.ReadAt(trailer[:], end); err != nil {
		return nil, err
	}
	length := binary.BigEndian.Uint64(trailer[:])
	if length > uint64(end) {
		return nil, statefile.ErrDamaged
	}
	data := make([]byte, length)
	if _, err := file.ReadAt(data, end-int64(length)); err != nil {
		return nil, err
	}
	err = indexFormat.Unseal(path, data, func(d *codec.Decoder) {
		extents = codec.GetList(d, func(d *codec.Decoder) extent { return extent{d.Hash(), d.Int(), d.Int()} })
	})
	return extents, err
}

func (p *Packs) add(pack string, extents []extent) {
	p.mu.Lock()
	defer p.mu.Unlock()
	var size int64
	for _, e := range extents {
		p.index[e.hash] = location{pack, e.offset, e.size}
		size += e.size
	}
	p.sizes[pack] = size
}

func (p *Packs) find(h Hash) (location, bool) {
	p.mu.RLock()
	defer p.mu.RUnlock()
	at, ok := p.index[h]
	return at, ok
}

// Has reports whether the content is stored.
func (p *Packs) Has(h Hash) bool {
	_, ok := p.find(h)
	return ok
}

// Open reads a content. The last read fails if it no longer matches its hash,
// and from then on it counts as missing.
func (p *Packs) Open(h Hash) (io.ReadCloser, error) {
	at, ok := p.find(h)
	if !ok {
		return nil, ErrMissing
	}
	file, err := os.Open(at.pack)
	if err != nil {
		return nil, err
	}
	part := io.NewSectionReader(file, at.offset, at.size)
	return &verifier{file, part, sha256.New(), h, damageMark(at.pack, h)}, nil
}

// Verify reads the start of file, and fails at the end unless that has the hash.
func Verify(file *os.File, size int64, want Hash) io.ReadCloser {
	return &verifier{file, io.NewSectionReader(file, 0, size), sha256.New(), want, ""}
}

type verifier struct {
	file *os.File
	part io.Reader
	sum  hash.Hash
	want Hash
	mark string // the file to make on a failure, if any
}

func (v *verifier) Read(b []byte) (int, error) {
	n, err := v.part.Read(b)
	v.sum.Write(b[:n])
	if errors.Is(err, io.EOF) && Hash(v.sum.Sum(nil)) != v.want {
		err = fmt.Errorf("its stored content, in %s, is %w", v.file.Name(), statefile.ErrDamaged)
		if v.mark != "" {
			_ = os.WriteFile(v.mark, nil, 0o600) // without the mark, the next read finds the damage again
		}
	}
	return n, err
}

func (v *verifier) Close() error { return v.file.Close() }

// Sweep removes abandoned drafts and the content that is not live. A pack that
// is still mostly live stays as it is. Nobody else may be using the folder,
// and p must not be used afterwards. What it cannot remove, the next sweep will.
func (p *Packs) Sweep(live map[Hash]bool) error {
	_ = statefile.RemoveWhere(p.dir, func(name string) bool { return strings.HasSuffix(name, draftSuffix) })
	liveHashes, liveBytes := map[string][]Hash{}, map[string]int64{}
	for h, at := range p.index {
		if live[h] {
			liveHashes[at.pack] = append(liveHashes[at.pack], h)
			liveBytes[at.pack] += at.size
		}
	}
	var sparse []string
	for pack, size := range p.sizes {
		if len(liveHashes[pack]) == 0 {
			os.Remove(pack)
			clearDamageMarks(pack)
		} else if liveBytes[pack] < size/2 {
			sparse = append(sparse, pack)
		}
	}
	w := (&Packs{dir: p.dir, sizes: map[string]int64{}, index: map[Hash]location{}}).NewWriter()
	defer w.Close()
	for _, pack := range sparse {
		for _, h := range liveHashes[pack] {
			r, err := p.Open(h)
			if err != nil {
				return err
			}
			_, _, err = w.Put(r, Hash{})
			r.Close()
			if err != nil {
				return err
			}
		}
	}
	if err := w.Commit(); err != nil {
		return err
	}
	for _, pack := range sparse {
		os.Remove(pack)
		clearDamageMarks(pack)
	}
	return nil
}
