// Package selftest puts the installed bromure through the things that depend
// most on the host, so that a user can test a machine which its makers cannot.
//
// It runs bromure as a user would, on made-up projects, with a config and a state
// folder of its own. Only the cache is the user's.
package selftest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"bromure/detect/config"
	"bromure/launcher"
)

const (
	// checkLimit only turns a hang into a failure.
	checkLimit = 20 * time.Minute
	// settleLimit is how long a sandbox has to end.
	settleLimit = time.Minute
)

// Options say what to test.
type Options struct {
	// Program is bromure's path.
	Program string
	// Cache is bromure's cache folder, which also takes the test's files.
	Cache string
	Accel config.Accel
	// Files is the size of the large project.
	Files    int
	Progress func(step string, done, total int64)
}

type tester struct {
	Options
	dir string
}

// A check says what it found, or why it failed.
type check struct {
	name string
	run  func(context.Context) (string, error)
}

// Run reports each check as it ends. An error means that not all were made.
func Run(ctx context.Context, options Options, report func(launcher.Finding)) error {
	dir, err := os.MkdirTemp(options.Cache, "scratch-")
	if err != nil {
		return err
	}
	defer removeAll(dir)
	t := &tester{Options: options}
	if t.dir, err = filepath.EvalSymlinks(dir); err != nil {
		return err
	}
	small := &session{tester: t}
	defer small.close()
	for _, check := range []check{
		{"program", t.checkProgram},
		{"boot", small.checkBoot},
		{"edits", small.checkEdits},
		{"download", small.checkDownload},
		{"clock", small.checkClock},
		{"share", small.checkShare},
		{"kill", small.checkKill},
		{"apply", small.checkApply},
		{"large tree", t.checkLargeTree},
	} {
		step := "self-test: " + check.name
		t.Progress(step, 0, 0)
		limited, cancel := context.WithTimeoutCause(ctx, checkLimit, fmt.Errorf("it did not end within %s", checkLimit))
		detail, err := check.run(limited)
		cancel()
		t.Progress(step, 1, 1)
		switch {
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case errors.Is(err, errNoSandbox):
			report(launcher.Finding{Check: check.name, Health: launcher.Warning, Detail: err.Error()})
		case err != nil:
			report(launcher.Finding{Check: check.name, Health: launcher.Failing, Detail: strings.Join(strings.Fields(err.Error()), " ")})
		default:
			report(launcher.Finding{Check: check.name, Health: launcher.Healthy, Detail: detail})
		}
	}
	return nil
}

// command runs bromure in a project. It gets none of the user's secrets or proxies.
func (t *tester) command(ctx context.Context, project string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, t.Program, args...)
	cmd.Dir = project
	cmd.Env = []string{"HOME=" + t.dir + "/home", "XDG_STATE_HOME=" + t.dir + "/state", "XDG_CACHE_HOME=" + filepath.Dir(t.Cache)}
	for _, name := range []string{"PATH", "TMPDIR", "BROMURE_ARCH", "BROMURE_COLD_BOOT", "BROMURE_SHARE"} {
		if value, set := os.LookupEnv(name); set {
			cmd.Env = append(cmd.Env, name+"="+value)
		}
	}
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	cmd.WaitDelay = settleLimit
	return cmd
}

func (t *tester) bromure(ctx context.Context, project string, args ...string) (string, error) {
	var complaints bytes.Buffer
	cmd := t.command(ctx, project, args...)
	cmd.Stderr = &complaints
	output, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("bromure %s: %w: %s", args[0], errors.Join(err, context.Cause(ctx)), lastPart(complaints.String()))
	}
	return string(output), nil
}

func lastPart(text string) string { return text[max(len(text)-600, 0):] }

// checkProgram would catch a Mac's program that signs itself on every start.
func (t *tester) checkProgram(ctx context.Context) (string, error) {
	before, err := os.Stat(t.Program)
	if err != nil {
		return "", err
	}
	if _, err := t.bromure(ctx, t.dir, "ls"); err != nil {
		return "", err
	}
	if after, err := os.Stat(t.Program); err != nil || !os.SameFile(before, after) {
		return "", errors.Join(fmt.Errorf("%s replaced itself when it was started again", t.Program), err)
	}
	return t.Program + " starts again as it is", checkSignature(ctx, t.Program)
}

// writeProject makes a folder of files. The empty .git keeps a repository above
// the cache, such as one of dotfiles, from being taken for the project.
func (t *tester) writeProject(name string, files map[string]string) (string, error) {
	project := filepath.Join(t.dir, name)
	err := errors.Join(os.MkdirAll(project+"/.git/objects", 0o755), os.MkdirAll(project+"/.git/refs", 0o755),
		os.WriteFile(project+"/.git/HEAD", []byte("ref: refs/heads/main\n"), 0o644))
	for name, content := range files {
		if err != nil {
			break
		}
		path := filepath.Join(project, name)
		err = errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(content), 0o644))
	}
	return project, err
}

// removeAll also removes folders that are read-only.
// What it cannot remove is left to the cache's clean-up.
func removeAll(dir string) {
	if os.RemoveAll(dir) == nil {
		return
	}
	_ = filepath.WalkDir(dir, func(path string, entry os.DirEntry, _ error) error {
		if entry != nil && entry.IsDir() {
			_ = os.Chmod(path, 0o700)
		}
		return nil
	})
	_ = os.RemoveAll(dir)
}

// eventually reports whether done came true within settleLimit.
func eventually(ctx context.Context, done func() bool) bool {
	for deadline := time.Now().Add(settleLimit); !done(); time.Sleep(100 * time.Millisecond) {
		if ctx.Err() != nil || time.Now().After(deadline) {
			return false
		}
	}
	return true
}
