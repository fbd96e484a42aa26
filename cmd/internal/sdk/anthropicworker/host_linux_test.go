package anthropicworker

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"bromure/cmd/internal/dev/mockqueue"
	"bromure/cmd/internal/sdk"
	"bromure/guest"
)

// A folderSandbox runs the guest's own file helper, and commands, on the host.
type folderSandbox struct {
	files         *sdk.Files
	done          chan struct{}
	park, release func()
}

func (s *folderSandbox) Files(bool) *sdk.Files { return s.files }
func (s *folderSandbox) Done() <-chan struct{} { return s.done }
func (s *folderSandbox) Park()                 { s.park() }
func (s *folderSandbox) Release()              { s.release() }

type command struct {
	io.Reader
	io.Writer
	close func() error
}

func (c command) Close() error { return c.close() }

func (s *folderSandbox) Command(dir string, args ...string) (io.ReadWriteCloser, error) {
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Dir, cmd.Env, cmd.SysProcAttr = dir, []string{"PATH=" + os.Getenv("PATH")}, &syscall.SysProcAttr{Setpgid: true}
	input, _ := cmd.StdinPipe()
	output, _ := cmd.StdoutPipe()
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	c := command{output, input, sync.OnceValue(func() error {
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL)
		return cmd.Wait()
	})}
	go func() {
		<-s.done
		c.Close()
	}()
	return c, nil
}

// A machine runs one worker.
type machine struct {
	dir string
	// stop ends the worker, and returns its error.
	stop func() error
	// wantFailure is in the error that it should end with, if any.
	wantFailure string

	mu  sync.Mutex
	log strings.Builder
}

func (m *machine) note(format string, args ...any) {
	m.mu.Lock()
	defer m.mu.Unlock()
	fmt.Fprintf(&m.log, format+"\n", args...)
}

func (m *machine) noted(text string) int {
	m.mu.Lock()
	defer m.mu.Unlock()
	return strings.Count(m.log.String(), text)
}

func (m *machine) open(_ context.Context, session string) (Sandbox, error) {
	ours, theirs := net.Pipe()
	go func() { _ = guest.ServeFiles(theirs) }()
	files := sdk.NewFiles(func() (io.ReadWriteCloser, error) { return ours, nil })
	s := &folderSandbox{files: files, done: make(chan struct{})}
	s.park = func() {
		ours.Close()
		close(s.done)
		m.note("parked %s", session)
	}
	s.release = func() { m.note("released %s", session) }
	m.note("opened %s", session)
	return s, nil
}

func newQueue(t *testing.T) *mockqueue.Server {
	queue := mockqueue.Start()
	t.Cleanup(queue.Close)
	return queue
}

func startMachine(t *testing.T, queue *mockqueue.Server, adjust ...func(*Options)) *machine {
	m := &machine{dir: t.TempDir()}
	options := Options{
		EnvironmentID: mockqueue.Environment, Key: mockqueue.Key, BaseURL: queue.URL, Client: &http.Client{Transport: &http.Transport{}},
		Limit: 1, MaxIdle: 20 * time.Millisecond, Workdirs: []string{m.dir}, Open: m.open, Say: m.note,
	}
	for _, change := range adjust {
		change(&options)
	}
	ctx, cancel := context.WithCancel(context.Background())
	ended := make(chan error, 1)
	go func() {
		ended <- Run(ctx, options)
		m.note("the worker ended")
	}()
	m.stop = sync.OnceValue(func() error {
		cancel()
		return <-ended
	})
	t.Cleanup(func() {
		if err := m.stop(); (err != nil) != (m.wantFailure != "") || !strings.Contains(fmt.Sprint(err), m.wantFailure) || t.Failed() {
			t.Errorf("the worker ended with %v, and said:\n%s", err, m.log.String())
		}
	})
	return m
}

func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !done(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

func call(t *testing.T, queue *mockqueue.Server, session, tool, input string) mockqueue.Result {
	t.Helper()
	return answer(t, queue, session, queue.Ask(session, tool, input))
}

func answer(t *testing.T, queue *mockqueue.Server, session, id string) mockqueue.Result {
	t.Helper()
	eventually(t, "the result of "+id, func() bool { return len(queue.Results(session, id)) > 0 })
	return queue.Results(session, id)[0]
}

func awaitHandBack(t *testing.T, queue *mockqueue.Server, item string) {
	t.Helper()
	eventually(t, item+" to be handed back", func() bool { return queue.Item(item).State == "stopped" })
}
