package sparse

import (
	"bytes"
	"errors"
	"os"
)

// CopyFile makes a new file with the content of another, and keeps the holes. It does not sync.
func CopyFile(from, to string, mode os.FileMode) error {
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	target, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	return errors.Join(copyData(source, target), target.Close())
}

func copyData(source, target *os.File) error {
	zeros := make([]byte, longestExtent)
	size, err := eachChunk(source, func(offset int64, data []byte) error {
		if bytes.Equal(data, zeros[:len(data)]) {
			return nil
		}
		_, err := target.WriteAt(data, offset)
		return err
	})
	if err != nil {
		return err
	}
	return target.Truncate(size)
}
