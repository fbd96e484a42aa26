package selftest

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"bromure/guest/wire"
)

const downloadSize = 64 << 20

func smallProject() map[string]string {
	return map[string]string{
		"src/deep/edited": "one\n", "src/deep/renamed": "two\n", "src/deep/deleted": "three\n", "src/old/moved": "four\n",
	}
}

const edits = `echo more >>src/deep/edited; mv src/deep/renamed src/deep/named; rm src/deep/deleted
mv src/old src/new; mkdir src/deep/made; echo five >src/deep/made/added`

func editedProject() map[string]string {
	return map[string]string{
		"src/deep/edited": "one\nmore\n", "src/deep/named": "two\n", "src/new/moved": "four\n", "src/deep/made/added": "five\n",
	}
}

func (s *session) checkBoot(ctx context.Context) (_ string, err error) {
	if s.project, err = s.writeProject("small", smallProject()); err != nil {
		return "", err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	s.port = listener.Addr().(*net.TCPAddr).Port
	s.files = &http.Server{ReadHeaderTimeout: time.Minute, Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.Copy(w, download()) // a short download fails the check
	})}
	go func() { _ = s.files.Serve(listener) }() // it fails only when closed

	began := time.Now()
	if err := s.start(ctx, "--allow", fmt.Sprint("host.bromure.internal:", s.port)); err != nil {
		return "", err
	}
	took := time.Since(began).Round(10 * time.Millisecond)
	kernel, err := s.ask(ctx, `grep -qw hvc0 /sys/class/tty/console/active || { echo "the log is not on hvc0"; false; }; uname -srm`)
	return fmt.Sprintf("%s answered after %s, with its log on hvc0", kernel, took), err
}

func (s *session) checkEdits(ctx context.Context) (string, error) {
	lower, err := s.ask(ctx, `test "$(id -u)" != 0; foreign=$(find . ! -user "$(id -u)" -printf '%p belongs to %u\n' -quit)
test -z "$foreign" || { echo "$foreign"; false; }
`+edits+`
findmnt --noheadings --output OPTIONS --target . | grep -o 'lowerdir=[^,]*'`)
	if err != nil {
		return "", err
	}
	how := "over the share"
	if !strings.Contains(lower, "/share/") {
		how = "over a copy of the project on the sandbox's disk"
	}
	return "the agent's user edits, renames and deletes nested files, " + how, s.wantProject(smallProject())
}

func (s *session) wantProject(want map[string]string) error {
	got := map[string]string{}
	project := os.DirFS(s.project)
	if err := fs.WalkDir(project, "src", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := fs.ReadFile(project, path)
		got[path] = string(content)
		return err
	}); err != nil || maps.Equal(got, want) {
		return err
	}
	return fmt.Errorf("the host's project holds %q, and should hold %q", got, want)
}

// download is the same bytes each time, which do not compress.
func download() io.Reader { return io.LimitReader(rand.NewChaCha8([32]byte{}), downloadSize) }

func (s *session) checkDownload(ctx context.Context) (string, error) {
	began := time.Now()
	got, err := s.ask(ctx, fmt.Sprintf("curl -fsS -o /var/tmp/download http://host.bromure.internal:%d/", s.port))
	took := time.Since(began)
	if err == nil {
		// Read from the disk, not from memory, where damage would not show.
		got, err = s.ask(ctx, "sync; dd if=/var/tmp/download iflag=direct bs=1M status=none | sha256sum; rm /var/tmp/download")
	}
	if err != nil {
		return "", err
	}
	want := sha256.New()
	_, _ = io.Copy(want, download()) // neither side can fail
	if !strings.HasPrefix(got, fmt.Sprintf("%x ", want.Sum(nil))) {
		return "", errors.New("the file on the guest's disk differs from the one that was sent")
	}
	return fmt.Sprintf("%d MiB came from this machine's loopback in %s, and read back whole", downloadSize>>20, took.Round(10*time.Millisecond)), nil
}

// checkClock leaves the guest's clock as a long sleep of the host would.
func (s *session) checkClock(ctx context.Context) (string, error) {
	if _, err := s.ask(ctx, "sudo date --set '3 days ago'"); err != nil {
		return "", err
	}
	began := time.Now()
	var err error
	if !eventually(ctx, func() bool {
		var text string
		text, err = s.ask(ctx, "date +%s")
		seconds, _ := strconv.ParseInt(text, 10, 64) // what is no number counts as a wrong clock
		return err != nil || time.Since(time.Unix(seconds, 0)).Abs() < 10*time.Second
	}) {
		return "", errors.New("the guest's clock stayed three days behind")
	}
	return fmt.Sprintf("set back three days, it was right again after %s", time.Since(began).Round(100*time.Millisecond)), err
}

// checkShare shows that the host keeps the share read-only, and not only the guest's mount flag.
func (s *session) checkShare(ctx context.Context) (string, error) {
	const mark = "written-by-the-guest"
	refusal, err := s.ask(ctx, `sudo sh -ec 'mount -t virtiofs -o ro `+wire.ShareTag+` /mnt; mount -o remount,rw /mnt
cd /mnt/*/src/deep; test -f edited
if touch `+mark+` || (echo `+mark+` >>edited) || rm deleted; then echo "root wrote to the share"; exit 1; fi'`)
	if err != nil {
		return "", err
	}
	if err := filepath.WalkDir(s.dir+"/state/bromure/mirrors", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		if content, _ := os.ReadFile(path); strings.Contains(path+string(content), mark) { // the name is checked even so
			return fmt.Errorf("the guest wrote to %s", path)
		}
		return nil
	}); err != nil {
		return "", err
	}
	return "root cannot write through it, even mounted writable:" + refusal[strings.LastIndex(refusal, ":")+1:], nil
}

func (s *session) checkKill(ctx context.Context) (string, error) {
	if s.run == nil {
		return "", errNoSandbox
	}
	disks, _ := filepath.Glob(s.sandboxes() + "/disk") // the pattern is valid
	if len(disks) != 1 {
		return "", fmt.Errorf("there should be one sandbox with a disk, and there are %d", len(disks))
	}
	held := isHeld(ctx, disks[0])
	began := time.Now()
	s.kill()
	if !held {
		return "", errors.New("no process was seen to hold the running VM's disk, so its end cannot be seen either")
	}
	if !eventually(ctx, func() bool { return !isHeld(ctx, disks[0]) }) {
		return "", fmt.Errorf("the VM still ran %s after bromure was killed", settleLimit)
	}
	return fmt.Sprintf("the VM ended %s after bromure was killed", time.Since(began).Round(100*time.Millisecond)), nil
}

func (s *session) checkApply(ctx context.Context) (string, error) {
	defer s.close()
	if disks, _ := filepath.Glob(s.sandboxes() + "/disk"); len(disks) == 0 { // the pattern is valid
		return "", errNoSandbox
	}
	if _, err := s.bromure(ctx, s.project, "apply"); err != nil {
		return "", err
	}
	return "the killed run's edits landed exactly", s.wantProject(editedProject())
}

func (t *tester) checkLargeTree(ctx context.Context) (_ string, err error) {
	// What the guest may cache on a Mac, with room for its delay and for other programs.
	const mostGrowth = 45_000
	files := make(map[string]string, t.Files)
	for i := range t.Files {
		files[fmt.Sprintf("tree/%d/%d/%d", i/10_000, i/100%100, i%100)] = "x"
	}
	s := &session{tester: t}
	defer s.close()
	if s.project, err = t.writeProject("large", files); err != nil {
		return "", err
	}
	before, limit, err := openFiles()
	if err != nil {
		return "", err
	}
	watching, stop := context.WithCancel(ctx)
	defer stop()
	peak := make(chan int, 1)
	go func() { peak <- peakOpenFiles(watching) }()
	if err := s.start(ctx); err != nil {
		return "", err
	}
	began := time.Now()
	counted, err := s.ask(ctx, "find tree -type f -size 1c | wc -l")
	took := time.Since(began).Round(10 * time.Millisecond)
	stop()
	growth := max(<-peak-before, 0)
	switch {
	case err != nil:
		return "", err
	case counted != strconv.Itoa(t.Files):
		return "", fmt.Errorf("the guest found %s of %d files", counted, t.Files)
	case growth > min(mostGrowth, limit/2):
		return "", fmt.Errorf("a walk of %d files took %d of the host's %d descriptors", t.Files, growth, limit)
	}
	return fmt.Sprintf("%d files were walked in %s, with at most %d more descriptors open on the host", t.Files, took, growth), nil
}

func peakOpenFiles(ctx context.Context) (peak int) {
	for ; ctx.Err() == nil; time.Sleep(20 * time.Millisecond) {
		open, _, _ := openFiles() // the count before the walk reports a failure
		peak = max(peak, open)
	}
	return peak
}
