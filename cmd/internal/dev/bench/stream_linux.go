package main

import (
	"bufio"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/creack/pty"
)

const downloadSize = 64 << 20

// zeros is an endless download, which counts what has been taken of it.
type zeros struct{ taken *atomic.Int64 }

func (z zeros) Read(p []byte) (int, error) {
	clear(p)
	z.taken.Add(int64(len(p)))
	return len(p), nil
}

// serveDownload returns a loopback server's name as the guest knows it.
func serveDownload(source zeros) (hostAndPort string, stop func()) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", strconv.Itoa(downloadSize))
		_, _ = io.CopyN(w, source, downloadSize) // the client may have gone
	}))
	return strings.Replace(server.URL, "http://127.0.0.1", "host.bromure.internal", 1), server.Close
}

func (b *bench) download() {
	source := zeros{new(atomic.Int64)}
	server, stop := serveDownload(source)
	defer stop()
	// The guest times each transfer itself, after one that warms the emulator.
	transfer := func(command string, input io.Reader, flags ...string) time.Duration {
		cmd := b.guest(b.tinyProject(), `for round in 0 1 2 3; do from=${EPOCHREALTIME/./}; `+command+`; echo $((${EPOCHREALTIME/./} - from)); done`, flags...)
		cmd.Stdin = input
		var samples []time.Duration
		for _, field := range strings.Fields(output(cmd))[1:] {
			microseconds := must(strconv.Atoi(field))
			samples = append(samples, time.Duration(microseconds)*time.Microsecond)
		}
		return percentile(samples, 50)
	}
	raw := transfer(fmt.Sprintf("dd of=/dev/null bs=64k iflag=fullblock count=%d status=none", downloadSize>>16), io.LimitReader(source, 4*downloadSize))
	speed := func(d time.Duration) string { return fmt.Sprintf("%.0f MB/s", downloadSize/1e6/d.Seconds()) }
	for _, kind := range [][2]string{{"--allow", "Download through the egress proxy ÷ the raw stream, as standard input"}, {"--allow-read", "The same, from a read-only host"}} {
		proxied := transfer("curl -fsS -o /dev/null http://"+server, nil, kind[0], server)
		row(kind[1], fmt.Sprintf("%.2f", float64(raw)/float64(proxied)), speed(proxied)+" ÷ "+speed(raw))
	}
}

func (b *bench) keys() {
	source := zeros{new(atomic.Int64)}
	server, stop := serveDownload(source)
	defer stop()
	echoTimes := func(background string, busy func() bool) []time.Duration {
		cmd := b.guest(b.tinyProject(), "stty raw -echo; "+background+" echo ready; exec dd bs=1 count=1100 status=none", "--allow", server)
		terminal := must(pty.Start(cmd))
		defer terminal.Close()
		screen := bufio.NewReader(terminal)
		for line := ""; !strings.Contains(line, "ready"); {
			line = must(screen.ReadString('\n'))
		}
		for time.Sleep(time.Second); !busy(); {
			time.Sleep(100 * time.Millisecond)
		}
		var samples []time.Duration
		for range 1100 {
			time.Sleep(10 * time.Millisecond)
			samples = append(samples, timed(func() {
				_, _ = terminal.WriteString("k") // a lost key has no echo
				if echo, err := screen.ReadByte(); echo != 'k' {
					log.Fatalf("a key came back as %q (%v)", echo, err)
				}
			}))
		}
		_, _ = io.Copy(io.Discard, screen) // a terminal's end is an error
		check(cmd.Wait())
		return samples[100:]
	}
	idle := echoTimes("", func() bool { return true })
	loaded := echoTimes("while :; do curl -s -o /dev/null http://"+server+"; done &", func() bool { return source.taken.Load() > 32<<20 })
	ratio("Keystroke echo, 99th percentile, during a bulk download ÷ idle", percentile(loaded, 99), percentile(idle, 99))
}
