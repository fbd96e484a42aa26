// Package sparse packs a file that is mostly zeros, such as a VM's memory or an
// empty disk, and unpacks it quickly with a check of every byte.
//
// A pack is a run of extents, each a header and its data. The header holds the
// offset (8 bytes), the length (4) and a CRC-32C of those and the data (4), all
// little-endian. The last extent has no data, and its offset is the file's size.
package sparse

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"os"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"
)

const (
	pageSize   = 4096
	headerSize = 16
	// longestExtent keeps an extent in the processor's cache between its check
	// and its copy.
	longestExtent = 256 << 10
)

// ErrDamaged means that a pack is not as it was written.
var ErrDamaged = errors.New("the file is damaged")

func checksum(header, data []byte) uint32 {
	table := crc32.MakeTable(crc32.Castagnoli)
	return crc32.Update(crc32.Checksum(header[:12], table), table, data)
}

// Pack writes the pages of source that are not all zeros to a new file at path.
func Pack(source *os.File, path string) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	out := bufio.NewWriterSize(file, 1<<20)
	return errors.Join(pack(source, out), out.Flush(), file.Close())
}

func pack(source *os.File, out io.Writer) error {
	size, err := eachChunk(source, func(offset int64, data []byte) error { return writePages(out, offset, data) })
	if err != nil {
		return err
	}
	return writeExtent(out, size, nil)
}

// eachChunk passes on all of source but its holes, and returns its size.
func eachChunk(source *os.File, use func(offset int64, data []byte) error) (size int64, err error) {
	buffer := make([]byte, longestExtent)
	for offset := int64(0); ; {
		if offset, err = source.Seek(offset, unix.SEEK_DATA); errors.Is(err, unix.ENXIO) {
			return source.Seek(0, io.SeekEnd)
		} else if err != nil {
			return 0, err
		}
		n, err := source.ReadAt(buffer, offset)
		if err != nil && !errors.Is(err, io.EOF) {
			return 0, err
		}
		if err := use(offset, buffer[:n]); err != nil {
			return 0, err
		}
		offset += int64(n)
	}
}

func writePages(out io.Writer, offset int64, data []byte) error {
	var zeros [pageSize]byte
	start := 0
	for at := 0; start < len(data); at += pageSize {
		page := data[min(at, len(data)):min(at+pageSize, len(data))]
		if !bytes.Equal(page, zeros[:len(page)]) {
			continue
		}
		if start < at {
			if err := writeExtent(out, offset+int64(start), data[start:min(at, len(data))]); err != nil {
				return err
			}
		}
		start = at + pageSize
	}
	return nil
}

func writeExtent(out io.Writer, offset int64, data []byte) error {
	header := binary.LittleEndian.AppendUint64(nil, uint64(offset))
	header = binary.LittleEndian.AppendUint32(header, uint32(len(data)))
	header = binary.LittleEndian.AppendUint32(header, checksum(header, data))
	if _, err := out.Write(header); err != nil {
		return err
	}
	_, err := out.Write(data)
	return err
}

// Unpack fills target, which must hold only zeros, from the pack at path.
func Unpack(path string, target *os.File) error {
	return read(path, func(offset int64, data []byte) error {
		if len(data) == 0 {
			return target.Truncate(offset)
		}
		_, err := target.WriteAt(data, offset)
		return err
	})
}

// Check reads the pack at path, and reports whether it is whole.
func Check(path string) error {
	return read(path, func(int64, []byte) error { return nil })
}

// read passes each extent that is sound to use, several at a time.
func read(path string, use func(offset int64, data []byte) error) error {
	source, err := os.Open(path)
	if err != nil {
		return err
	}
	defer source.Close()
	info, err := source.Stat()
	if err != nil {
		return err
	}
	if info.Size() < headerSize {
		return ErrDamaged
	}
	packed, err := unix.Mmap(int(source.Fd()), 0, int(info.Size()), unix.PROT_READ, unix.MAP_SHARED)
	if err != nil {
		return err
	}
	defer func() { _ = unix.Munmap(packed) }() // the mapping is known to be valid
	var copies errgroup.Group
	// Writes to one file take turns, so one goroutine writes while another checks.
	copies.SetLimit(2)
	for rest := packed; ; {
		if len(rest) < headerSize || int64(binary.LittleEndian.Uint32(rest[8:])) > int64(len(rest)-headerSize) {
			return errors.Join(ErrDamaged, copies.Wait())
		}
		end := headerSize + int(binary.LittleEndian.Uint32(rest[8:]))
		header, data := rest[:headerSize], rest[headerSize:end]
		if len(data) == 0 {
			return errors.Join(copies.Wait(), place(use, header, data))
		}
		copies.Go(func() error { return place(use, header, data) })
		rest = rest[end:]
	}
}

func place(use func(offset int64, data []byte) error, header, data []byte) error {
	if checksum(header, data) != binary.LittleEndian.Uint32(header[12:]) {
		return ErrDamaged
	}
	return use(int64(binary.LittleEndian.Uint64(header)), data)
}
