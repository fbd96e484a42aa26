package e2e

import (
	"flag"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
)

var lifeSeed = flag.Uint64("life.seed", 1, "the seed of the first whole life")

// A life is one project's story: sandboxes come and go, both sides write lines
// that nobody deletes, and commands are killed.
type life struct {
	*world
	*rand.Rand
	serial, applies int
	// guestLines were synced in a guest, and hostLines written on the host.
	guestLines, hostLines []string
	kills                 kills
}

type kills struct{ vm, apply, undo int }

const originals = 5

func newLife(t *testing.T, seed uint64) *life {
	l := &life{world: newWorld(t), Rand: rand.New(rand.NewPCG(seed, 0))}
	l.Write(".gitignore", "lib/\n*.log\n.claude/worktrees/\n")
	for n := range originals {
		var text strings.Builder
		for range 20 {
			l.hostLines = append(l.hostLines, l.newLine("host"))
			text.WriteString(l.hostLines[len(l.hostLines)-1] + "\n")
		}
		l.Write(fmt.Sprintf("src/original%d.txt", n), text.String())
	}
	l.Commit("Start")
	return l
}

func (l *life) newLine(author string) string {
	l.serial++
	return fmt.Sprintf("%s-line-%d.", author, l.serial)
}

// guestWork is a script of steps, each of which prints its line once that is synced.
func (l *life) guestWork() string {
	var script strings.Builder
	script.WriteString("set +e; rm -f .git/index.lock; echo started\n")
	for range 1 + l.IntN(4) {
		line, n := l.newLine("guest"), l.serial
		original := fmt.Sprintf(`f=$(find . -name 'original%d.*' -not -path './.claude/*' | head -1) && test -n "$f"`, l.IntN(originals))
		move := func(how, folder, ending string) string {
			return fmt.Sprintf(`%s && mkdir -p %s && to=%[2]s/$(basename "${f%%.*}").%s && %s "$f" $to && echo %s >> $to`, original, folder, ending, how, line)
		}
		worktree := func(path string) string {
			return fmt.Sprintf("git worktree add -q --detach %s%d && cd %[1]s%[2]d && echo %s > aside%[2]d", path, n, line)
		}
		steps := []string{
			fmt.Sprintf("echo %s > new%d", line, n),
			fmt.Sprintf(`%s && echo %s >> "$f"`, original, line),
			move("mv", fmt.Sprint("lib/", n), "txt"),
			move("mv", fmt.Sprint("moved", n), "log"),
			move("mv", fmt.Sprint(".vscode/", n), "txt"),
			move("git mv", fmt.Sprint("src/lib/", n), "txt"),
			fmt.Sprintf("echo %s > new%d && git add -A && git commit -qm %[2]d", line, n),
			worktree(".claude/worktrees/w"),
			worktree("~/w"),
			worktree("/tmp/w") + fmt.Sprintf(" && git add -A && git commit -qm %d && git tag t%[1]d && git worktree remove .", n),
		}
		fmt.Fprintf(&script, "(%s) && sync && echo synced %s\n", steps[l.IntN(len(steps))], line)
	}
	return script.String()
}

var syncedLine = regexp.MustCompile(`synced (\S+\.)\n`)

// work runs a command that starts a VM, and now and then kills it.
func (l *life) work(args ...string) {
	script, killed, delay := l.guestWork(), l.IntN(3) == 0, time.Duration(l.IntN(3000))*time.Millisecond
	l.T.Logf("%s, killed %v after %v:\n%s", args, killed, delay, script)
	run := l.Start(slices.Concat(args, []string{"--", "bash", "-c", script})...)
	for deadline := time.Now().Add(delay); killed && !run.Ended(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			l.killEverything()
			l.kills.vm++
			break
		}
	}
	r := run.Finish()
	if !killed {
		wantIn(l.T, r.String(), "started")
	}
	for _, found := range syncedLine.FindAllStringSubmatch(r.Stdout, -1) {
		l.guestLines = append(l.guestLines, found[1])
	}
	l.Settle()
}

// land runs an apply or an undo, after some tries that are killed.
func (l *life) land(count *int, tries int, args ...string) {
	l.T.Logf("%s, after %d tries", args, tries)
	for range tries {
		cmd := l.Start(args...)
		time.Sleep(time.Duration(5_000+l.IntN(45_000)) * time.Microsecond)
		_ = cmd.Cmd.Process.Signal(syscall.SIGKILL)
		if cmd.Finish().Status == -1 {
			*count++
		}
	}
	if r := l.Bromure(args...); r.Status > 1 {
		l.T.Errorf("%s", r)
	}
}

func (l *life) editOnHost() {
	line, paths := l.newLine("host"), []string{l.Path(fmt.Sprint("mine", l.serial))}
	l.eachFile(func(path string) {
		if strings.HasPrefix(filepath.Base(path), "original") {
			paths = append(paths, path)
		}
	})
	path := paths[l.IntN(len(paths))]
	l.T.Logf("the host writes %s to %s", line, path)
	old, _ := os.ReadFile(path)
	l.Write(path, line+"\n"+string(old))
	l.hostLines = append(l.hostLines, line)
}

func (l *life) eachFile(visit func(path string)) {
	must(l.T, filepath.WalkDir(l.Project, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Name() == ".git" {
			return fs.SkipDir
		}
		if err == nil && !entry.IsDir() {
			visit(path)
		}
		return err
	}))
}

func (l *life) step(tries int) {
	var resumable []string
	for _, sandbox := range l.Sandboxes() {
		if l.Exists(l.StateDir() + "/sandboxes/" + sandbox.ID + "/disk") {
			resumable = append(resumable, sandbox.ID)
		}
	}
	if len(resumable) == 0 {
		l.work("run")
		return
	}
	sandbox := resumable[l.IntN(len(resumable))]
	step := l.IntN(13)
	if step == 9 && l.applies == 0 {
		step = 7
	}
	switch step {
	case 0:
		l.work("run")
	case 1:
		l.work("fork", sandbox)
	case 2, 3, 11:
		l.work("resume", sandbox)
	case 4, 5:
		l.editOnHost()
	case 6:
		if paths := slices.Sorted(maps.Keys(l.Changes(sandbox))); len(paths) > 0 {
			l.land(&l.kills.apply, 0, "apply", sandbox, "--", paths[l.IntN(len(paths))])
		}
	case 7, 8:
		l.Changes(sandbox)
		l.applies++
		l.land(&l.kills.apply, tries, "apply", sandbox)
	case 9:
		l.applies--
		l.land(&l.kills.undo, tries, "undo")
	case 10:
		l.Changes(sandbox)
		l.Bromure("apply", sandbox, "--yes", "--branch", fmt.Sprint("step", l.serial, sandbox))
	default:
		l.T.Log("clean-up")
		l.Bromure("gc", "--age", "1ms").OK()
	}
}

// check wants the host's lines in the project, and the guests' there, pending or in a commit.
func (l *life) check() {
	l.Bromure("gc", "--age", "1ms").OK()
	var project, elsewhere strings.Builder
	for _, sandbox := range l.Sandboxes() {
		elsewhere.WriteString(l.Bromure("diff", sandbox.ID).OK().Stdout)
		l.Bromure("apply", sandbox.ID, "--yes", "--branch", "end-"+sandbox.ID)
	}
	elsewhere.WriteString(l.Git("log", "--all", "--patch"))
	l.eachFile(func(path string) {
		project.WriteString(l.Read(path))
		wantNotIn(l.T, path, ".bromure-")
	})
	for _, line := range l.hostLines {
		if !strings.Contains(project.String(), line) {
			l.T.Errorf("%s has left the project", line)
		}
	}
	for _, line := range l.guestLines {
		if !strings.Contains(project.String(), line) && !strings.Contains(elsewhere.String(), "+"+line) {
			l.T.Errorf("%s is lost", line)
		}
	}
}

// live plays one life, and returns how many commands it killed.
func live(t *testing.T, seed uint64, steps, tries int) (killed kills) {
	t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
		l := newLife(t, seed)
		for range steps {
			l.step(tries)
		}
		l.check()
		killed = l.kills
	})
	return killed
}

func TestNoLineIsLostInAWholeLife(t *testing.T) {
	for n := range uint64(2) {
		live(t, *lifeSeed+n, 14, 3)
	}
}
