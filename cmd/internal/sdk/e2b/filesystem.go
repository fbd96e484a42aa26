package e2b

import (
	"context"
	"io/fs"
	"path"
	"sync"
	"time"

	"bromure/cmd/internal/sdk"
	"bromure/guest/wire"
)

// The bounds of the watchers that clients poll.
const (
	maxWatchers      = 128
	maxWaitingEvents = 10_000
)

// A fileRequest is the body of any call of the filesystem service.
type fileRequest struct {
	Path        string `json:"path"`
	Source      string `json:"source"`
	Destination string `json:"destination"`
	Depth       int    `json:"depth"`
	Recursive   bool   `json:"recursive"`
	WatcherID   string `json:"watcherId"`
}

type entryInfo struct {
	Name          string    `json:"name"`
	Type          string    `json:"type"`
	Path          string    `json:"path"`
	Size          int64     `json:"size,string"`
	Mode          uint32    `json:"mode"`
	Permissions   string    `json:"permissions"`
	Owner         string    `json:"owner"`
	Group         string    `json:"group"`
	Modified      time.Time `json:"modifiedTime"`
	SymlinkTarget string    `json:"symlinkTarget,omitempty"`
}

// A fileReply is the reply to any unary call of the filesystem service.
type fileReply struct {
	Entry     *entryInfo  `json:"entry,omitempty"`
	Entries   []entryInfo `json:"entries,omitempty"`
	WatcherID string      `json:"watcherId,omitempty"`
	Events    []fileEvent `json:"events,omitempty"`
}

// infoOf gives a symlink its target's type, since older clients drop any other.
func infoOf(entry wire.Entry) entryInfo {
	mode := fs.FileMode(entry.Mode)
	info := entryInfo{
		Name: path.Base(entry.Path), Type: "FILE_TYPE_FILE", Path: entry.Path, Size: entry.Size, Mode: uint32(mode.Perm()),
		Permissions: mode.String(), Owner: entry.Owner, Group: entry.Group, Modified: entry.Modified.UTC(), SymlinkTarget: entry.Target,
	}
	if mode.IsDir() || entry.ToFolder {
		info.Type = "FILE_TYPE_DIRECTORY"
	}
	return info
}

func (c *call) describe(job wire.Job) (fileReply, error) {
	entry, err := c.Files(c.root).Entry(c.ctx, job)
	return fileReply{Entry: new(infoOf(entry))}, err
}

func (c *call) do(job wire.Job) (reply fileReply, err error) {
	entries, err := c.Files(c.root).Do(c.ctx, job)
	for _, entry := range entries {
		reply.Entries = append(reply.Entries, infoOf(entry))
	}
	return reply, err
}

func (c *call) stat(asked fileRequest) (fileReply, error) {
	return c.describe(wire.Job{Op: wire.OpStat, Path: c.resolve(asked.Path)})
}

func (c *call) makeDir(asked fileRequest) (fileReply, error) {
	return c.describe(wire.Job{Op: wire.OpMakeDir, Path: c.resolve(asked.Path)})
}

func (c *call) move(asked fileRequest) (fileReply, error) {
	return c.describe(wire.Job{Op: wire.OpMove, Path: c.resolve(asked.Source), To: c.resolve(asked.Destination)})
}

func (c *call) listDir(asked fileRequest) (fileReply, error) {
	return c.do(wire.Job{Op: wire.OpList, Path: c.resolve(asked.Path), Depth: asked.Depth})
}

func (c *call) remove(asked fileRequest) (fileReply, error) {
	if asked.Path == "" {
		return fileReply{}, failf(invalid, "there is no path to remove")
	}
	return c.do(wire.Job{Op: wire.OpRemove, Path: c.resolve(asked.Path)})
}

type fileEvent struct {
	Name string `json:"name"`
	Type string `json:"type"`
}

func eventOf(change wire.Change) fileEvent {
	kind, known := map[wire.ChangeKind]string{
		wire.Created: "CREATE", wire.Written: "WRITE", wire.Removed: "REMOVE", wire.Renamed: "RENAME", wire.ModeChanged: "CHMOD",
	}[change.Kind]
	if !known {
		kind = "UNSPECIFIED"
	}
	return fileEvent{change.Name, "EVENT_TYPE_" + kind}
}

func (c *call) watch(ctx context.Context, asked fileRequest) (<-chan wire.Change, error) {
	return c.Files(c.root).Watch(ctx, c.resolve(asked.Path), asked.Recursive)
}

func (c *call) watchDir(asked fileRequest, stream *eventStream) error {
	changes, err := c.watch(c.ctx, asked)
	if err != nil {
		return err
	}
	type message struct {
		Start      *empty     `json:"start,omitempty"`
		Filesystem *fileEvent `json:"filesystem,omitempty"`
		KeepAlive  *empty     `json:"keepalive,omitempty"`
	}
	for next := (message{Start: &empty{}}); ; {
		if err := send(stream, 0, next); err != nil {
			return err
		}
		select {
		case <-stream.keepAlive:
			next = message{KeepAlive: &empty{}}
		case change, open := <-changes:
			if c.ctx.Err() != nil {
				return context.Cause(c.ctx)
			}
			if !open {
				return sdk.ErrStopped
			}
			next = message{Filesystem: new(eventOf(change))}
		}
	}
}

// A watcher collects events for a client that polls, as the Python one does.
type watcher struct {
	stop context.CancelFunc

	mu     sync.Mutex
	events []fileEvent
}

func (c *call) createWatcher(asked fileRequest) (fileReply, error) {
	ctx, stop := context.WithCancel(c.life)
	changes, err := c.watch(ctx, asked)
	c.mu.Lock()
	defer c.mu.Unlock()
	if err == nil && len(c.watchers) >= maxWatchers {
		err = failf(tooMany, "the sandbox has %d watchers; stop one", maxWatchers)
	}
	if err != nil {
		stop()
		return fileReply{}, err
	}
	id, w := randomHex(8), &watcher{stop: stop}
	c.watchers[id] = w
	go func() {
		for change := range changes {
			w.mu.Lock()
			w.events = append(w.events[max(0, len(w.events)+1-maxWaitingEvents):], eventOf(change))
			w.mu.Unlock()
		}
	}()
	return fileReply{WatcherID: id}, nil
}

func (c *call) watcher(id string) (*watcher, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if w := c.watchers[id]; w != nil {
		return w, nil
	}
	return nil, failf(notFound, "there is no watcher %q", id)
}

func (c *call) watcherEvents(asked fileRequest) (reply fileReply, err error) {
	w, err := c.watcher(asked.WatcherID)
	if err == nil {
		w.mu.Lock()
		defer w.mu.Unlock()
		reply.Events, w.events = w.events, nil
	}
	return reply, err
}

func (c *call) removeWatcher(asked fileRequest) (fileReply, error) {
	w, err := c.watcher(asked.WatcherID)
	if err == nil {
		w.stop()
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.watchers, asked.WatcherID)
	}
	return fileReply{}, err
}
