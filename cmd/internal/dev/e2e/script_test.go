package e2e

import (
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

// TestScripts runs the transcripts in testdata/script. CONTRIBUTING.md lists their commands.
func TestScripts(t *testing.T) {
	files, err := filepath.Glob(repoRoot + "/testdata/script/*.txtar")
	if err != nil || len(files) == 0 {
		t.Fatal("found no scripts:", err)
	}
	for _, file := range files {
		t.Run(strings.TrimSuffix(filepath.Base(file), ".txtar"), func(t *testing.T) {
			w := newWorld(t)
			testscript.RunT(inPlace{t}, testscript.Params{
				Files: []string{file},
				Setup: func(env *testscript.Env) error {
					env.Cd, env.Vars = w.Project, append(w.Env, "WORK="+env.WorkDir, "PROJECT="+w.Project)
					return os.CopyFS(w.Project, os.DirFS(env.WorkDir+"/project"))
				},
				Cmds: map[string]func(*testscript.TestScript, bool, []string){
					"bromure": func(ts *testscript.TestScript, negated bool, args []string) {
						w.scripted(ts, negated, "0", args)
					},
					"exits": func(ts *testscript.TestScript, negated bool, args []string) {
						if len(args) < 2 || args[1] != "bromure" {
							ts.Fatalf("usage: exits STATUS bromure ARGS...")
						}
						w.scripted(ts, negated, args[0], args[2:])
					},
				},
			})
		})
	}
}

func (w *world) scripted(ts *testscript.TestScript, negated bool, status string, args []string) {
	if negated {
		ts.Fatalf("name the status: exits STATUS bromure ARGS...")
	}
	w = w.In(ts.MkAbs("."))
	for _, name := range []string{"PATH", "HOME"} {
		w.Setenv(name, ts.Getenv(name))
	}
	r := w.Bromure(args...)
	_, _ = io.WriteString(ts.Stdout(), r.Stdout)
	_, _ = io.WriteString(ts.Stderr(), r.Stderr)
	if strconv.Itoa(r.Status) != status {
		ts.Fatalf("status %d, want %s", r.Status, status)
	}
}

// inPlace runs a script in the test that owns its world, and not in parallel.
type inPlace struct{ *testing.T }

func (t inPlace) Run(_ string, script func(testscript.T)) { script(t) }
func (t inPlace) Parallel()                               {}
func (t inPlace) Verbose() bool                           { return false }
