package change

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"path"
	"strings"

	"bromure/sync/internal/gitindex"
)

// A Source is the guest's project, as an export reads it.
type Source struct {
	Items iter.Seq2[Item, error]
	// When Open fails with fs.ErrNotExist, the file counts as deleted.
	Open func(path string) (io.ReadCloser, error)
	// Tracked lists what the guest's git tracks at or below path. It may be nil.
	Tracked func(path string) []string
	// Exclude returns git's info/exclude as it was and as it is, or nothing if it is unchanged. It may be nil.
	Exclude func() (was, now string)
}

// Send lists the items to the host, answers its questions, and returns once it
// has stored everything. An error of the source's is passed to the host, which
// keeps its previous result.
func Send(rw io.ReadWriter, source Source) error {
	s := sender{Source: source, out: encoder{bufio.NewWriterSize(rw, 32<<10)}, in: &decoder{r: bufio.NewReader(rw)}}
	s.out.uint(protocolVersion)
	for item, err := range source.Items {
		if err != nil {
			return sendError(s.out, err)
		}
		if path.Base(item.Path) == draftName {
			continue
		}
		if err := s.out.item(item); err != nil {
			return err
		}
		s.items = append(s.items, item)
	}
	s.out.uint(tagEnd)
	for {
		if err := s.out.Flush(); err != nil {
			return err
		}
		question := s.in.uint("a question", askGit)
		if s.in.err != nil {
			return fmt.Errorf("the host did not store the changes: %w", s.in.err)
		}
		if question == askNothing {
			return nil
		}
		if err := s.answer(question); err != nil {
			return sendError(s.out, err)
		}
	}
}

type sender struct {
	Source
	out    encoder
	in     *decoder
	items  []Item
	buffer []byte
}

// answer reads all of a question before it writes, since the host does not read meanwhile.
func (s *sender) answer(question uint64) error {
	if s.buffer == nil {
		s.buffer = make([]byte, chunkSize)
	}
	if question == askList {
		for _, item := range s.items {
			if err := s.out.item(item); err != nil {
				return err
			}
		}
		s.out.uint(tagEnd)
		return nil
	}
	var paths []string
	for count := s.in.uint("a count", uint64(len(s.items))); count > 0 && s.in.err == nil; count-- {
		if question == askGit {
			paths = append(paths, s.in.string("a path's length", maxPath))
		} else {
			paths = append(paths, s.items[s.in.uint("an ordinal", uint64(len(s.items)-1))].Path)
		}
	}
	if s.in.err != nil {
		return s.in.err
	}
	if question == askGit {
		return s.sendGit(paths)
	}
	for _, path := range paths {
		if err := sendContent(s.out, path, s.Open, s.buffer); err != nil {
			return err
		}
	}
	return nil
}

func (s *sender) sendGit(paths []string) error {
	var was, now string
	if s.Exclude != nil {
		was, now = s.Exclude()
	}
	for _, text := range []string{was, now} {
		open := func(string) (io.ReadCloser, error) { return io.NopCloser(strings.NewReader(text)), nil }
		if err := sendContent(s.out, "", open, s.buffer); err != nil {
			return err
		}
	}
	for i := 0; i < len(paths) && s.Tracked != nil; i++ {
		for _, tracked := range s.Tracked(paths[i]) {
			s.out.uint(tagData)
			s.out.string(tracked)
		}
	}
	s.out.uint(tagEnd)
	return nil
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
	_ = out.Flush() // the cause matters more
	return cause
}

// IndexPaths lists what a git index tracks, for a [Source]. A damaged one tracks nothing.
func IndexPaths(content []byte, gitDir string) (paths []string) {
	for _, format := range []gitindex.Hash{gitindex.SHA1, gitindex.SHA256} {
		if index, err := gitindex.Parse(content, gitDir, format); err == nil {
			for i := range index.Entries {
				paths = append(paths, index.Entries[i].Path)
			}
			break
		}
	}
	return paths
}
