package e2e

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"golang.org/x/sys/unix"
)

// placeholderMark is in whatever a guest holds in place of a secret.
const placeholderMark = "bromure-placeholder-"

// WantKeptFromGuests searches all the memory of the running VMs, and every
// argument list, from outside. A guest is sure to hold marker, so finding it
// shows that the search works. Only Linux gives the means.
func (w *world) WantKeptFromGuests(marker string, secrets ...string) {
	w.T.Helper()
	if runtime.GOOS != "linux" {
		return
	}
	searched := false
	for _, p := range w.Processes() {
		wantNotIn(w.T, strings.Join(p.Args, " "), secrets...)
		if !strings.Contains(p.Args[0], "qemu-system") {
			continue
		}
		wantNotIn(w.T, procFile(p.PID, "environ"), secrets...)
		links, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", p.PID))
		for _, link := range links {
			if target, _ := os.Readlink(link); !strings.Contains(target, "guest-memory") {
				continue
			}
			found, err := search(link, append([]string{marker}, secrets...))
			must(w.T, err)
			searched = searched || found[marker]
			w.reportFound("the guest's memory", found, secrets)
			break
		}
	}
	if !searched {
		w.T.Errorf("found no guest's memory that holds %q", marker)
	}
}

// WantNotStored searches the state folder, the guests' disks included.
func (w *world) WantNotStored(secrets ...string) {
	w.T.Helper()
	w.Settle()
	must(w.T, filepath.WalkDir(w.StateDir(), func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		found, err := search(path, secrets)
		w.reportFound(path, found, secrets)
		return err
	}))
}

func (w *world) reportFound(place string, found map[string]bool, secrets []string) {
	w.T.Helper()
	for _, secret := range secrets {
		if found[secret] {
			w.T.Errorf("%s holds %q", place, secret)
		}
	}
}

// search tells which of the texts a file holds. It skips the file's holes.
func search(path string, texts []string) (map[string]bool, error) {
	const step, overlap = 1 << 20, 1 << 10
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	found, buffer := map[string]bool{}, make([]byte, step+overlap)
	for offset := int64(0); ; offset += step {
		if offset, err = unix.Seek(int(file.Fd()), offset, unix.SEEK_DATA); errors.Is(err, unix.ENXIO) {
			return found, nil
		} else if err != nil {
			return nil, err
		}
		n, err := file.ReadAt(buffer, offset)
		if err != nil && !errors.Is(err, io.EOF) {
			return nil, err
		}
		for _, text := range texts {
			found[text] = found[text] || bytes.Contains(buffer[:n], []byte(text))
		}
	}
}
