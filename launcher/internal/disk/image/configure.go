package image

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"time"

	"bromure/launcher/bounded"
	"bromure/launcher/internal/disk/erofs"
)

// Bounds on the VM, which runs the packages' scripts and is not trusted.
const (
	maxChanges       = 64 << 20
	maxChangeEntries = 20_000
	maxLog           = 1 << 20
	configureLimit   = 20 * time.Minute
)

// configure has the VM run dpkg, and lays what changed over the root.
func (b *build) configure(ctx context.Context, unpacked Image) error {
	total := int64(0)
	for _, p := range b.unpacked {
		if hostSetup(p.name) == nil {
			total++
		}
	}
	step := b.progress.step("configuring the guest's packages", total)
	changes := &bounded.Buffer{Limit: maxChanges}
	log := &configureLog{onSetUp: func() { step.add(1) }}

	limited, cancel := context.WithTimeout(ctx, configureLimit)
	defer cancel()
	err := b.Configure(limited, unpacked, configureScript, changes, log)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if err != nil && len(log.text) == 0 {
		return err // the VM never ran the script, and the error says why
	}
	if changes.Overflowed {
		err = errTooMuch
	}
	if err == nil {
		err = applyChanges(b.root, bytes.NewReader(changes.Data))
	}
	if err == nil {
		err = checkInstalled(b.root.Files(), b.unpacked)
	}
	if err == nil {
		step.finish()
		return nil
	}
	logFile := b.store.logFile()
	if err := os.WriteFile(logFile, log.text, 0o644); err != nil {
		return err
	}
	return fmt.Errorf("cannot configure the guest's packages (%w); see %s, and run again", err, logFile)
}

var errTooMuch = errors.New("the VM sent too much")

// configureLog keeps the start of the script's output, without control
// characters, and counts dpkg's "Setting up" lines.
type configureLog struct {
	text      []byte
	lineStart int
	onSetUp   func()
}

func (l *configureLog) Write(p []byte) (int, error) {
	for _, c := range p[:min(len(p), maxLog-len(l.text))] {
		if c != '\n' && c != '\t' && (c < ' ' || c > '~') {
			c = '?'
		}
		if l.text = append(l.text, c); c == '\n' {
			if bytes.HasPrefix(l.text[l.lineStart:], []byte("Setting up ")) {
				l.onSetUp()
			}
			l.lineStart = len(l.text)
		}
	}
	return len(p), nil
}

// applyChanges reads a tar of an overlay's upper folder, which must end with the
// entry /configured.
func applyChanges(root *erofs.Builder, stream io.Reader) error {
	const xattr = "SCHILY.xattr.trusted.overlay."
	archive := tar.NewReader(stream)
	room := int64(maxChanges) // a sparse entry is larger than its bytes in the stream
	for range maxChangeEntries {
		header, err := archive.Next()
		if err != nil {
			return fmt.Errorf("the VM's answer is cut short or malformed: %w", err)
		}
		if header.Size > room {
			return errTooMuch
		}
		room -= header.Size
		name := path.Clean("/" + header.Name)
		_, redirect := header.PAXRecords[xattr+"redirect"]
		_, metacopy := header.PAXRecords[xattr+"metacopy"]
		switch {
		case name == "/configured":
			return nil
		case redirect || metacopy:
			return fmt.Errorf("the overlay holds only part of %.200q", name)
		case header.Typeflag == tar.TypeChar && header.Devmajor == 0 && header.Devminor == 0:
			root.Remove(name)
			continue
		case header.PAXRecords[xattr+"opaque"] == "y":
			root.Remove(name)
		}
		if err := root.Add(header, archive); err != nil {
			return err
		}
	}
	return errTooMuch
}
