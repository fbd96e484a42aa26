package cli

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"bromure/cmd/internal/terminal"
	"bromure/launcher"
	"bromure/launcher/launchertest"
)

func TestMain(m *testing.M) {
	launchertest.UseFakeHypervisor()
	launcher.RunHelper()
	testscript.Main(m, map[string]func(){"bromure": func() {
		os.Exit(Main(os.Args[1:], terminal.Streams{In: os.Stdin, Out: os.Stdout, Err: os.Stderr}))
	}})
}

// Each transcript starts in $WORK/project, with an empty home beside it.
func TestTranscripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir: "testdata", RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			env.Cd = filepath.Join(env.WorkDir, "project")
			env.Setenv("HOME", filepath.Join(env.WorkDir, "home"))
			env.Setenv("BROMURE_MANAGED_ROOT", filepath.Join(env.WorkDir, "system"))
			env.Setenv("GIT_CONFIG_NOSYSTEM", "1")
			env.Setenv("GORACE", "atexit_sleep_ms=0")
			return os.MkdirAll(env.Getenv("HOME"), 0o700)
		},
	})
}
