package openaiworker

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"bromure/cmd/internal/sdk"
	"bromure/guest/wire"
	"bromure/launcher"
	"bromure/launcher/bounded"
)

// guestCodexHome is not under /tmp, where codex refuses to make its helper commands.
const guestCodexHome = "/var/tmp/bromure-codex"

type dialer func(ctx context.Context) (net.Conn, error)

// startExecutor runs codex's executor in the VM, and calls ended when that stops.
// One serves every connection, so that a harness can resume its session.
func startExecutor(ctx context.Context, box *sdk.Box, workspace string, ended func(error)) (dialer, error) {
	files := box.Files(false)
	if _, err := files.Do(ctx, wire.Job{Op: wire.OpMakeDir, Path: guestCodexHome}); err != nil && !errors.Is(err, &sdk.FileError{Fault: wire.FaultExists}) {
		return nil, err
	}
	process, err := box.Exec(wire.Exec{
		Args: []string{launcher.ToolPath("codex"), "exec-server", "--listen", "ws://127.0.0.1:0"},
		Env:  []string{"CODEX_HOME=" + guestCodexHome}, Dir: workspace,
	})
	if err != nil {
		return nil, err
	}
	output := sdk.NewPipe(process)
	context.AfterFunc(ctx, func() { output.Close() })
	failure := func() error {
		// A sandbox that is being stopped kills its processes first.
		select {
		case <-box.Done():
			return sdk.ErrStopped
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(5 * time.Second):
			return fmt.Errorf("codex's executor in the VM has ended: %s", lastLine(output.Complaint()))
		}
	}
	line, err := bufio.NewReader(output).ReadSlice('\n')
	if err != nil {
		return nil, failure()
	}
	address, err := netip.ParseAddrPort(strings.TrimPrefix(strings.TrimSpace(string(line)), "ws://"))
	if err != nil {
		return nil, fmt.Errorf("codex's executor printed %.100q in place of its address; set agents.codex.version in the config to another version", line)
	}
	go func() {
		_, _ = io.Copy(io.Discard, output) // only the output's end matters
		ended(failure())
	}()
	return func(ctx context.Context) (net.Conn, error) {
		stream, err := files.Dial(ctx, address.Port())
		if err != nil {
			return nil, err
		}
		return stream, nil
	}, nil
}

// forward runs the host's half until ctx ends. It reconnects by itself.
func (o Options) forward(ctx context.Context, gateURL string) error {
	// With a home of its own it can use no login or setting of the user's.
	home := filepath.Join(o.Source.Launcher.Dirs().Cache, "codex-forward")
	if err := os.MkdirAll(home, 0o700); err != nil {
		return err
	}
	cmd := exec.CommandContext(ctx, o.Codex, "exec-server", "forward", "--exit-on-stdin-close",
		"--remote="+o.Environment.RemoteURL, "--environment-id="+o.Environment.ID, "--connect="+gateURL)
	cmd.Env = slices.DeleteFunc(os.Environ(), func(variable string) bool {
		return strings.HasPrefix(variable, "OPENAI_") || strings.HasPrefix(variable, "CODEX_") && !strings.HasPrefix(variable, "CODEX_CA_")
	})
	direct := strings.Trim("127.0.0.1,"+os.Getenv("no_proxy")+","+os.Getenv("NO_PROXY"), ",")
	cmd.Env = append(cmd.Env, "CODEX_HOME="+home, "CODEX_API_KEY="+o.Key, "NO_PROXY="+direct, "no_proxy="+direct)
	complaint := &bounded.Tail{Limit: 2 << 10}
	cmd.Dir, cmd.Stderr, cmd.WaitDelay = home, complaint, 5*time.Second
	// Its own group keeps Ctrl-C for us, and covers the program behind npm's launcher.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	// The pipe closes if we are killed, and that ends it.
	if _, err := cmd.StdinPipe(); err != nil {
		return err
	}
	err := cmd.Run()
	if said := lastLine(complaint.String()); said != "" || err == nil {
		err = errors.New(strings.ReplaceAll(said, o.Key, "[the key]") + "; check the environment key, the remote URL and the environment id")
	}
	return err
}

func lastLine(text string) string {
	text = strings.TrimSpace(text)
	return strings.TrimSpace(text[strings.LastIndexByte(text, '\n')+1:])
}
