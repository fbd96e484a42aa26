package guest

import (
	"encoding/binary"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"bromure/guest/wire"
)

const watchedEvents = unix.IN_CREATE | unix.IN_MOVED_TO | unix.IN_MODIFY | unix.IN_DELETE | unix.IN_MOVED_FROM | unix.IN_ATTRIB

// A watcher reports the changes below one folder.
type watcher struct {
	wire.Job
	fd int
	// folders, by watch, are relative to Path.
	folders map[uint32]string
}

func startWatching(job wire.Job, stream *wire.Stream) (send func(), err error) {
	if err := needFolder(job.Path); err != nil {
		return nil, err
	}
	w := &watcher{Job: job, folders: map[uint32]string{}}
	if w.fd, err = unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK); err != nil {
		return nil, err
	}
	events := os.NewFile(uintptr(w.fd), "inotify")
	if err := w.add("."); err != nil {
		events.Close()
		return nil, err
	}
	return func() {
		defer events.Close()
		go func() {
			_, _ = io.Copy(io.Discard, stream) // however the stream ends, the watch does
			events.Close()
		}()
		w.report(events, stream)
	}, nil
}

func (w *watcher) add(dir string) error {
	return fs.WalkDir(os.DirFS(w.Path), dir, func(name string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.IsDir() {
			return nil
		}
		watch, err := unix.InotifyAddWatch(w.fd, filepath.Join(w.Path, name), watchedEvents)
		if err != nil {
			return &fs.PathError{Op: "watch", Path: filepath.Join(w.Path, name), Err: err}
		}
		if w.folders[uint32(watch)] = name; !w.Recursive {
			return fs.SkipAll
		}
		return nil
	})
}

func (w *watcher) report(events io.Reader, to io.Writer) {
	buffer := make([]byte, 64<<10)
	for {
		n, err := events.Read(buffer)
		if err != nil {
			return
		}
		// Each is a struct inotify_event: watch, mask, cookie, length, name.
		for rest := buffer[:n]; len(rest) >= unix.SizeofInotifyEvent; {
			watch, mask := binary.NativeEndian.Uint32(rest), binary.NativeEndian.Uint32(rest[4:])
			end := unix.SizeofInotifyEvent + binary.NativeEndian.Uint32(rest[12:])
			name := strings.TrimRight(string(rest[unix.SizeofInotifyEvent:end]), "\x00")
			if rest = rest[end:]; name == "" {
				continue
			}
			change := wire.Change{Name: filepath.Join(w.folders[watch], name), Kind: changeKind(mask)}
			if w.Recursive && change.Kind == wire.Created && mask&unix.IN_ISDIR != 0 {
				_ = w.add(change.Name) // the folder may be gone again
			}
			if wire.WriteMessage(to, change) != nil {
				return
			}
		}
	}
}

func changeKind(mask uint32) wire.ChangeKind {
	switch {
	case mask&(unix.IN_CREATE|unix.IN_MOVED_TO) != 0:
		return wire.Created
	case mask&unix.IN_DELETE != 0:
		return wire.Removed
	case mask&unix.IN_MOVED_FROM != 0:
		return wire.Renamed
	case mask&unix.IN_ATTRIB != 0:
		return wire.ModeChanged
	}
	return wire.Written
}
