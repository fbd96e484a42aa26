package agentpkg

import (
	"context"
	"os"
	"os/exec"
	"strings"
	"time"

	"bromure/detect/agent"
	"bromure/launcher/internal/cache"
)

// probeVariable marks a process that was started to print its version. The
// command may be the user's wrapper around bromure, which must not ask again.
const probeVariable = "BROMURE_VERSION_PROBE"

// Probing reports whether this process was started by a version probe, through
// a wrapper that has the agent's name. It should then exit at once.
func Probing() bool {
	return os.Getenv(probeVariable) != ""
}

// hostVersion returns the version of the host's own copy, or "".
func (f *fetcher) hostVersion(ctx context.Context) string {
	installed, ok := f.Profile.Installed(f.PathList, f.Project)
	if f.Program != "" && f.Program != installed.Program && !Probing() {
		return askVersion(ctx, f.Program)
	}
	if !ok || installed.Version != "" || Probing() {
		return installed.Version
	}
	info, err := os.Stat(installed.Program)
	if err != nil {
		return ""
	}
	// A version manager's shim stays the same across upgrades, so the answer also expires.
	const name = "host-version"
	program := cache.Key(installed.Program, info.Size(), info.ModTime().UnixNano())
	if last, ok := cache.Recall[answer](f.disks.Store, name, 24*time.Hour); ok && last.Program == program {
		return last.Version
	}
	version := askVersion(ctx, installed.Program)
	if ctx.Err() == nil {
		cache.Remember(f.disks.Store, name, answer{program, version})
	}
	return version
}

// An answer is what one build of a program gave as its version.
type answer struct{ Program, Version string }

func askVersion(ctx context.Context, program string) string {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	cmd := exec.CommandContext(ctx, program, "--version")
	cmd.Dir = "/" // a shim would otherwise obey the project's files
	cmd.Env = append(os.Environ(), probeVariable+"=1")
	cmd.WaitDelay = time.Second
	out, err := cmd.Output()
	if err != nil {
		return ""
	}
	return firstVersion(string(out))
}

func firstVersion(text string) string {
	for word := range strings.FieldsSeq(text) {
		if version := strings.TrimPrefix(word, "v"); agent.IsVersion(version) {
			return version
		}
	}
	return ""
}
