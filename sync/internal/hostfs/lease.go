package hostfs

import (
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// ErrOpenForWriting reports a file whose replacement would lose another program's later writes.
var ErrOpenForWriting = errors.New("another program has it open for writing; close it there, and try again")

// A Lease is on a file that no other program had open for writing. On Linux, one
// that opens it for writing now waits until the lease is closed.
type Lease struct {
	tree *Tree
	file *os.File
	info fs.FileInfo
	held bool // by the kernel
}

// Lease fails with ErrOpenForWriting if the file at path has a writer.
func (t *Tree) Lease(path string) (*Lease, error) {
	file, info, err := t.OpenFile(path)
	if err != nil {
		return nil, err
	}
	lease := &Lease{tree: t, file: file, info: info}
	// A program that is saving the file is soon done.
	const tries, pause = 3, 5 * time.Millisecond
	for try := 1; ; try++ {
		lease.held, err = readLease(file)
		if err == nil || try == tries {
			break
		}
		time.Sleep(pause)
	}
	if err == nil && !lease.held && t.writers()[identify(info)] {
		err = ErrOpenForWriting
	}
	if err != nil {
		file.Close()
		return nil, err
	}
	return lease, nil
}

// Covers reports whether path is the leased file, and nobody has written to it or is about to.
func (l *Lease) Covers(path string) bool {
	now, err := l.tree.lstat(path)
	if err != nil || !unchanged(l.info, now) {
		return false
	}
	return !l.held || leaseStands(l.file)
}

// Close ends the lease.
func (l *Lease) Close() { l.file.Close() }

func unchanged(before, now fs.FileInfo) bool {
	return os.SameFile(before, now) && before.Size() == now.Size() && before.ModTime().Equal(now.ModTime())
}

type identity struct{ device, inode uint64 }

func identify(info fs.FileInfo) identity {
	stat := info.Sys().(*syscall.Stat_t)
	return identity{uint64(stat.Dev), stat.Ino} //nolint:unconvert // its type differs on a Mac
}

// writers lists the files that are open for writing, where the kernel gives no
// lease. Asking takes long, so the answer holds until ForgetWriters.
func (t *Tree) writers() map[identity]bool {
	if t.openForWriting == nil {
		t.openForWriting = askLsof()
	}
	return t.openForWriting
}

// ForgetWriters makes the next Lease look at all programs afresh.
func (t *Tree) ForgetWriters() { t.openForWriting = nil }

func askLsof() map[identity]bool {
	// lsof also fails for each process that it may not inspect, so its output decides.
	listing, _ := exec.Command(lsof, "-n", "-P", "-w", "-F", "faDi").Output()
	found := map[identity]bool{}
	var writing bool
	var device uint64
	for line := range strings.Lines(string(listing)) {
		switch value := strings.TrimSpace(line[1:]); line[0] {
		case 'f':
			writing = false
		case 'a':
			writing = value == "w" || value == "u"
		case 'D':
			device, _ = strconv.ParseUint(value, 0, 64) // a malformed number matches no file
		case 'i':
			if inode, err := strconv.ParseUint(value, 10, 64); err == nil && writing {
				found[identity{device, inode}] = true
			}
		}
	}
	return found
}
