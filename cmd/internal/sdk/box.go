package sdk

import (
	"errors"
	"io"
	"time"

	"bromure/detect/config"
	"bromure/guest/wire"
	"bromure/launcher"
)

// A Box is a running sandbox.
type Box struct {
	*launcher.Sandbox
	Size launcher.Size

	id     string
	client *launcher.Client
	done   chan struct{}
	writes writes
	// held keeps the clean-up away, which would take a parked sandbox with no changes.
	held io.Closer
	ran  time.Duration

	userFiles, rootFiles *Files
}

func (s *Source) watch(sandbox *launcher.Sandbox, client *launcher.Client, ports []config.Forward) (*Box, error) {
	held, err := sandbox.Retain()
	if err != nil {
		client.Close()
		return nil, err
	}
	events, err := client.Watch()
	if err != nil {
		held.Close()
		client.Close()
		return nil, err
	}
	b := &Box{Sandbox: sandbox, Size: sandbox.Size(), id: sandbox.ID(), client: client, held: held, done: make(chan struct{})}
	b.userFiles, b.rootFiles = b.newFiles(false), b.newFiles(true)
	label, began := sandbox.Label(), time.Now()
	for _, port := range ports {
		if err := client.Publish(port); err != nil {
			s.Say("sandbox %s runs without a published port: %v, to `bromure publish --sandbox %[1]s`", label, err)
		}
	}
	go func() {
		defer close(b.done)
		for event := range events {
			if event.Notice != "" {
				s.Say("sandbox %s: %s", label, event.Notice)
			}
		}
		b.ran = time.Since(began)
		client.Close()
		if !sandbox.Paused() {
			b.Release()
		}
		s.Ended(sandbox)
	}()
	return b, nil
}

// ID is the sandbox's, and is safe to read while it ends.
func (b *Box) ID() string { return b.id }

// Done is closed once the sandbox has stopped, for any reason, and its changes are stored.
func (b *Box) Done() <-chan struct{} { return b.done }

// Stopped does not wait.
func (b *Box) Stopped() bool { return closed(b.done) }

func closed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// End stops the sandbox. Its changes are kept; if it has none, only its log is.
func (b *Box) End() {
	b.writes.finish()
	_ = b.client.Stop() // it may have stopped already
	<-b.done
	b.Release()
}

// Park stops the sandbox, and keeps all of it for a Resume until End or Release.
func (b *Box) Park() {
	b.writes.finish()
	_ = b.client.Pause() // it may have stopped already
	<-b.done
}

// Release leaves a parked sandbox to the clean-up, as any other.
func (b *Box) Release() { b.held.Close() }

// Ran waits for the VM to stop, and returns its time in whole seconds, rounded up.
func (b *Box) Ran() time.Duration {
	<-b.done
	return b.ran.Truncate(time.Second) + time.Second
}

// RootHome is the home folder of a process that runs as root.
const RootHome = "/root"

// Exec starts a process. The caller must close it.
func (b *Box) Exec(exec wire.Exec) (*launcher.Process, error) {
	if exec.Root {
		exec.Env = append([]string{"HOME=" + RootHome, "USER=root", "LOGNAME=root"}, exec.Env...)
	}
	if exec.Dir != "" {
		exec.Env = append([]string{"PWD=" + exec.Dir}, exec.Env...)
	}
	return b.client.Exec(exec)
}

// Command starts a process in dir. Closing the connection kills it.
func (b *Box) Command(dir string, args ...string) (io.ReadWriteCloser, error) {
	process, err := b.Exec(wire.Exec{Args: args, Dir: dir})
	if err != nil {
		return nil, err
	}
	return NewPipe(process), nil
}

// Files returns the file calls of the sandbox's user, or of root.
func (b *Box) Files(root bool) *Files {
	if root {
		return b.rootFiles
	}
	return b.userFiles
}

func (b *Box) newFiles(root bool) *Files {
	files := NewFiles(func() (io.ReadWriteCloser, error) {
		helper, err := b.Exec(wire.Exec{Args: []string{wire.HelperPath, wire.HelperRole}, Dir: "/", Root: root})
		return NewPipe(helper), err
	})
	files.writes = &b.writes
	return files
}

// AwaitWrites lets the writes that have begun end, as they could not once frozen.
func (b *Box) AwaitWrites() { b.writes.await() }

// ErrStopped means that the sandbox ended before a call did.
var ErrStopped = errors.New("the sandbox has stopped")
