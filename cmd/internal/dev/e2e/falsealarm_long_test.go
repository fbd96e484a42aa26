//go:build long

package e2e

import (
	"io/fs"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// The projects are left untracked, so every file is judged. Their subject is
// credentials, so they are full of words and examples that look like them.
func TestRealProjectsLoseNoSourceToAFalseAlarm(t *testing.T) {
	const fromGo = `cp -r "$(cd /; go mod download -json "$0" | sed -n 's/.*"Dir": "\(.*\)".*/\1/p')/." .; chmod -R u+w .`
	const fromNpm = `tar xzf "$(npm pack --silent "$0")" --strip-components 1; rm ./*.tgz`
	for name, fetch := range map[string]string{
		"github.com/gin-gonic/gin@v1.10.0": fromGo, "golang.org/x/oauth2@v0.38.0": fromGo, "github.com/go-sql-driver/mysql@v1.8.1": fromGo,
		"next-auth@4.24.11": fromNpm, "stripe@17.5.0": fromNpm,
	} {
		t.Run(filepath.Base(name), func(t *testing.T) {
			w := newWorld(t)
			download := exec.Command("bash", "-ec", fetch+"; rm -f .gitignore", name)
			download.Dir = w.Project
			if out, err := download.CombinedOutput(); err != nil {
				t.Fatalf("%v\n%s", err, out)
			}
			seen, count := strings.Split(w.Guest(`find "$PWD" -type f`).OK().Stdout, "\n"), 0
			must(t, filepath.WalkDir(w.Project, func(path string, entry fs.DirEntry, err error) error {
				if err != nil || entry.IsDir() {
					return err
				}
				isSource := slices.Contains([]string{".go", ".js", ".cjs", ".mjs", ".ts", ".tsx", ".css", ".md", ".mod"}, filepath.Ext(path))
				if count++; !slices.Contains(seen, path) && isSource {
					t.Errorf("%s was left out", path)
				} else if !slices.Contains(seen, path) {
					t.Logf("%s was left out", path)
				}
				return nil
			}))
			if t.Logf("%d files", count); count < 20 {
				t.Error("the project was not fetched")
			}
		})
	}
}
