package debian

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"

	"github.com/klauspost/compress/zstd"
	"github.com/mikelolasagasti/xz"
)

// The two tar streams in a package.
const (
	Control = "control.tar"
	Data    = "data.tar"
)

// ReadDeb calls read with one of the tar streams of the package at path.
func ReadDeb(path, member string, read func(tar io.Reader) error) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	section, err := arMember(file, member)
	if err != nil {
		return err
	}
	stream, err := Decompress(section)
	if err != nil {
		return err
	}
	defer stream.Close()
	return read(bufio.NewReaderSize(stream, 256<<10))
}

func arMember(archive io.ReaderAt, prefix string) (io.Reader, error) {
	const magic = "!<arch>\n"
	var header [60]byte
	if _, err := archive.ReadAt(header[:len(magic)], 0); err != nil || string(header[:len(magic)]) != magic {
		return nil, errors.New("not a Debian package")
	}
	for offset := int64(len(magic)); ; {
		_, err := archive.ReadAt(header[:], offset)
		size, sizeErr := strconv.ParseInt(strings.TrimSpace(string(header[48:58])), 10, 64)
		if err != nil || sizeErr != nil || size < 0 {
			return nil, fmt.Errorf("the package has no %s", prefix)
		}
		offset += int64(len(header))
		if bytes.HasPrefix(header[:], []byte(prefix)) {
			return io.NewSectionReader(archive, offset, size), nil
		}
		offset += size + size%2
	}
}

// Decompress unwraps xz, zstd or gzip, by the stream's first bytes. It passes
// anything else through.
func Decompress(stream io.Reader) (io.ReadCloser, error) {
	buffered := bufio.NewReaderSize(stream, 64<<10)
	start, _ := buffered.Peek(6) // a shorter stream is not compressed
	switch {
	case bytes.HasPrefix(start, []byte("\xfd7zXZ\x00")):
		reader, err := xz.NewReader(buffered, 0)
		return io.NopCloser(reader), err
	case bytes.HasPrefix(start, []byte("\x28\xb5\x2f\xfd")):
		reader, err := zstd.NewReader(buffered, zstd.WithDecoderConcurrency(1))
		if err != nil {
			return nil, err
		}
		return reader.IOReadCloser(), nil
	case bytes.HasPrefix(start, []byte("\x1f\x8b")):
		return gzip.NewReader(buffered)
	}
	return io.NopCloser(buffered), nil
}
