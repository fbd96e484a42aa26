package e2e

import (
	"flag"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
)

var (
	editSeed  = flag.Uint64("edits.seed", 1, "the seed of the random edits")
	editCases = flag.Int("edits.cases", 60, "how many folders get random edits")
)

// Each case is a folder of the one project, so all of them share one VM.
func TestAcceptingEverythingGivesTheGuestsTree(t *testing.T) {
	w := newWorld(t)
	plain := w.Root + "/plain"
	var script strings.Builder
	for n := range *editCases {
		project, reference := newEditor(w.Project, n), newEditor(plain, n)
		project.populate(t)
		reference.populate(t)
		for range 1 + reference.IntN(20) {
			script.WriteString(reference.edit())
		}
	}
	before := w.Tree(".")
	t.Logf("seed %d: %d operations on %d paths", *editSeed, strings.Count(script.String(), "\n"), len(before))

	cmd := w.Command(w.Binary, "run", "--", "perl", "-")
	cmd.Stdin = strings.NewReader(script.String())
	w.Do(cmd).OK()
	w.WantTree(before, ".")

	applies := 1
	w.Bromure("apply")
	// What is left is guarded, such as a symlink that loops, and lands when named.
	if left := w.Rows(); len(left) > 0 {
		applies++
		w.Bromure(append([]string{"apply", "--"}, slices.Sorted(maps.Keys(left))...)...).OK()
	}
	w.WantTree(w.Tree(plain), ".")
	w.WantChanges(map[string]string{})

	for range applies {
		w.Bromure("undo").OK()
	}
	w.WantTree(before, ".")
}

// An editor makes random changes in one case's folder on the host, and gives
// for each the Perl that makes the same system call in the guest.
type editor struct {
	*rand.Rand
	top, folder string
}

func newEditor(top string, n int) editor {
	return editor{rand.New(rand.NewPCG(*editSeed, uint64(n))), top, fmt.Sprint("case", n)}
}

func oneOf[T any](e editor, choices ...T) T { return choices[e.IntN(len(choices))] }

// name comes from a small set, so that operations meet.
func (e editor) name() string {
	if e.IntN(3) > 0 {
		return oneOf(e, "a", "b", "c")
	}
	return oneOf(e, "d e", "-f", "g\n\t\"\\", "caf\u00e9", "\xff\xfe", " h ", "*?[", ".wh.a", "...", "\x1b[2J", strings.Repeat("n", 255))
}

func (e editor) content() string {
	data := make([]byte, oneOf(e, 0, 1, 40, 40, 5000))
	for i := range data {
		data[i] = byte(e.IntN(256))
	}
	if e.IntN(2) == 0 {
		return fmt.Sprintf("%x\n", data)
	}
	return string(data)
}

// paths lists the case's folder and what it holds, as far as wanted.
func (e editor) paths(wanted func(fs.FileInfo) bool) (paths []string) {
	_ = filepath.Walk(e.onHost(e.folder), func(path string, info fs.FileInfo, err error) error {
		if err == nil && wanted(info) {
			paths = append(paths, strings.TrimPrefix(path, e.top+"/"))
		}
		return nil
	})
	return paths
}

func (e editor) onHost(path string) string { return e.top + "/" + path }

func (e editor) newPath() string {
	return oneOf(e, e.paths(fs.FileInfo.IsDir)...) + "/" + e.name()
}

func (e editor) populate(t *testing.T) {
	must(t, os.MkdirAll(e.onHost(e.folder), 0o755))
	for range 14 {
		e.create(e.newPath())
	}
}

// create does nothing where the path exists.
func (e editor) create(path string) string {
	switch e.IntN(7) {
	case 0:
		target := oneOf(e, e.name(), "../"+e.name(), "/etc/hostname")
		return perl(os.Symlink(target, e.onHost(path)), "symlink %s, %s", target, path)
	case 1, 2, 3:
		return perl(os.Mkdir(e.onHost(path), 0o755), "mkdir %s", path)
	}
	return e.write(path, os.O_CREATE|os.O_EXCL, ">")
}

func (e editor) write(path string, flags int, perlMode string) string {
	content := e.content()
	file, err := os.OpenFile(e.onHost(path), os.O_WRONLY|flags, 0o644)
	if err == nil {
		_, err = file.WriteString(content)
		file.Close()
	}
	return perl(err, "open(F, %s, %s) and print(F %s) and close F", perlMode, path, content)
}

func (e editor) remove(path string) (script string) {
	if info, err := os.Lstat(e.onHost(path)); err != nil || !info.IsDir() {
		return perl(os.Remove(e.onHost(path)), "unlink %s", path)
	}
	entries, _ := os.ReadDir(e.onHost(path))
	for _, entry := range entries {
		script += e.remove(path + "/" + entry.Name())
	}
	return script + perl(os.Remove(e.onHost(path)), "rmdir %s", path)
}

func (e editor) edit() string {
	existing := e.paths(func(fs.FileInfo) bool { return true })[1:]
	writable := e.paths(func(info fs.FileInfo) bool { return info.Mode().IsRegular() && info.Mode()&0o200 != 0 })
	if len(writable) == 0 {
		return e.create(e.newPath())
	}
	path, file := oneOf(e, existing...), oneOf(e, writable...)
	switch e.IntN(12) {
	case 0:
		return e.write(file, os.O_APPEND, ">>")
	case 1:
		return e.write(file, os.O_TRUNC, ">")
	case 2:
		return e.write(file, 0, "+<")
	case 3:
		return e.remove(path)
	case 4:
		return e.remove(path) + e.create(path) + e.create(e.newPath())
	case 5:
		target, mode := file, oneOf[fs.FileMode](e, 0o755, 0o644, 0o600, 0o444)
		if e.IntN(3) == 0 {
			target, mode = oneOf(e, e.paths(fs.FileInfo.IsDir)...), oneOf[fs.FileMode](e, 0o755, 0o700, 0o775)
		}
		return perl(os.Chmod(e.onHost(target), mode), fmt.Sprintf("chmod %d, %%s", mode), target)
	case 6:
		link := e.newPath()
		return perl(os.Link(e.onHost(file), e.onHost(link)), "link %s, %s", file, link)
	case 7:
		return e.create(e.newPath())
	case 8:
		other, aside := oneOf(e, existing...), e.folder+"/aside"
		return e.rename(path, aside) + e.rename(other, path) + e.rename(aside, other)
	}
	return e.rename(path, e.newPath())
}

func (e editor) rename(from, to string) string {
	return perl(syscall.Rename(e.onHost(from), e.onHost(to)), "rename %s, %s", from, to)
}

// perl gives a statement that must succeed, or nothing if it failed on the host.
func perl(onHost error, statement string, arguments ...string) string {
	if onHost != nil {
		return ""
	}
	packed := make([]any, len(arguments))
	for i, argument := range arguments {
		packed[i] = fmt.Sprintf("pack('H*', '%x')", argument)
	}
	return fmt.Sprintf(statement, packed...) + " or die $!;\n"
}
