package main

import (
	"bufio"
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"bromure/detect/project"
	"bromure/sync/mirror"
)

func (b *bench) mirror() {
	dir, scratch := b.goProject(), filepath.Join(b.work, "scratch")
	defer os.RemoveAll(scratch)
	p := must(project.Find(dir, b.home()))
	refresh := func(store string) time.Duration {
		return timed(func() {
			m := must(mirror.Refresh(context.Background(), store, p, "bench", mirror.Options{}))
			check(mirror.Release(m.Dir, "bench"))
		})
	}
	// Nothing is removed between samples: ext4 is slow to reuse what was just freed.
	copies := 0
	emptyFolder := func() string {
		copies++
		check(os.MkdirAll(scratch, 0o755))
		syscall.Sync()
		return filepath.Join(scratch, fmt.Sprint(copies))
	}
	first := medians(3,
		func() time.Duration { return refresh(emptyFolder()) },
		func() time.Duration { return wallTime(b.command(dir, "cp", "-a", dir, emptyFolder())) },
	)
	store := emptyFolder()
	unchanged := medians(15,
		func() time.Duration { return refresh(store) },
		func() time.Duration { return timed(func() { output(b.command(dir, "git", "status", "-s")) }) },
	)
	ratio("Refreshing the mirror of an unchanged project ÷ host `git status`", unchanged[0], unchanged[1])
	ratio("First mirror ÷ `cp -a`", first[0], first[1])
}

// shareScript prints a line for each sample: its name, and its microseconds.
const shareScript = `
sample() { local from=${EPOCHREALTIME/./}; (cd "$2" && "${@:3}" >/dev/null); echo "$1 $((${EPOCHREALTIME/./} - from))"; }
status() { git status -s; }
reading() { xargs -d '\n' cat <~/list; }
git --version >/dev/null
sample first-shared . status
cp -a . ~/own
git ls-files | awk 'NR % 14 == 0' | head -1000 >~/list
git -C ~/own status -s >/dev/null
sync; echo 3 | sudo tee /proc/sys/vm/drop_caches >/dev/null; git --version >/dev/null
sample first-own ~/own status
for job in status reading; do
	$job >/dev/null; (cd ~/own; $job >/dev/null)
	for round in 1 2 3 4 5 6 7 8 9; do sample $job-shared . $job; sample $job-own ~/own $job; done
done`

func (b *bench) share() {
	samples := map[string][]time.Duration{}
	for line := range strings.Lines(output(b.guest(b.goProject(), shareScript))) {
		var name string
		var microseconds int64
		must(fmt.Sscan(line, &name, &microseconds))
		samples[name] = append(samples[name], time.Duration(microseconds)*time.Microsecond)
	}
	for _, measure := range [][2]string{
		{"status", "Warm `git status` in the guest ÷ the same on the guest's own disk"},
		{"reading", "Warm reading of 1,000 files ÷ the same"},
		{"first", "A run's first `git status` ÷ the same, with nothing cached (one run)"},
	} {
		ratio(measure[1], percentile(samples[measure[0]+"-shared"], 50), percentile(samples[measure[0]+"-own"], 50))
	}
}

func (b *bench) export() {
	exitToStored := func(dir string) func() time.Duration {
		return func() time.Duration {
			cmd := b.bromure(dir, "run", "--keep", "--", "sh", "-c", `for file in edited/*; do echo more >>$file; done; echo leaving`)
			stdout := must(cmd.StdoutPipe())
			check(cmd.Start())
			if line, _ := bufio.NewReader(stdout).ReadString('\n'); line != "leaving\n" { // a failed read gives another line
				log.Fatalf("%s printed %q", cmd, line)
			}
			took := timed(func() { check(cmd.Wait()) })
			wallTime(b.bromure(dir, "discard"))
			return took
		}
	}
	took := medians(9, exitToStored(b.hugeProject()), exitToStored(b.tinyProject()))
	ratio("Command's exit to stored change set, 10 files changed: 150,000-file project ÷ tiny one", took[0], took[1])
}
