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

func (v *visit) describe(job wire.Job) (fileReply, error) {
	files, err := v.Files(v.root)
	if err != nil {
		return fileReply{}, err
	}
	entry, err := files.Entry(v.ctx, job)
	return fileReply{Entry: new(infoOf(entry))}, err
}

func (v *visit) do(job wire.Job) (reply fileReply, err error) {
	files, err := v.Files(v.root)
	if err != nil {
		return reply, err
	}
	entries, err := files.Do(v.ctx, job)
	for _, entry := range entries {
		reply.Entries = append(reply.Entries, infoOf(entry))
	}
	return reply, err
}

func (v *visit) stat(asked fileRequest) (fileReply, error) {
	return v.describe(wire.Job{Op: wire.OpStat, Path: v.resolve(asked.Path)})
}

func (v *visit) makeDir(asked fileRequest) (fileReply, error) {
	return v.describe(wire.Job{Op: wire.OpMakeDir, Path: v.resolve(asked.Path)})
}

func (v *visit) move(asked fileRequest) (fileReply, error) {
	return v.describe(wire.Job{Op: wire.OpMove, Path: v.resolve(asked.Source), To: v.resolve(asked.Destination)})
}

func (v *visit) listDir(asked fileRequest) (fileReply, error) {
	return v.do(wire.Job{Op: wire.OpList, Path: v.resolve(asked.Path), Depth: asked.Depth})
}

func (v *visit) remove(asked fileRequest) (fileReply, error) {
	if asked.Path == "" {
		return fileReply{}, failf(invalid, "there is no path to remove")
	}
	return v.do(wire.Job{Op: wire.OpRemove, Path: v.resolve(asked.Path)})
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

func (v *visit) watch(ctx context.Context, asked fileRequest) (<-chan wire.Change, error) {
	files, err := v.Files(v.root)
	if err != nil {
		return nil, err
	}
	return files.Watch(ctx, v.resolve(asked.Path), asked.Recursive)
}

func (v *visit) watchDir(asked fileRequest, stream *eventStream) error {
	changes, err := v.watch(v.ctx, asked)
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
			if v.ctx.Err() != nil {
				return context.Cause(v.ctx)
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

func (v *visit) createWatcher(asked fileRequest) (fileReply, error) {
	ctx, stop := context.WithCancel(v.life)
	changes, err := v.watch(ctx, asked)
	v.mu.Lock()
	defer v.mu.Unlock()
	if err == nil && len(v.watchers) >= maxWatchers {
		err = failf(tooMany, "the sandbox has %d watchers; stop one", maxWatchers)
	}
	if err != nil {
		stop()
		return fileReply{}, err
	}
	id, w := randomHex(8), &watcher{stop: stop}
	v.watchers[id] = w
	go func() {
		for change := range changes {
			w.mu.Lock()
			w.events = append(w.events[max(0, len(w.events)+1-maxWaitingEvents):], eventOf(change))
			w.mu.Unlock()
		}
	}()
	return fileReply{WatcherID: id}, nil
}

func (v *visit) watcher(id string) (*watcher, error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if w := v.watchers[id]; w != nil {
		return w, nil
	}
	return nil, failf(notFound, "there is no watcher %q", id)
}

func (v *visit) watcherEvents(asked fileRequest) (reply fileReply, err error) {
	w, err := v.watcher(asked.WatcherID)
	if err == nil {
		w.mu.Lock()
		defer w.mu.Unlock()
		reply.Events, w.events = w.events, nil
	}
	return reply, err
}

func (v *visit) removeWatcher(asked fileRequest) (fileReply, error) {
	w, err := v.watcher(asked.WatcherID)
	if err == nil {
		w.stop()
		v.mu.Lock()
		defer v.mu.Unlock()
		delete(v.watchers, asked.WatcherID)
	}
	return fileReply{}, err
}
