package sparse

import (
	"bytes"
	"errors"
	"io"
	"os"

	"golang.org/x/sys/unix"
)

// Copy fills target, which must be empty, from source, and keeps the holes.
func Copy(source, target *os.File) error {
	info, err := source.Stat()
	if err != nil {
		return err
	}
	buffer, zeros := make([]byte, longestExtent), make([]byte, longestExtent)
	for offset := int64(0); ; {
		if offset, err = source.Seek(offset, unix.SEEK_DATA); errors.Is(err, unix.ENXIO) {
			return target.Truncate(info.Size())
		} else if err != nil {
			return err
		}
		n, err := source.ReadAt(buffer, offset)
		if err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		if !bytes.Equal(buffer[:n], zeros[:n]) {
			if _, err := target.WriteAt(buffer[:n], offset); err != nil {
				return err
			}
		}
		offset += int64(n)
	}
}
