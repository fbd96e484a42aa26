// Package bridge runs an MCP server on the host for an agent in the guest.
//
// The guest's end is a shell command that joins its standard streams to a TCP
// connection to [Host]. The supervisor takes that connection, and the port
// picks one of the servers that the user named: the guest chooses no command.
package bridge

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"bromure/launcher/netlog"
)

// Host is the name that the guest connects to.
const Host = "mcp.bromure.internal"

const (
	// maxProcesses bounds how many servers a guest can keep running on the host.
	maxProcesses = 16
	maxMessage   = 16 << 20
	// grace is how long a server has to end once its input has.
	grace = 2 * time.Second
)

// A Server is a stdio server from the user's own settings. It may hold secrets.
type Server struct {
	Name string
	// Env is whole: a supervisor has few variables of its own.
	Args, Env []string
	Dir       string
}

// GuestCommand returns the command that stands for the server at this position.
func GuestCommand(position int) []string {
	return []string{"bash", "-c", fmt.Sprintf("exec 3<>/dev/tcp/%s/%d || exit; cat <&3 & cat <&0 >&3 & wait -n; kill $(jobs -p)", Host, position+1)}
}

// A Bridge serves one sandbox.
type Bridge struct {
	servers []Server
	log     *netlog.Writer
	life    context.Context
	end     context.CancelFunc

	mu      sync.Mutex
	running int
	served  sync.WaitGroup
}

// New starts no server: each connection does.
func New(servers []Server, log *netlog.Writer) *Bridge {
	b := &Bridge{servers: servers, log: log}
	b.life, b.end = context.WithCancel(context.Background())
	return b
}

// Close ends every server, and waits for them.
func (b *Bridge) Close() {
	b.mu.Lock()
	b.end()
	b.mu.Unlock()
	b.served.Wait()
}

func (b *Bridge) enter() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.running == maxProcesses || b.life.Err() != nil {
		return false
	}
	b.running++
	b.served.Add(1)
	return true
}

func (b *Bridge) leave() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.running--
	b.served.Done()
}

// Serve runs a server until it or the connection ends, and closes the connection.
func (b *Bridge) Serve(port uint16, conn io.ReadWriteCloser) error {
	defer conn.Close()
	if port == 0 || int(port) > len(b.servers) || !b.enter() {
		return nil
	}
	defer b.leave()
	server := b.servers[port-1]
	note := func(entry netlog.Host) {
		entry.Name, entry.Port, entry.First, entry.Last = server.Name+"."+Host, port, time.Now(), time.Now()
		b.log.Add(entry)
	}
	if err := b.run(server, conn, note); err != nil {
		note(netlog.Host{Verdict: netlog.Failed, Reason: "the server did not run on the host", Count: 1})
		return fmt.Errorf("the bridged MCP server %s failed on the host: %w", server.Name, err)
	}
	return nil
}

func (b *Bridge) run(server Server, conn io.ReadWriteCloser, note func(netlog.Host)) error {
	if len(server.Args) == 0 {
		return errors.New("it has no command")
	}
	ctx, cancel := context.WithCancel(b.life)
	defer cancel()
	defer context.AfterFunc(b.life, func() { conn.Close() })()
	cmd := exec.CommandContext(ctx, server.Args[0], server.Args[1:]...)
	cmd.Dir, cmd.Env = server.Dir, server.Env
	// A launcher such as npx leaves the real server to a child.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGTERM) }
	output := &counter{to: conn}
	cmd.Stdout, cmd.WaitDelay = output, grace
	input, err := cmd.StdinPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return err
	}
	const reason = "ran on the host, outside the review"
	note(netlog.Host{Verdict: netlog.Allowed, Reason: reason, Count: 1})
	forwarded := make(chan struct{})
	go func() {
		defer close(forwarded)
		forward(input, conn, func(tool string, size int) {
			entry := netlog.Host{Verdict: netlog.Allowed, Reason: reason, Sent: int64(size)}
			if tool != "" {
				entry.Reason, entry.Count = "tool "+tool+" "+reason, 1
			}
			note(entry)
		})
		input.Close()
		time.AfterFunc(grace, cancel)
	}()
	err = cmd.Wait()
	stopped := ctx.Err() != nil
	_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) // the group may be empty by now
	conn.Close()
	<-forwarded
	note(netlog.Host{Verdict: netlog.Allowed, Reason: reason, Received: output.bytes.Load()})
	if stopped || output.bytes.Load() > 0 {
		return nil
	}
	return err
}

// forward passes on JSON-RPC messages, one a line. Each is logged before it is
// sent, and is sent as it was understood, so the server cannot read another call in it.
func forward(server io.Writer, guest io.Reader, seen func(tool string, size int)) {
	lines := bufio.NewScanner(guest)
	lines.Buffer(nil, maxMessage)
	for lines.Scan() {
		var message, params map[string]json.RawMessage
		if json.Unmarshal(lines.Bytes(), &message) != nil {
			continue
		}
		var method, tool string
		if json.Unmarshal(message["method"], &method) == nil && method == "tools/call" {
			if json.Unmarshal(message["params"], &params) != nil || json.Unmarshal(params["name"], &tool) != nil || strings.TrimSpace(tool) == "" {
				continue
			}
			message["params"], _ = json.Marshal(params) // it was just decoded
		}
		line, _ := json.Marshal(message) // likewise
		seen(tool, len(line))
		if _, err := server.Write(append(line, '\n')); err != nil {
			return
		}
	}
}

type counter struct {
	to    io.Writer
	bytes atomic.Int64
}

func (c *counter) Write(p []byte) (int, error) {
	c.bytes.Add(int64(len(p)))
	return c.to.Write(p)
}
