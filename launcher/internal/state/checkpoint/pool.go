package checkpoint

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"slices"

	"golang.org/x/sys/unix"
)

const (
	blockSize = 64 << 10
	// encodedBlock is the position and the slot, four bytes each, big-endian, then the hash.
	encodedBlock = 8 + sha256.Size
)

// A block is a part of a disk that is not all zeros. Both numbers count blocks.
type block struct {
	position, slot uint32
	hash           [sha256.Size]byte
}

func (m manifest) blocks() iter.Seq[block] {
	return func(yield func(block) bool) {
		for encoded := range slices.Chunk(m.Blocks, encodedBlock) {
			if !yield(block{binary.BigEndian.Uint32(encoded), binary.BigEndian.Uint32(encoded[4:]), [sha256.Size]byte(encoded[8:])}) {
				return
			}
		}
	}
}

func (m *manifest) add(b block) {
	m.Blocks = append(binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(m.Blocks, b.position), b.slot), b.hash[:]...)
}

// A pool is the file of slots, opened to add to it.
type pool struct {
	file  *os.File
	slots map[[sha256.Size]byte]uint32
	taken map[uint32]bool
	// next is where the search for a free slot goes on.
	next uint32
	// needed is how much of the file the earlier checkpoints use.
	needed int64
}

func openPool(path string, earlier []manifest) (*pool, error) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	p := &pool{file: file, slots: map[[sha256.Size]byte]uint32{}, taken: map[uint32]bool{}}
	for _, m := range earlier {
		for b := range m.blocks() {
			p.slots[b.hash], p.taken[b.slot], p.needed = b.slot, true, max(p.needed, int64(b.slot+1)*blockSize)
		}
	}
	return p, err
}

// take stores the disk's new blocks, and lists all of them in m.
func (p *pool) take(ctx context.Context, path string, m *manifest) error {
	disk, err := os.Open(path)
	if err != nil {
		return err
	}
	defer disk.Close()
	if m.DiskSize, err = disk.Seek(0, io.SeekEnd); err != nil {
		return err
	}
	data, zeros := make([]byte, blockSize), make([]byte, blockSize)
	for offset := int64(0); offset < m.DiskSize && ctx.Err() == nil; offset += blockSize {
		if offset, err = disk.Seek(offset, unix.SEEK_DATA); errors.Is(err, unix.ENXIO) {
			break
		} else if err != nil {
			return err
		}
		offset -= offset % blockSize
		n, err := disk.ReadAt(data, offset)
		if err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		if clear(data[n:]); bytes.Equal(data, zeros) {
			continue
		}
		b := block{position: uint32(offset / blockSize), hash: sha256.Sum256(data)}
		var known bool
		if b.slot, known = p.slots[b.hash]; !known {
			if b.slot, err = p.put(b.hash, data); err != nil {
				return err
			}
			m.Point.Added += blockSize
		}
		m.add(b)
	}
	return context.Cause(ctx)
}

func (p *pool) put(hash [sha256.Size]byte, data []byte) (slot uint32, err error) {
	for p.taken[p.next] {
		p.next++
	}
	p.slots[hash], p.taken[p.next] = p.next, true
	_, err = p.file.WriteAt(data, int64(p.next)*blockSize)
	return p.next, err
}

func restoreDisk(ctx context.Context, poolPath string, m manifest, path string) error {
	slots, err := os.Open(poolPath)
	if err != nil {
		return err
	}
	defer slots.Close()
	disk, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	defer disk.Close()
	data := make([]byte, blockSize)
	for b := range m.blocks() {
		if _, err := slots.ReadAt(data, int64(b.slot)*blockSize); err != nil || sha256.Sum256(data) != b.hash {
			return fmt.Errorf("checkpoint %d is damaged in %s; choose another", m.Point.Number, poolPath)
		}
		if _, err := disk.WriteAt(data, int64(b.position)*blockSize); err != nil || ctx.Err() != nil {
			return errors.Join(err, context.Cause(ctx))
		}
	}
	return errors.Join(disk.Truncate(m.DiskSize), disk.Sync())
}
