package share

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"log"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/hanwen/go-fuse/v2/fuse"
	"github.com/landlock-lsm/go-landlock/landlock/syscall"
)

// Serve takes its process over, so the tests run it in a copy of themselves.
func TestMain(m *testing.M) {
	if len(os.Args) < 4 || os.Args[1] != "serve" {
		os.Exit(m.Run())
	}
	err := Serve(os.Args[2], Options{Root: os.Args[3], UID: 1000, GID: 1000}, func() {
		for _, file := range os.Args[4:] {
			_, readErr := os.ReadFile(file)
			writeErr := os.WriteFile(file, nil, 0o644)
			fmt.Printf("read=%t write=%t ", readErr == nil, writeErr == nil)
		}
		fmt.Println("ready")
	})
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(3)
	}
	os.Exit(0)
}

type server struct {
	*exec.Cmd
	stderr    bytes.Buffer
	firstLine string
}

func startServer(t *testing.T, args ...string) *server {
	t.Helper()
	self, err := os.Executable()
	must(t, err)
	s := &server{Cmd: exec.CommandContext(t.Context(), self, append([]string{"serve"}, args...)...)}
	s.Env = []string{"GORACE=atexit_sleep_ms=0"}
	s.Stderr = &s.stderr
	stdout, err := s.StdoutPipe()
	must(t, err)
	must(t, s.Start())
	watchdog := time.AfterFunc(time.Minute, func() { _ = s.Process.Kill() })
	t.Cleanup(func() {
		watchdog.Stop()
		_ = s.Wait()
	})
	s.firstLine, _ = bufio.NewReader(stdout).ReadString('\n')
	return s
}

func dial(t *testing.T, socket string) *net.UnixConn {
	t.Helper()
	t.Chdir(filepath.Dir(socket))
	conn, err := net.DialUnix("unix", nil, &net.UnixAddr{Name: filepath.Base(socket)})
	must(t, err)
	t.Cleanup(func() { conn.Close() })
	return conn
}

// getFeatures is the first message that QEMU sends.
const getFeatures = "\x01\x00\x00\x00\x01\x00\x00\x00\x00\x00\x00\x00"

func TestServeAnswersOnALongPathAndReturnsOnDisconnection(t *testing.T) {
	dir := filepath.Join(t.TempDir(), strings.Repeat("long, path: ", 20))
	must(t, os.Mkdir(dir, 0o700))
	socket := filepath.Join(dir, "share.sock")
	for range 2 { // the second server finds the first one's socket
		s := startServer(t, socket, t.TempDir())
		conn := dial(t, socket)
		_, err := conn.Write([]byte(getFeatures))
		must(t, err)
		_, err = io.ReadFull(conn, make([]byte, 20))
		must(t, err)
		conn.Close()
		if err := s.Wait(); err != nil || s.stderr.Len() > 0 || s.firstLine != "ready\n" {
			t.Fatalf("server printed %q and %q, and ended with %v", s.firstLine, &s.stderr, err)
		}
	}
}

func TestServeExplainsWhyItCannotStart(t *testing.T) {
	dir := makeTree(t, map[string]string{"taken": "precious"})
	for _, c := range []struct{ socket, root, want string }{
		{"s", "missing", "cannot share"},
		{"missing/s", ".", "cannot make the share's socket"},
		{"taken", ".", "cannot make the share's socket"},
	} {
		s := startServer(t, filepath.Join(dir, c.socket), filepath.Join(dir, c.root))
		_ = s.Wait()
		if got := s.stderr.String(); s.ProcessState.ExitCode() != 3 || !strings.HasPrefix(got, c.want) || strings.Count(got, "\n") != 1 || s.firstLine != "" {
			t.Errorf("%+v: %v, printed %q and %q", c, s.ProcessState, s.firstLine, got)
		}
	}
}

func TestServeIsConfinedToReadingItsRoot(t *testing.T) {
	if _, err := syscall.LandlockGetABIVersion(); err != nil {
		t.Skip("this kernel has no Landlock")
	}
	dir := makeTree(t, map[string]string{"root/inside": "a", "outside": "b"})
	s := startServer(t, filepath.Join(dir, "s"), filepath.Join(dir, "root"), filepath.Join(dir, "root/inside"), filepath.Join(dir, "outside"))
	if want := "read=true write=false read=false write=false ready\n"; s.firstLine != want {
		t.Errorf("got %q, want %q", s.firstLine, want)
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// makeTree makes files; content that starts with "-> " makes a symbolic link.
func makeTree(t testing.TB, files map[string]string) string {
	t.Helper()
	root := t.TempDir()
	for name, content := range files {
		file := filepath.Join(root, name)
		must(t, os.MkdirAll(filepath.Dir(file), 0o755))
		if target, ok := strings.CutPrefix(content, "-> "); ok {
			must(t, os.Symlink(target, file))
		} else {
			must(t, os.WriteFile(file, []byte(content), 0o644))
		}
	}
	return root
}

// FuzzRequests gives the device what a hostile kernel might.
func FuzzRequests(f *testing.F) {
	dir := makeTree(f, map[string]string{"root/a": "inside", "root/up": "-> ..", "secret": "must not leak"})
	c := newClient(f, Options{Root: filepath.Join(dir, "root")})
	log.SetOutput(io.Discard)
	device := newDevice(c.fileSystem)
	const lookup, read, readDirPlus = 1, 15, 44
	for _, node := range []uint64{1, c.find("a").NodeId, c.find("up").NodeId} {
		f.Add(uint32(lookup), node, []byte("../secret\x00"))
		f.Add(uint32(lookup), node, []byte{})
		for _, opcode := range []uint32{read, readDirPlus} {
			f.Add(opcode, node, []byte(strings.Repeat("\x00", 17)+"\x01"+strings.Repeat("\x00", 22)))
		}
	}
	f.Fuzz(func(t *testing.T, opcode uint32, node uint64, body []byte) {
		header, _ := binary.Append(nil, binary.NativeEndian, fuse.InHeader{Length: uint32(40 + len(body)), Opcode: opcode, NodeId: node})
		reply := make([]byte, 4096)
		written, _ := device.Handle(append(header, body...), [][]byte{reply[:16], reply[16:]})
		if written > len(reply) || bytes.Contains(reply, []byte("must not leak")) {
			t.Errorf("wrote %d bytes: %q", written, reply)
		}
		for _, n := range c.nodes.nodes {
			if n.path != rootPath && n.path != "a" && n.path != "up" {
				t.Errorf("the guest reached %q", n.path)
			}
		}
	})
}
