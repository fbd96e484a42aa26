// Command bench measures bromure against its baselines, and prints the table in
// docs/internals/performance.md. Run it with "make bench", on an idle machine.
package main

import (
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
)

func main() {
	log.SetFlags(0)
	log.SetPrefix("bench: ")
	var b bench
	flag.StringVar(&b.tools, "tools", "bin", "the `folder` that holds bromure, bareboot, bare-init and node_modules/.bin/srt")
	flag.StringVar(&b.work, "work", filepath.Join(os.TempDir(), "bromure-bench"), "the `folder` for projects and caches, which are kept for the next time")
	flag.StringVar(&b.accel, "accel", "tcg", "tcg or kvm")
	only := flag.String("only", "", "measure only the groups that match this `regexp`")
	flag.Parse()
	wanted := must(regexp.Compile(*only))
	b.prepare()

	fmt.Printf("%s\n\n| Measure | Result | From |\n| --- | --- | --- |\n", b.describeMachine())
	for _, group := range []struct {
		name    string
		measure func()
	}{
		{"first-run", b.firstRun},
		{"start", b.start},
		{"toolchain", b.toolchain},
		{"serve", b.serve},
		{"mirror", b.mirror},
		{"share", b.share},
		{"export", b.export},
		{"keys", b.keys},
		{"download", b.download},
		{"memory", b.memory},
		{"prompt", b.prompt},
	} {
		if wanted.MatchString(group.name) {
			group.measure()
		}
	}
}

func (b *bench) describeMachine() string {
	processor := "unknown processor"
	info, _ := os.ReadFile("/proc/cpuinfo") // without it the processor is unknown
	if found := regexp.MustCompile(`model name\s*: (.*)`).FindSubmatch(info); found != nil {
		processor = string(found[1])
	}
	program := map[string]string{"amd64": "qemu-system-x86_64", "arm64": "qemu-system-aarch64"}[runtime.GOARCH]
	version, _, _ := strings.Cut(output(exec.Command(program, "--version")), " (")
	return fmt.Sprintf("%s, %d cores; %s; accelerator %s; guest of %d CPUs and %d MiB. Times are medians.",
		processor, runtime.NumCPU(), version, b.accel, guestCPUs, guestMiB)
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}
