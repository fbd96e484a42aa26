package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"time"
)

// firstRun starts from an empty cache, and leaves a full one.
func (b *bench) firstRun() {
	dir := b.tinyProject()
	check(os.RemoveAll(filepath.Join(b.home(), ".cache")))
	// With auto, as a new user has it, the time includes the trial of KVM.
	took := wallTime(b.bromure(dir, "run", "--accel", "auto", "--net", "none", "--", "claude", "--version"))
	row("First run, from an empty cache to `claude --version`", brief(took), "one run")
}

func (b *bench) start() {
	dir := b.tinyProject()
	restored := func() time.Duration { return wallTime(b.bromure(dir, "run", "--", "true")) }
	srt := func() time.Duration {
		return wallTime(b.command(dir, filepath.Join(b.tools, "node_modules/.bin/srt"), "true"))
	}
	cold := func() time.Duration {
		cmd := b.bromure(dir, "run", "--", "true")
		cmd.Env = append(cmd.Env, "BROMURE_COLD_BOOT=1")
		return wallTime(cmd)
	}
	bare := func() time.Duration {
		printed := output(b.command(dir, filepath.Join(b.tools, "bareboot"), filepath.Join(b.tools, "bare-init"), fmt.Sprint(guestCPUs), fmt.Sprint(guestMiB), b.accel))
		nanoseconds := must(strconv.ParseInt(printed, 10, 64))
		return time.Duration(nanoseconds)
	}
	took := medians(21, restored, srt, cold, bare)
	ratio("`bromure run -- true` ÷ `srt true`", took[0], took[1])
	ratio("The same ÷ a cold boot of the same guest", took[0], took[2])
	ratio("A cold boot to `true` ÷ the kernel booting to an init that only exits", took[2], took[3])
}

// toolchain times the runs after the one that builds a project's disks.
func (b *bench) toolchain() {
	dir := b.project("polyglot", func(dir string) {
		write(filepath.Join(dir, "service/go.mod"), "module example.com/service\n\ngo 1.24\n")
		write(filepath.Join(dir, ".gitignore"), "node_modules\n")
		write(filepath.Join(dir, "package.json"), `{"private": true, "dependencies": {"ms": "2.1.3"}}`)
		output(b.command(dir, "npm", "install", "--package-lock-only", "--omit-lockfile-registry-resolved", "--no-audit"))
	})
	output(b.guest(dir, `go version; cc --version; node -e 'require("ms")'`, "--toolchain", "auto"))
	start := func(mode string) func() time.Duration {
		return func() time.Duration { return wallTime(b.bromure(dir, "run", "--toolchain", mode, "--", "true")) }
	}
	took := medians(15, start("auto"), start("off"))
	ratio("A later `run -- true` with Go, Node, C and `node_modules` ÷ with no toolchain", took[0], took[1])
}
