package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// project returns a git repository, which fill is asked to populate the first time.
func (b *bench) project(name string, fill func(dir string)) string {
	dir := filepath.Join(b.work, name)
	if _, err := os.Stat(dir); err == nil {
		return dir
	}
	draft := dir + ".draft"
	check(os.RemoveAll(draft))
	for i := range 10 {
		write(filepath.Join(draft, "edited", fmt.Sprint(i)), "a line\n")
	}
	fill(draft)
	output(b.command(draft, "sh", "-ec", `
		chmod -R u+w .
		git init -q && git add -A
		git -c user.name=Bench -c user.email=bench@example.com -c gc.auto=0 commit -qm Start
		git gc -q && sleep 1 && git status -s && sync`))
	check(os.Rename(draft, dir))
	return dir
}

func copyGoSource(dir string) {
	root := output(exec.Command("go", "env", "GOROOT"))
	check(os.MkdirAll(dir, 0o755))
	output(exec.Command("cp", "-RLp", filepath.Join(root, "src"), filepath.Join(root, "test"), dir))
}

func (b *bench) tinyProject() string { return b.project("tiny", func(string) {}) }

// goProject holds Go's own src and test folders, about 15,000 files.
func (b *bench) goProject() string { return b.project("go", copyGoSource) }

func (b *bench) hugeProject() string {
	return b.project("huge", func(dir string) {
		for i := range 10 {
			copyGoSource(filepath.Join(dir, fmt.Sprint("copy", i)))
		}
	})
}
