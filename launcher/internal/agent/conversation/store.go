// Package conversation keeps an agent's conversations and memory from one run to
// the next, per repository.
//
// The files are opaque: they are chosen by name, size and time, and never
// parsed. Those of the host's own copy of the agent are read beside them, and
// never written. Where both have a file, the newer counts.
package conversation

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/bmatcuk/doublestar/v4"

	"bromure/detect/agent"
	"bromure/detect/secret"
	files "bromure/launcher/internal/agent/folder"
	"bromure/launcher/internal/agent/mask"
	"bromure/sync/statefile"
)

// The bounds on what is kept for one agent in one repository.
const (
	MaxFile       = 256 << 20
	MaxStore      = 1 << 30
	MaxFiles      = 5000
	MaxMemoryFile = 4 << 20
	MaxMemory     = 16 << 20
)

var label = statefile.Label{Name: "conversations", Version: 1}

const (
	storesDir    = "conversations"
	formatFile   = "format"
	filesDir     = "files"
	sandboxesDir = "sandboxes"
	databaseFile = "database.tar"
)

// A Store is plain data, so that it can be handed to a supervisor.
type Store struct {
	Dir     string
	Folders []Folder
	// Secrets are taken out of the transcripts and memory that a guest is given.
	Secrets mask.Values
}

// A Folder is a profile's, with its fields filled in and Dir as the guest has it.
type Folder struct {
	agent.ConversationFolder
	// Host is the folder of the host's own copy, or empty if that is not read.
	Host string
}

// Dir returns the folder of a store.
func Dir(stateDir, repository, agentName string) string {
	return filepath.Join(repositoryDir(stateDir, repository), agentName)
}

func repositoryDir(stateDir, repository string) string {
	sum := sha256.Sum256([]byte(repository))
	return filepath.Join(stateDir, storesDir, fmt.Sprintf("%x", sum[:16]))
}

// Check refuses a store of a newer format.
func (s *Store) Check() error {
	_, err := label.Read(filepath.Join(s.Dir, formatFile))
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case errors.Is(err, statefile.ErrDamaged):
		return fmt.Errorf("%w; delete it", err)
	}
	return err
}

// A file is the copy that counts of one of a folder's files.
type file struct {
	name     string // relative to the guest's home
	source   string
	size     int64
	modified time.Time
}

func (folder Folder) holds(name string) bool {
	rest, ok := strings.CutPrefix(name, folder.Dir+"/")
	return ok && slices.ContainsFunc(folder.Files, func(pattern string) bool { return doublestar.MatchUnvalidated(pattern, rest) })
}

func (s *Store) kept(name string) string { return filepath.Join(s.Dir, filesDir, name) }

// tops returns the files, or else the folder, in which the folder's files are found.
func (folder Folder) tops() []string {
	if slices.ContainsFunc(folder.Files, func(pattern string) bool { return strings.ContainsAny(pattern, "*?[{") }) {
		return []string{"."}
	}
	return folder.Files
}

// list passes over what cannot be read.
func (s *Store) list(folder Folder) map[string]file {
	found := map[string]file{}
	for _, dir := range []string{folder.Host, s.kept(folder.Dir)} {
		if dir == "" {
			continue
		}
		for _, top := range folder.tops() {
			_ = fs.WalkDir(os.DirFS(dir), top, func(rest string, entry fs.DirEntry, err error) error {
				name := path.Join(folder.Dir, rest)
				if err != nil || !entry.Type().IsRegular() || !folder.holds(name) {
					return nil
				}
				if info, err := entry.Info(); err == nil && !info.ModTime().Before(found[name].modified) {
					found[name] = file{name, filepath.Join(dir, rest), info.Size(), info.ModTime()}
				}
				return nil
			})
		}
	}
	return found
}

// marks reports whether a file says that it is this project's.
func (folder Folder) marks(f file) bool {
	opened, err := os.Open(f.source)
	if err != nil {
		return false
	}
	defer opened.Close()
	// A first message with images in it can come before the mark.
	lines := bufio.NewReader(io.LimitReader(opened, 32<<20))
	for err == nil {
		var line []byte
		// Further down, one project's conversation may quote another's.
		if line, err = lines.ReadBytes('\n'); bytes.Contains(line, []byte(folder.MarkKey)) {
			return bytes.Contains(line, []byte(folder.Mark))
		}
	}
	return false
}

// A Conversation is the files that make one up.
type Conversation struct {
	ID       string
	Modified time.Time
	Size     int64
	files    []file
	folder   Folder
}

// idOf returns the UUID in a path, or else the file's name up to its first dot.
func idOf(name string) string {
	const length = 36
	for i := 0; i+length <= len(name); i++ {
		if agent.IsUUID(name[i : i+length]) {
			return name[i : i+length]
		}
	}
	id, _, _ := strings.Cut(path.Base(name), ".")
	return id
}

func (folder Folder) idOf(name string) string { return idOf(strings.TrimPrefix(name, folder.Dir)) }

// conversations returns all that may be this project's, newest first.
func (s *Store) conversations() (all []*Conversation) {
	for _, folder := range s.Folders {
		if folder.Kind != agent.Transcripts {
			continue
		}
		byID := map[string]*Conversation{}
		for _, f := range s.list(folder) {
			id := folder.idOf(f.name)
			if byID[id] == nil {
				byID[id] = &Conversation{ID: id, folder: folder}
				all = append(all, byID[id])
			}
			c := byID[id]
			if c.files, c.Size = append(c.files, f), c.Size+f.size; f.modified.After(c.Modified) {
				c.Modified = f.modified
			}
		}
	}
	slices.SortFunc(all, func(a, b *Conversation) int { return b.Modified.Compare(a.Modified) })
	return all
}

func (c *Conversation) belongsHere() bool {
	return c.folder.Mark == "" || slices.ContainsFunc(c.files, c.folder.marks)
}

// is allows for agents that keep only the start of a UUID in a file's name.
func (c *Conversation) is(uuid string) bool {
	return c.ID == uuid || !agent.IsUUID(c.ID) && strings.HasSuffix(c.ID, uuid[:8])
}

// A Limit bounds a choice of conversations. The first is taken whatever its size.
type Limit struct {
	Count int
	Bytes int64
}

// Choose returns the conversation with that UUID, if there is one. Only the agent
// can tell what any other name means, so for that, or none, it returns the newest.
func (s *Store) Choose(name string, limit Limit) []*Conversation {
	all := s.conversations()
	if agent.IsUUID(name) {
		all, limit = slices.DeleteFunc(all, func(c *Conversation) bool { return !c.is(name) }), Limit{Count: 1}
	}
	return first(all, limit)
}

func first(all []*Conversation, limit Limit) (chosen []*Conversation) {
	for _, c := range all {
		if len(chosen) == limit.Count {
			break
		}
		if (chosen == nil || c.Size <= limit.Bytes) && c.belongsHere() {
			chosen, limit.Bytes = append(chosen, c), limit.Bytes-c.Size
		}
	}
	return chosen
}

// Sandbox returns the id of the sandbox that last added to the conversation
// that is selected, or "" if that is not known.
func (s *Store) Sandbox(selection agent.Selection) string {
	if selection.Kind == agent.Named && !agent.IsUUID(selection.Name) {
		return ""
	}
	if chosen := s.Choose(selection.Name, Limit{Count: 1}); len(chosen) > 0 {
		return s.owner(chosen[0].ID)
	}
	if selection.Kind == agent.Named {
		return ""
	}
	return s.owner(databaseFile)
}

func (s *Store) owner(id string) string {
	sandbox, _ := os.ReadFile(s.sandboxFile(id)) // without the note it is not known
	return string(sandbox)
}

func (s *Store) sandboxFile(id string) string {
	sum := sha256.Sum256([]byte(id))
	return filepath.Join(s.Dir, sandboxesDir, fmt.Sprintf("%x", sum[:16]))
}

// Memory returns the content of the memory folders, by path from the guest's home.
func (s *Store) Memory() map[string][]byte {
	memory, room := map[string][]byte{}, MaxMemory
	for _, folder := range s.Folders {
		if folder.Kind != agent.Memory {
			continue
		}
		for name, f := range s.list(folder) {
			if content, err := files.Read(f.source, MaxMemoryFile); err == nil && len(content) <= room && len(memory) < MaxFiles {
				memory[name], room = secret.Redact(s.Secrets.From(content)), room-len(content)
			}
		}
	}
	return memory
}
