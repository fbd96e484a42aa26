package e2e

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/go-cmp/cmp"
)

// A tree describes each path below a folder: its type, mode and content.
type tree map[string]string

// Tree reads a folder, leaving out the named paths and what they hold.
func (w *world) Tree(dir string, except ...string) tree {
	w.T.Helper()
	found, top := tree{}, w.Path(dir)
	must(w.T, filepath.Walk(top, func(path string, info fs.FileInfo, err error) error {
		if err != nil || path == top {
			return err
		}
		name := strings.TrimPrefix(path, top+"/")
		for _, skipped := range except {
			if name == skipped || strings.HasPrefix(name, skipped+"/") {
				return nil
			}
		}
		switch info.Mode().Type() {
		case fs.ModeSymlink:
			target, err := os.Readlink(path)
			found[name] = "link to " + target
			return err
		case 0:
			content := w.Read(path)
			found[name] = fmt.Sprintf("%s %.30q %.6x", info.Mode(), content, sha256.Sum256([]byte(content)))
		default:
			found[name] = info.Mode().String()
		}
		return nil
	}))
	return found
}

// WantTree compares a folder with what Tree gave earlier, or for another one.
func (w *world) WantTree(want tree, dir string, except ...string) {
	w.T.Helper()
	if diff := cmp.Diff(want, w.Tree(dir, except...)); diff != "" {
		w.T.Errorf("%s differs (-want +got):\n%s", w.Path(dir), diff)
	}
}

// WantChanges compares all that is pending with a map from path to kind.
func (w *world) WantChanges(want map[string]string, sandbox ...string) {
	w.T.Helper()
	if diff := cmp.Diff(want, w.Changes(sandbox...)); diff != "" {
		w.T.Errorf("the pending changes differ (-want +got):\n%s", diff)
	}
}

// WantMode checks a path's permissions and its setuid, setgid and sticky bits.
func (w *world) WantMode(name string, want fs.FileMode) {
	w.T.Helper()
	info, err := os.Lstat(w.Path(name))
	must(w.T, err)
	if got := info.Mode() &^ fs.ModeType; got != want {
		w.T.Errorf("%s has mode %s, want %s", name, got, want)
	}
}

// WantGit checks what git prints.
func (w *world) WantGit(want string, args ...string) {
	w.T.Helper()
	if got := w.Git(args...); got != want {
		w.T.Errorf("git %s printed %q, want %q", strings.Join(args, " "), got, want)
	}
}

// A changeRow is one element of "bromure diff --json".
type changeRow struct {
	Path, Kind, From, Note   string
	PathBytes                []byte `json:"path_bytes"`
	Added, Removed, Files    int
	Folder, Ignored, Guarded bool
}

// Rows gives the pending changes by their exact paths.
func (w *world) Rows(sandbox ...string) map[string]changeRow {
	w.T.Helper()
	rows := map[string]changeRow{}
	for _, row := range decode[[]changeRow](w.Bromure(append([]string{"diff", "--json"}, sandbox...)...).OK()) {
		if row.PathBytes != nil {
			row.Path = string(row.PathBytes)
		}
		rows[row.Path] = row
	}
	return rows
}

// numberedLines is a text of 30 lines, of which some are replaced.
func numberedLines(replaced map[int]string) string {
	var text strings.Builder
	for n := 1; n <= 30; n++ {
		if line, ok := replaced[n]; ok {
			fmt.Fprintln(&text, line)
		} else {
			fmt.Fprintln(&text, "line", n)
		}
	}
	return text.String()
}
