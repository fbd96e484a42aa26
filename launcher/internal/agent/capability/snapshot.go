// Package capability remembers, by hash, the skills, hooks and MCP config that an agent
// was given, so that a change to them is seen before it runs.
package capability

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/aymanbagabas/go-udiff"

	"bromure/launcher/internal/agent/folder"
)

// maxText is the size of the largest file whose change is shown line by line.
const maxText = 1 << 20

// A Hash is a SHA-256.
type Hash = [sha256.Size]byte

// A Subject is a file or folder to pin.
type Subject struct {
	// Path is relative to the project's root, or absolute for a capability folder.
	Path string
	// Unpinned are top-level keys that do not count, if it is a JSON file.
	Unpinned []string
}

// A fileState is all that counts of one file. The zero value is a missing one.
type fileState struct {
	Hash       Hash
	Executable bool   `cbor:",omitempty"`
	Link       string `cbor:",omitempty"`
}

type version map[string]fileState

// A Snapshot is a subject as it was read, once, to be shown, approved and used.
type Snapshot struct {
	Subject
	Files []folder.File

	state version
	texts map[Hash][]byte
}

// Take reads a subject of the project at root. One that is missing has no files.
func Take(root string, subject Subject) (*Snapshot, error) { return take(root, "", subject) }

func take(root, frozen string, subject Subject) (*Snapshot, error) {
	top, options := subject.Path, folder.Options{}
	if !filepath.IsAbs(top) {
		top, options = filepath.Join(root, top), folder.Options{Within: root, Copy: frozen}
	}
	files, err := folder.List(top, options)
	if err != nil {
		return nil, fmt.Errorf("cannot pin %s: %w", subject.Path, err)
	}
	s := &Snapshot{Subject: subject, Files: files, state: version{}, texts: map[Hash][]byte{}}
	for _, file := range files {
		if file.Link != "" {
			s.state[file.Path] = fileState{Link: file.Link}
			continue
		}
		content, err := folder.Read(file.Source, folder.MaxBytes)
		if err != nil {
			return nil, fmt.Errorf("cannot pin %s: %w", subject.Path, err)
		}
		if file.Path == "." && len(subject.Unpinned) > 0 {
			if content = without(content, subject.Unpinned); content == nil {
				continue
			}
		}
		hash := sha256.Sum256(content)
		s.state[file.Path] = fileState{Hash: hash, Executable: file.Executable}
		if len(content) <= maxText && bytes.IndexByte(content, 0) < 0 {
			s.texts[hash] = content
		}
	}
	return s, nil
}

// In reads the same subject in frozen, a copy of the project at root. It fails
// unless that holds what s does, less the paths that leftOut reports.
// A file that is there without its credentials must still be as it was in the project.
func (s *Snapshot) In(root, frozen string, leftOut, redacted func(path string) bool) (*Snapshot, error) {
	given, err := take(root, frozen, s.Subject)
	if err != nil {
		return nil, err
	}
	live := sync.OnceValues(func() (*Snapshot, error) { return Take(root, s.Subject) })
	excused := map[string]bool{}
	for _, file := range s.Files {
		_, has := given.state[file.Path]
		excused[file.Path] = !has && slices.ContainsFunc(s.places(root, file), leftOut)
		if slices.ContainsFunc(s.places(root, file), redacted) {
			now, err := live()
			excused[file.Path] = err == nil && now.state[file.Path] == s.state[file.Path]
		}
	}
	// A link to what was left out leads nowhere.
	for _, file := range given.Files {
		if target, inside := strings.CutPrefix(file.Target, root+"/"); inside && leftOut(target) {
			excused[file.Path] = true
		}
	}
	for _, name := range changedPaths(s.state, given.state) {
		if !excused[name] {
			return nil, fmt.Errorf("%q changed after it was checked against its pin; try again to see the change", path.Join(s.Path, name))
		}
	}
	return given, nil
}

// places returns the paths in the project by which a file is found, and at which it lies.
func (s *Snapshot) places(root string, file folder.File) []string {
	places := []string{path.Join(s.Path, file.Path)}
	if place, inside := strings.CutPrefix(cmp.Or(file.Source, file.Target), root+"/"); inside {
		places = append(places, place)
	}
	return places
}

// Covers reports whether a change at that path of the project at root could change the subject.
func (s *Snapshot) Covers(root, name string) bool {
	overlaps := func(place string) bool { return folder.Holds(place, name) || folder.Holds(name, place) }
	return overlaps(path.Clean(s.Path)) || slices.ContainsFunc(s.Files, func(file folder.File) bool {
		places := s.places(root, file)
		// Through a linked folder, a new file beside this one would count too.
		for len(places) > 1 && places[0] != s.Path && path.Base(places[0]) == path.Base(places[1]) && path.Dir(places[1]) != "." {
			places[0], places[1] = path.Dir(places[0]), path.Dir(places[1])
		}
		return slices.ContainsFunc(places[1:], overlaps)
	})
}

// without returns a JSON object less some keys, or nil if no others are left.
// Anything else stays as it is.
func without(content []byte, keys []string) []byte {
	var object map[string]json.RawMessage
	if json.Unmarshal(content, &object) != nil {
		return content
	}
	maps.DeleteFunc(object, func(key string, _ json.RawMessage) bool { return slices.Contains(keys, key) })
	if len(object) == 0 {
		return nil
	}
	var rest bytes.Buffer
	encoder := json.NewEncoder(&rest)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	if encoder.Encode(object) != nil {
		return content
	}
	return rest.Bytes()
}

// Empty reports whether there is nothing in it.
func (s *Snapshot) Empty() bool { return len(s.state) == 0 }

// Hash covers each file's path, content and executable bit, and each link that was not followed.
func (s *Snapshot) Hash() string {
	hash := sha256.New()
	for _, name := range slices.Sorted(maps.Keys(s.state)) {
		state := s.state[name]
		fmt.Fprintf(hash, "%s\x00%x\x00%t\x00%s\x00", name, state.Hash, state.Executable, state.Link)
	}
	return fmt.Sprintf("sha256:%x", hash.Sum(nil))
}

// Hashes returns the hash of each file's content, by path.
func (s *Snapshot) Hashes() map[string]Hash {
	hashes := map[string]Hash{}
	for name, state := range s.state {
		hashes[name] = state.Hash
	}
	return hashes
}

// changedPaths returns the paths at which two versions differ, in order.
func changedPaths(old, now version) []string {
	names := slices.AppendSeq(slices.Collect(maps.Keys(old)), maps.Keys(now))
	slices.Sort(names)
	return slices.DeleteFunc(slices.Compact(names), func(name string) bool { return old[name] == now[name] })
}

// diff describes the change from old. oldText returns a file's content, if it was kept.
func (s *Snapshot) diff(old version, oldText func(Hash) ([]byte, bool)) string {
	newText := func(hash Hash) ([]byte, bool) { text, ok := s.texts[hash]; return text, ok }
	describe := func(state fileState, text func(Hash) ([]byte, bool)) string {
		switch content, isText := text(state.Hash); {
		case state == fileState{}:
			return ""
		case state.Link != "":
			return fmt.Sprintf("(a link to %q)\n", state.Link)
		case isText:
			return string(content)
		}
		return fmt.Sprintf("(binary or large, with the hash %x)\n", state.Hash)
	}
	var shown strings.Builder
	for _, name := range changedPaths(old, s.state) {
		before, after, label := old[name], s.state[name], path.Join(s.Path, name)
		if strings.ContainsAny(label, "\n\r") {
			label = fmt.Sprintf("%q", label)
		}
		what := "changed"
		switch {
		case before == fileState{}:
			what = "added"
		case after == fileState{}:
			what = "removed"
		}
		if after.Executable != before.Executable && what != "removed" {
			what += map[bool]string{true: ", executable", false: ", no longer executable"}[after.Executable]
		}
		fmt.Fprintf(&shown, "%s (%s)\n%s", label, what, udiff.Unified("as pinned", "now", describe(before, oldText), describe(after, newText)))
	}
	return shown.String()
}
