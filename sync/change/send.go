package change

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
)

// Send lists items to the host, then sends the content that the host asks for,
// and returns once the host has stored it all. When open fails with
// fs.ErrNotExist, the file counts as deleted. Any other error, from items or
// from open, is passed to the host, which keeps its previous result.
func Send(rw io.ReadWriter, items iter.Seq2[Item, error], open func(path string) (io.ReadCloser, error)) error {
	out, in := encoder{bufio.NewWriterSize(rw, 32<<10)}, bufio.NewReader(rw)
	out.uint(protocolVersion)
	var paths []string
	for item, err := range items {
		if err != nil {
			return sendError(out, err)
		}
		if isDraft(item.Path) {
			continue
		}
		if err := out.item(item); err != nil {
			return err
		}
		paths = append(paths, item.Path)
	}
	out.uint(tagEnd)
	if err := out.Flush(); err != nil {
		return err
	}
	wanted, err := readRequest(in, paths)
	if err != nil {
		return fmt.Errorf("the host did not take the list of changes: %w", err)
	}
	if len(wanted) > 0 {
		buffer := make([]byte, chunkSize)
		for _, path := range wanted {
			if err := sendContent(out, path, open, buffer); err != nil {
				return sendError(out, err)
			}
		}
		if err := out.Flush(); err != nil {
			return err
		}
	}
	if _, err := in.ReadByte(); err != nil {
		return fmt.Errorf("the host did not store the changes: %w", err)
	}
	return nil
}

func readRequest(in *bufio.Reader, paths []string) (wanted []string, err error) {
	count, err := binary.ReadUvarint(in)
	for ; err == nil && count > 0; count-- {
		var ordinal uint64
		if ordinal, err = binary.ReadUvarint(in); err == nil {
			if ordinal >= uint64(len(paths)) {
				return nil, errors.New("it asked for a file that was not listed")
			}
			wanted = append(wanted, paths[ordinal])
		}
	}
	return wanted, err
}

func sendContent(out encoder, path string, open func(string) (io.ReadCloser, error), buffer []byte) error {
	file, err := open(path)
	if errors.Is(err, fs.ErrNotExist) {
		out.uint(tagGone)
		return nil
	}
	if err != nil {
		return err
	}
	defer file.Close()
	for {
		n, err := file.Read(buffer)
		if n > 0 {
			out.uint(tagData)
			out.uint(uint64(n))
			if _, err := out.Write(buffer[:n]); err != nil {
				return err
			}
		}
		if err == io.EOF {
			out.uint(tagEnd)
			return nil
		}
		if err != nil {
			return err
		}
	}
}

func sendError(out encoder, cause error) error {
	message := cause.Error()
	out.uint(tagError)
	out.string(message[:min(len(message), maxMessage)])
	_ = out.Flush()
	return cause
}
