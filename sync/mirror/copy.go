package mirror

import (
	"bytes"
	"cmp"
	"errors"
	"slices"
	"strings"
	"time"

	"bromure/detect/secret"

	"golang.org/x/sys/unix"
)

// maxCopies bounds the tries at a file that is being written.
const maxCopies = 4

var errVanished = errors.New("the file has vanished")

// create makes the entry n in the folder target.
func (b *builder) create(source *lazyFolder, target int, n *node) error {
	if err := b.ctx.Err(); err != nil {
		return err
	}
	switch n.kind {
	case kindSymlink:
		if err := unix.Symlinkat(n.text, target, n.name); err != nil {
			return err
		}
		return setModTime(target, n.name, n.mtime)
	case kindText:
		return b.writeFile(target, n, []byte(n.text), n.mtime)
	case kindObject:
		if linkFrom(source, target, n) {
			return nil
		}
	case kindRedacted:
		content, err := b.readWhole(source, n)
		if err != nil {
			return err
		}
		return b.writeFile(target, n, redact(n.name, content), n.mtime)
	}
	n.text = ""
	copied := false
	return b.readSteady(source, n, func(fd int) error {
		if copied {
			if err := unix.Unlinkat(target, n.name, 0); err != nil {
				return err
			}
		}
		copied = true
		return b.copyFile(fd, source.path, target, n)
	}, func() error { return unix.Unlinkat(target, n.name, 0) })
}

// readSteady runs read on the source of n until the file's stamp is the same
// before and after, and leaves that stamp in n. It calls undo if the file
// proves not to be a regular one.
func (b *builder) readSteady(source *lazyFolder, n *node, read func(fd int) error, undo func() error) error {
	dir, err := source.open()
	fd := -1
	if err == nil {
		fd, err = openAt(dir, n.name, n.openFlags(), 0)
	}
	if isGone(err) {
		return errVanished
	} else if err != nil {
		return b.scan.unreadable(source.path+"/"+n.name, err)
	}
	defer unix.Close(fd)
	for try := 1; ; try++ {
		readErr := read(fd)
		now := time.Now().UnixNano()
		var st unix.Stat_t
		if err := unix.Fstat(fd, &st); err != nil {
			return b.scan.unreadable(source.path+"/"+n.name, err)
		}
		if fileType(&st) != unix.S_IFREG {
			if err := undo(); err != nil && !isGone(err) {
				return err
			}
			return errVanished
		}
		after := stampOf(&st)
		if readErr != nil || after == n.stamp {
			return readErr
		}
		if try == maxCopies {
			n.racy = true
			b.report.Lock()
			defer b.report.Unlock()
			b.unstable = append(b.unstable, b.scan.shown(source.path+"/"+n.name))
			return nil
		}
		n.stamp, n.racy = after, after.racyAt(now)
	}
}

// readWhole returns the source of n, and records its hash.
func (b *builder) readWhole(source *lazyFolder, n *node) (content []byte, err error) {
	err = b.readSteady(source, n, func(fd int) error {
		content = make([]byte, n.size)
		length, err := readFull(fd, content, 0)
		if content = content[:length]; err != nil {
			return b.scan.unreadable(source.path+"/"+n.name, err)
		}
		return nil
	}, func() error { return nil })
	n.text = sourceSum(content)
	return content, err
}

// copyMode is the mode of n's copy. The copy is ours, so it is our permission
// to read that counts.
func (n *node) copyMode() uint32 { return n.mode | 0o400 }

// newFile creates n in target and lets fill write it.
func (b *builder) newFile(target int, n *node, mtime int64, fill func(fd int) error) error {
	fd, err := openAt(target, n.name, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL, n.copyMode())
	if err != nil {
		return err
	}
	if err = fill(fd); err == nil && n.copyMode()&b.umask != 0 {
		err = unix.Fchmod(fd, n.copyMode())
	}
	if err = cmp.Or(err, unix.Close(fd)); err != nil {
		return err
	}
	return setModTime(target, n.name, mtime)
}

func (b *builder) writeFile(target int, n *node, content []byte, mtime int64) error {
	return b.newFile(target, n, mtime, func(fd int) error { return writeFull(fd, content, 0) })
}

func (b *builder) copyFile(source int, sourceDir string, target int, n *node) error {
	if n.size > 0 && !b.noClones.Load() {
		fd, err := cloneFile(source, target, n.name)
		if err == nil {
			return errors.Join(unix.Fchmod(fd, n.copyMode()), unix.Close(fd), setModTime(target, n.name, n.mtime))
		}
		b.noClones.Store(true)
	}
	return b.newFile(target, n, n.mtime, func(fd int) error {
		buf := buffers.Get().(*buffer)
		defer buffers.Put(buf)
		for offset := int64(0); offset < n.size; offset += int64(len(buf)) {
			length, err := readFull(source, buf[:min(int64(len(buf)), n.size-offset)], offset)
			if err != nil {
				return b.scan.unreadable(sourceDir+"/"+n.name, err)
			}
			// Zeros become holes, so that a sparse file stays small. The end is always written.
			if offset+int64(len(buf)) >= n.size || !allZero(buf[:length]) {
				err = writeFull(fd, buf[:length], offset)
			}
			if err == nil {
				err = b.ctx.Err()
			}
			if err != nil || length < len(buf) {
				return err
			}
		}
		return nil
	})
}

func allZero(data []byte) bool {
	return len(data) > 0 && data[0] == 0 && bytes.Equal(data[1:], data[:len(data)-1])
}

// redact removes the credentials from one of a version-control system's own files.
func redact(name string, content []byte) []byte {
	if bytes.IndexByte(content, 0) >= 0 {
		return secret.Redact(content)
	}
	var out []byte
	for line := range strings.Lines(string(content)) {
		key, value, _ := strings.Cut(line, "=")
		if !isSettingsFile(name) || !secret.Setting(strings.TrimSpace(key), strings.TrimSpace(value)) {
			out = append(out, secret.WithoutLogins(line)...)
		}
	}
	return secret.Redact(out)
}

// isSettingsFile knows the names of Mercurial's, Sapling's, Bazaar's and Darcs's.
func isSettingsFile(name string) bool {
	return strings.HasPrefix(name, "hgrc") || slices.Contains([]string{"config", "branch.conf", "defaultrepo", "repos", "sources"}, name)
}
