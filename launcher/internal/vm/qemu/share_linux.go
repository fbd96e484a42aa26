package qemu

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"bromure/guest/wire"
	"bromure/launcher/bounded"
	"bromure/launcher/internal/vm/child"
	"bromure/launcher/internal/vm/share"
)

// ShareRole is the argument that makes bromure the server of a share.
const ShareRole = "__share"

// shareSocket is in the VM's folder, where both QEMU and the server start.
const shareSocket = "share.sock"

// ServeShare is the whole life of the share's process.
func ServeShare() error {
	options, err := wire.ReadMessage[share.Options](os.Stdin, wire.MaxReply)
	if err != nil {
		return err
	}
	path, err := filepath.Abs(shareSocket)
	if err != nil {
		return err
	}
	return share.Serve(path, options, func() { _, _ = os.Stdout.WriteString("\n") }) // a parent that has gone ends this process
}

// startShare waits for the folder, then for its server to listen.
func (m *machine) startShare(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(m.Context, cancel)()
	folder, err := m.spec.Share(ctx)
	if err != nil {
		return err
	}
	var options bytes.Buffer
	if err := wire.WriteMessage(&options, share.Options{
		Root: folder.Dir, UID: folder.UID, GID: folder.GID,
		OwnedByCaller: folder.Imitation.Apple, IgnoreCase: folder.Imitation.Apple, NoFileFlags: folder.Imitation.NoCopyUp,
	}); err != nil {
		return err
	}
	cmd, err := child.Self(ShareRole)
	if err != nil {
		return err
	}
	ready, announce, err := os.Pipe()
	if err != nil {
		return err
	}
	defer ready.Close()
	var complaints bounded.Tail
	socket := filepath.Join(m.spec.Dir, shareSocket)
	_ = os.Remove(socket) // there is seldom a stale one
	cmd.Dir, cmd.Stdin, cmd.Stdout, cmd.Stderr = m.spec.Dir, &options, announce, &complaints
	server, err := child.StartTied(cmd)
	announce.Close()
	if err != nil {
		return fmt.Errorf("start the project's share: %w", err)
	}
	m.AtEnd(func() {
		server.Kill()
		_ = os.Remove(socket) // the next start removes it too
	})
	failure := func() error {
		<-server.Done()
		return ended("the project's share", server.Outcome(), complaints.Line("panic:", "bromure:"))
	}
	if _, err := ready.Read(make([]byte, 1)); err != nil {
		return failure()
	}
	// Without its server, the guest's next read would hang for ever.
	go func() {
		err := failure()
		time.Sleep(100 * time.Millisecond) // if QEMU went first, its reason is the better one
		m.End(err)
	}()
	return nil
}
