package egress

import (
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"runtime"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"bromure/launcher/netlog"
)

func TestFiveHundredConnectionsAtOnce(t *testing.T) {
	const connections = 500
	for name, c := range map[string]Config{
		"http, tunnelled": {Allow: rules("example.com")}, "http, read": withAPI("http://example.com"),
		"https, tunnelled": {Allow: rules("example.com")}, "https, read": withAPI("https://example.com"),
	} {
		scheme, _, _ := strings.Cut(name, ",")
		w := newWorld(t)
		var arrived, done sync.WaitGroup
		arrived.Add(connections)
		w.serve(scheme+"://example.com", func(rw http.ResponseWriter, r *http.Request) {
			arrived.Done()
			arrived.Wait()
			_, _ = io.WriteString(rw, r.URL.Path)
		})
		s := w.sandbox(c)
		client := s.client(false)
		for i := range connections {
			done.Go(func() {
				path := "/" + strconv.Itoa(i) + "/"
				do(t, client, request("GET", scheme+"://example.com"+path, "", bearer)).want(t, http.StatusOK, path)
			})
		}
		done.Wait()
		if got := s.log.Summary().Hosts; len(got) != 1 || got[0].Count != connections {
			t.Errorf("%s: logged %+v", name, got)
		}
	}
}

func TestConnectionsPastTheLimitAreDroppedAndTheRestWork(t *testing.T) {
	w := newWorld(t)
	w.place("example.com:7", listen(t, func(conn *net.TCPConn) { _, _ = io.WriteString(conn, "hi") }))
	s := w.sandbox(Config{Allow: rules("example.com")})
	s.connections.TryAcquire(maxConnections - 1)
	first := s.open("example.com", 7)
	if got := string(must(io.ReadAll(first))) + string(must(io.ReadAll(s.open("example.com", 7)))); got != "hi" {
		t.Errorf("the two connections got %q", got)
	}
	if row := s.log.Summary().Hosts[0]; row.Verdict != netlog.Failed || !strings.Contains(row.Reason, "connections at once") {
		t.Errorf("logged %+v", row)
	}
	first.Close()
	if err := s.connections.Acquire(t.Context(), 1); err != nil {
		t.Error(err)
	}
}

func TestHeldBodiesAreGivenBack(t *testing.T) {
	w := newWorld(t)
	w.witness(readHost)
	s := w.sandbox(Config{AllowRead: rules("read.example.com")})
	for _, body := range []string{"0009done\n", "not git", strings.Repeat("0", maxReadBody+1)} {
		req := request("POST", readHost+"/r/git-upload-pack", body, fetchType)
		req.ContentLength = -1
		do(t, s.client(false), req)
	}
	s.Close()
	if !s.heldBytes.TryAcquire(maxHeldBytes) {
		t.Error("some room is still taken")
	}
}

// serveNoise answers /N with N bytes that do not compress.
func serveNoise(rw http.ResponseWriter, r *http.Request) {
	block := make([]byte, 256<<10)
	_, _ = rand.NewChaCha8([32]byte{}).Read(block)
	size := must(strconv.Atoi(r.URL.Path[1:]))
	rw.Header().Set("Content-Length", r.URL.Path[1:])
	for ; size > 0; size -= len(block) {
		_, _ = rw.Write(block[:min(size, len(block))])
	}
}

func liveHeap() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestAGigabyteStreamsInConstantMemory(t *testing.T) {
	const steps = 8
	size := 1 << 30
	// The race detector checks every byte that is copied, and takes several times as long.
	if info, ok := debug.ReadBuildInfo(); ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		size /= 8
	}
	w := newWorld(t)
	w.serve("http://example.com", serveNoise)
	// Reading and masking is the path that has most to hold.
	res := must(w.sandbox(withAPI("http://example.com")).client(false).Get("http://example.com/" + strconv.Itoa(size)))
	defer res.Body.Close()
	before := liveHeap()
	for range steps {
		must(io.CopyBuffer(struct{ io.Writer }{io.Discard}, io.LimitReader(res.Body, int64(size/steps)), make([]byte, 256<<10)))
		if grown := liveHeap() - before; grown > 8<<20 {
			t.Fatalf("the heap has grown by %d bytes", grown)
		}
	}
	if n, err := res.Body.Read(make([]byte, 1)); n != 0 || err != io.EOF {
		t.Errorf("after the last byte: %d, %v", n, err)
	}
}

// BenchmarkDownload compares each treatment with a bare copy into the same multiplexer.
func BenchmarkDownload(b *testing.B) {
	const size = 64 << 20
	download := func(b *testing.B, client *http.Client) {
		b.SetBytes(size)
		buffer := make([]byte, bufferSize)
		for b.Loop() {
			res := must(client.Get(secretHost + "/" + strconv.Itoa(size)))
			must(io.CopyBuffer(struct{ io.Writer }{io.Discard}, res.Body, buffer))
			res.Body.Close()
		}
	}
	b.Run("raw", func(b *testing.B) {
		w := newWorld(b)
		w.serve(secretHost, serveNoise)
		s := w.sandbox(Config{})
		s.handle = func(conn net.Conn, _ string, _ uint16) {
			for _, mock := range w.mocks {
				join(conn, must(net.Dial("tcp", mock)))
			}
		}
		download(b, s.client(false))
	})
	for name, c := range map[string]Config{
		"tunnelled": {Allow: rules("*.example.com")}, "read": {AllowRead: rules("*.example.com")}, "masked": withSecret("*.example.com"),
	} {
		b.Run(name, func(b *testing.B) {
			w := newWorld(b)
			w.serve(secretHost, serveNoise)
			download(b, w.sandbox(c).client(false))
		})
	}
}

func BenchmarkNew(b *testing.B) {
	log := must(netlog.Open(b.TempDir(), nil))
	for b.Loop() {
		must(New(withAPI(modelAPI), log)).Close()
	}
}
