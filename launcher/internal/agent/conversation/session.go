package conversation

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"bromure/detect/agent"
	"bromure/detect/secret"
)

// clockSlack covers the guest's clock being a little behind the host's.
const clockSlack = 5 * time.Second

// A Runner runs a command in the guest's home folder, as its user. stdin may be nil.
type Runner func(ctx context.Context, args []string, stdin io.Reader, stdout io.Writer) error

// A Session joins a store to one running sandbox.
type Session struct {
	store   *Store
	sandbox string
	run     Runner

	mu sync.Mutex
	// since is when the guest's transcripts were last known to be stored.
	since, created time.Time
	memory         map[string][]byte
}

// Begin starts a run of a sandbox that was created at that time. It returns the
// memory files, by path from the guest's home, for the caller to write there.
func (s *Store) Begin(sandbox string, created time.Time, run Runner) (*Session, map[string][]byte) {
	session := &Session{store: s, sandbox: sandbox, run: run, since: created, created: created, memory: s.Memory()}
	return session, maps.Clone(session.memory)
}

// Unpacking aside and then linking means that a transcript arrives whole or not at
// all. A sandbox keeps its own copy of one, which alone fits its files. (cp -n
// would do that, but fails in some versions.)
const unpackScript = `d=.bromure-arriving; rm -rf $d; mkdir $d && tar -xC $d &&
	find $d -type f -exec sh -c 'for f; do [ ! -e "${f#*/}" ] || rm "$f"; done' sh {} + && cp -rl $d/. .; s=$?; rm -rf $d; exit $s`

var (
	// An agent passes over some conversations when it looks for the latest, such as unattended ones.
	latest = Limit{Count: 5, Bytes: 16 << 20}
	listed = Limit{Count: 50, Bytes: 64 << 20}
)

// A History says what an agent has had to do with a sandbox.
type History uint8

// The histories.
const (
	NewSandbox History = iota
	// OtherAgent is a resumed sandbox whose last agent was another, or none.
	OtherAgent
	SameAgent
)

// Provide gives the guest what the command asks for and no more, since a history
// is large, and holds whatever was once shown to the agent.
func (s *Session) Provide(ctx context.Context, selection agent.Selection, history History) error {
	if err := s.sendDatabase(ctx); err != nil || selection.Kind == "" {
		return err
	}
	limit := listed
	if selection.Kind == agent.Latest {
		limit = latest
	}
	switch {
	case agent.IsUUID(selection.Name), history == NewSandbox, history == OtherAgent && !s.hasTranscripts(ctx):
		return s.send(ctx, s.store.Choose(selection.Name, limit))
	case selection.Kind == agent.Latest:
		return nil
	}
	// A list gets only older ones, so that the sandbox's own stays the latest.
	all := s.store.conversations()
	if own := slices.IndexFunc(all, func(c *Conversation) bool { return s.store.owner(c.ID) == s.sandbox }); own >= 0 {
		return s.send(ctx, first(all[own+1:], limit))
	}
	return nil
}

// hasTranscripts stops reading at the guest's first.
func (s *Session) hasTranscripts(ctx context.Context) bool {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	found := errors.New("there is one")
	return errors.Is(s.fetch(ctx, agent.Transcripts, nil, func(archive io.Reader) error {
		return s.store.eachFile(archive, func(Folder, *tar.Header, io.Reader) error { return found }, agent.Transcripts)
	}), found)
}

func (s *Session) send(ctx context.Context, conversations []*Conversation) error {
	if len(conversations) == 0 {
		return nil
	}
	archive, packer := io.Pipe()
	defer archive.Close()
	go func() { packer.CloseWithError(s.store.pack(packer, conversations)) }()
	return s.run(ctx, []string{"sh", "-c", unpackScript}, archive, io.Discard)
}

func (s *Store) pack(w io.Writer, conversations []*Conversation) error {
	out := tar.NewWriter(w)
	for _, c := range conversations {
		for _, f := range c.files {
			content, err := os.ReadFile(f.source)
			if err != nil {
				continue // its agent has cleared it away since
			}
			content = secret.Redact(s.Secrets.From(content))
			f.size = int64(len(content))
			if err := addFile(out, f, bytes.NewReader(content)); err != nil {
				return err
			}
		}
	}
	return out.Close()
}

// sendDatabase puts the stored database in a guest that has none.
func (s *Session) sendDatabase(ctx context.Context) error {
	names := s.store.paths(agent.Database)
	if len(names) == 0 {
		return nil
	}
	archive, err := os.Open(filepath.Join(s.store.Dir, databaseFile))
	if err != nil {
		return nil
	}
	defer archive.Close()
	return s.run(ctx, []string{"sh", "-c", `test -e "$0" || { ` + unpackScript + `; }`, names[0]}, archive, io.Discard)
}

// paths returns what the guest must archive for the folders of one kind.
func (s *Store) paths(kind agent.FolderKind) (paths []string) {
	for _, folder := range s.Folders {
		for _, top := range folder.tops() {
			if folder.Kind == kind {
				paths = append(paths, path.Join(folder.Dir, top))
			}
		}
	}
	return paths
}

// Keep stores what the agent has added. A database is consistent only once the
// agent has ended, and so waits for the final call.
func (s *Session) Keep(ctx context.Context, final bool) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	began := time.Now()
	var group errgroup.Group
	group.Go(func() error {
		newer := fmt.Sprintf("--newer-mtime=@%d", s.since.Add(-clockSlack).Unix())
		return s.fetch(ctx, agent.Transcripts, []string{newer}, func(archive io.Reader) error { return s.store.keepTranscripts(archive, s.sandbox) })
	})
	group.Go(func() error {
		var now map[string][]byte
		err := s.fetch(ctx, agent.Memory, nil, func(archive io.Reader) (err error) {
			now, err = s.store.readMemory(archive)
			return err
		})
		if err == nil {
			err = s.store.keepMemory(s.memory, now)
		}
		if err == nil {
			s.memory = now
		}
		return err
	})
	if final {
		group.Go(func() error {
			return s.fetch(ctx, agent.Database, nil, func(archive io.Reader) error { return s.store.keepDatabase(archive, s.sandbox, s.created) })
		})
	}
	err := group.Wait()
	if err == nil {
		s.since = began
	}
	return err
}

// fetch gives read an archive of the guest's files of one kind. It fails unless the guest's tar ended well.
func (s *Session) fetch(ctx context.Context, kind agent.FolderKind, flags []string, read func(io.Reader) error) error {
	paths := s.store.paths(kind)
	if len(paths) == 0 {
		return nil
	}
	args := slices.Concat([]string{"tar", "-c", "--format=pax", "--numeric-owner", "--hard-dereference", "--ignore-failed-read", "--warning=no-file-changed"}, flags, []string{"--"}, paths)
	archive, packer := io.Pipe()
	defer archive.Close()
	go func() { packer.CloseWithError(s.run(ctx, args, nil, packer)) }()
	if err := read(archive); err != nil {
		return err
	}
	_, err := io.Copy(io.Discard, io.LimitReader(archive, 1<<20))
	return err
}
