//go:build long

package e2e

import (
	"fmt"
	"os/exec"
	"testing"

	"bromure/cmd/internal/dev/mockmodel"
)

// This is the guest that Apple silicon boots, here over a share like Apple's.
func TestArm64GuestRunsTheRealCodex(t *testing.T) {
	if _, err := exec.LookPath("qemu-system-aarch64"); err != nil {
		t.Fatal("qemu-system-aarch64 is not installed (on Debian or Ubuntu: qemu-system-arm)")
	}
	w := emptyWorld(t)
	w.Binary, w.Patience = w.Root+"/bromure", 2*firstRunPatience
	// The guest program is embedded from outside the tree, which stays as make left it.
	must(t, build(nil, "make", "-s", "guest", "GUEST_ARCHES=arm64", "GUEST_DIR="+w.Root+"/built"))
	w.Write(w.Root+"/overlay.json", fmt.Sprintf(`{"Replace": {"cmd/internal/guestprogram/built/bromure-guest-arm64": %q}}`, w.Root+"/built/bromure-guest-arm64"))
	must(t, build([]string{"CGO_ENABLED=0"}, "go", "build", "-overlay", w.Root+"/overlay.json", "-tags", "embedguest", "-o", w.Binary, "./cmd/bromure"))
	w.Setenv("BROMURE_ARCH", "arm64")
	w.Configure(fmt.Sprintf("[agents.codex]\nversion = %q\n", mockmodel.CodexVersion))
	w.Write("src/machine", "unknown\n")
	w.Commit("Start")

	first := w.For(t)
	first.UsePackageSources()
	wantIn(t, first.Bromure("run", "--net", "none", "--discard", "--", "codex", "--version").OK().Stdout, mockmodel.CodexVersion)

	model := w.Internet(mockmodel.Options{Command: `uname -m > src/machine && git commit -qam "Name the machine"`})
	w.Setenv("OPENAI_API_KEY", realKey)
	w.Setenv("BROMURE_SHARE", "apple")
	w.Bromure("run", "--net", "agent", "--", "codex", "exec", "name the machine").OK().Prints(mockmodel.Reply + "\n")
	wantKeys(t, model, realKey)
	w.WantFile("src/machine", "unknown\n")
	w.Bromure("apply", "--branch", "agent").OK()
	w.Bromure("apply").OK()
	w.WantFile("src/machine", "aarch64\n")
	w.WantGit("Name the machine", "log", "-1", "--format=%s", "agent")
}
