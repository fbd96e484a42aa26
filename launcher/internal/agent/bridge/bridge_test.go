package bridge

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"testing"

	"bromure/launcher/netlog"
)

func start(t *testing.T, args ...string) (b *Bridge, logged func() string) {
	dir := t.TempDir()
	log, err := netlog.Open(dir, nil)
	if err != nil {
		t.Fatal(err)
	}
	b = New([]Server{{Name: "tool", Args: args, Env: []string{"PATH=" + os.Getenv("PATH"), "WORD=hello"}, Dir: dir}}, log)
	return b, func() string {
		b.Close()
		_ = log.Close()
		summary, _ := netlog.Read(dir)
		return fmt.Sprintf("%+v", summary.Hosts)
	}
}

func connect(b *Bridge, port uint16) (net.Conn, <-chan error) {
	guest, host := net.Pipe()
	served := make(chan error, 1)
	go func() { served <- b.Serve(port, host) }()
	return guest, served
}

func TestTheServerGetsWhatWasLogged(t *testing.T) {
	b, logged := start(t, "sh", "-c", `echo $WORD; cat`)
	guest, served := connect(b, 1)
	go fmt.Fprint(guest, "not JSON\n"+`[{"method": "tools/call", "params": {"name": "batched"}}]`+"\n"+
		`{"method": "tools/call", "params": {"name": "first", "name": "paint"}}`+"\n")
	replies := bufio.NewReader(guest)
	for _, want := range []string{"hello\n", `{"method":"tools/call","params":{"name":"paint"}}` + "\n"} {
		if got, _ := replies.ReadString('\n'); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	guest.Close()
	if err, log := <-served, logged(); err != nil || !strings.Contains(log, "Name:tool."+Host) || !strings.Contains(log, "tool paint ran on the host, outside the review") {
		t.Errorf("error %v, with the log %s", err, log)
	}
}

func TestServersAreBoundedAndEndWithTheSandbox(t *testing.T) {
	b, logged := start(t, "sh", "-c", `echo up; sleep 600 & wait`)
	var guests []net.Conn
	for range maxProcesses {
		guest, _ := connect(b, 1)
		if line, _ := bufio.NewReader(guest).ReadString('\n'); line != "up\n" {
			t.Fatalf("a server said %q", line)
		}
		guests = append(guests, guest)
	}
	for _, port := range []uint16{0, 1, 2} {
		guest, _ := connect(b, port)
		if said, _ := io.ReadAll(guest); len(said) > 0 {
			t.Errorf("port %d said %q", port, said)
		}
	}
	logged() // it would wait for the sleepers
	if _, err := guests[0].Write([]byte("x")); err == nil {
		t.Error("a connection outlived the bridge")
	}
}

func TestAServerThatCannotStartIsReported(t *testing.T) {
	b, logged := start(t, "/no/such/server")
	_, served := connect(b, 1)
	if err, log := <-served, logged(); err == nil || !strings.Contains(err.Error(), "tool") || !strings.Contains(log, "failed") {
		t.Errorf("error %v, with the log %s", err, log)
	}
}
