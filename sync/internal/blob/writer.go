package blob

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"io"
	"os"
	"path/filepath"

	"bromure/sync/internal/codec"
	"bromure/sync/internal/holes"
	"bromure/sync/statefile"
)

const bufferSize = 256 << 10

// Writer builds one pack. It creates no file unless it has something to store.
type Writer struct {
	packs   *Packs
	file    *os.File
	flushed int64  // bytes in file
	buffer  []byte // bytes that follow them
	extents []extent
	seen    map[Hash]bool
}

// NewWriter starts a pack. The caller must Close it.
func (p *Packs) NewWriter() *Writer { return &Writer{packs: p, seen: map[Hash]bool{}} }

// Put adds what r holds, unless it is stored already or has the hash known,
// which the caller can find elsewhere.
func (w *Writer) Put(r io.Reader, known Hash) (Hash, int64, error) {
	if w.buffer == nil {
		w.buffer = make([]byte, 0, bufferSize)
	}
	start, sum := w.end(), sha256.New()
	for {
		if len(w.buffer) == cap(w.buffer) {
			if err := w.flush(); err != nil {
				return Hash{}, 0, err
			}
		}
		free := w.buffer[len(w.buffer):cap(w.buffer)]
		n, err := r.Read(free)
		sum.Write(free[:n])
		w.buffer = w.buffer[:len(w.buffer)+n]
		if err == io.EOF {
			break
		}
		if err != nil {
			w.rewind(start)
			return Hash{}, 0, err
		}
	}
	h, size := Hash(sum.Sum(nil)), w.end()-start
	if h == known || w.Has(h) {
		w.rewind(start)
	} else {
		w.seen[h] = true
		w.extents = append(w.extents, extent{h, start, size})
	}
	return h, size, nil
}

// Has reports whether the content is stored, or will be with this pack.
func (w *Writer) Has(h Hash) bool { return w.seen[h] || w.packs.Has(h) }

func (w *Writer) end() int64 { return w.flushed + int64(len(w.buffer)) }

func (w *Writer) rewind(to int64) {
	w.flushed = min(w.flushed, to)
	w.buffer = w.buffer[:to-w.flushed]
}

func (w *Writer) flush() error {
	if w.file == nil {
		if err := statefile.MkdirAll(w.packs.dir); err != nil {
			return err
		}
		file, err := os.CreateTemp(w.packs.dir, "*"+draftSuffix)
		if err != nil {
			return err
		}
		w.file = file
	}
	// What a rewind has given up must not show through the holes.
	if err := w.file.Truncate(w.flushed); err != nil {
		return err
	}
	if err := holes.WriteAt(w.file, w.buffer, w.flushed); err != nil {
		return err
	}
	w.flushed, w.buffer = w.end(), w.buffer[:0]
	return nil
}

// Commit makes the pack durable and readable.
func (w *Writer) Commit() error {
	if len(w.extents) == 0 {
		return nil
	}
	index := indexFormat.Seal(func(e *codec.Encoder) {
		codec.PutList(e, w.extents, func(e *codec.Encoder, x extent) {
			e.Hash(x.hash)
			e.Int(x.offset)
			e.Int(x.size)
		})
	})
	w.buffer = binary.BigEndian.AppendUint64(append(w.buffer, index...), uint64(len(index)))
	if err := w.flush(); err != nil {
		return err
	}
	if err := w.file.Truncate(w.flushed); err != nil {
		return err
	}
	// Named after its index, a pack can only ever replace its twin.
	digest := sha256.Sum256(index)
	pack := filepath.Join(w.packs.dir, hex.EncodeToString(digest[:12])+packSuffix)
	if err := codec.Publish(w.file, pack); err != nil {
		return err
	}
	clearDamageMarks(pack)
	w.packs.add(pack, w.extents)
	w.file, w.extents = nil, nil
	return nil
}

// Close discards a pack that was not committed.
func (w *Writer) Close() {
	if w.file != nil {
		w.file.Close()
		os.Remove(w.file.Name())
		w.file = nil
	}
}
