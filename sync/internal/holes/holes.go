// Package holes writes files in which runs of zeros take no space.
package holes

import (
	"bytes"
	"io"
	"os"
)

const blockSize = 4096

var zeros [blockSize]byte

// WriteAt writes the blocks of data that are not all zeros. The file must hold
// nothing there yet, and the caller sets its final size.
func WriteAt(file *os.File, data []byte, offset int64) error {
	start := 0
	for at := 0; start < len(data); at += blockSize {
		block := data[min(at, len(data)):min(at+blockSize, len(data))]
		if !bytes.Equal(block, zeros[:len(block)]) {
			continue
		}
		if start < at {
			if _, err := file.WriteAt(data[start:min(at, len(data))], offset+int64(start)); err != nil {
				return err
			}
		}
		start = at + blockSize
	}
	return nil
}

// Copy fills an empty file with content. The buffer's length must be a whole number of blocks.
func Copy(file *os.File, content io.Reader, buffer []byte) error {
	var size int64
	var last byte = 1
	for {
		n, readErr := io.ReadFull(content, buffer)
		if err := WriteAt(file, buffer[:n], size); err != nil {
			return err
		}
		if size += int64(n); n > 0 {
			last = buffer[n-1]
		}
		switch {
		case readErr == nil:
		case readErr != io.EOF && readErr != io.ErrUnexpectedEOF: // a wrapped one is the content's own failure
			return readErr
		case last == 0:
			return file.Truncate(size)
		default:
			return nil
		}
	}
}
