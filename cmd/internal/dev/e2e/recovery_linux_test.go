package e2e

import (
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
)

// killEverything ends all of the world's processes at once, as a power cut would.
func (w *world) killEverything() {
	w.T.Helper()
	w.Eventually("every process to end", func() bool {
		left := w.Processes()
		for _, p := range left {
			_ = syscall.Kill(p.PID, syscall.SIGKILL)
		}
		return len(left) == 0
	})
	w.Settle()
}

// killAtRandom kills runs and resumes at seeded moments: all of their processes,
// or one, which the rest must follow. Every file that the guest reported as synced
// must then come back, by diff or by resume, and every edit of the host's must arrive.
func killAtRandom(t *testing.T, seed uint64, kills int) {
	w, random := newWorld(t), rand.New(rand.NewPCG(seed, 0))
	isClient := func(p process) bool { return slices.Contains(p.Args, "victim") }
	victims := []func(process) bool{isClient, isSupervisor, isQEMU}
	random.Shuffle(len(victims), func(i, j int) { victims[i], victims[j] = victims[j], victims[i] })
	var synced, edited []string
	for round := range kills {
		script := fmt.Sprintf(`echo "edits=$(cat host-* | grep -c edit);"; for ((i=0;;i++)); do f=r%d-$i; echo $f > $f; sync $f; echo "synced $f ."; done`, round)
		args := guestArgs(script, "--name", "victim")
		if len(synced) > 0 {
			edited = append(edited, fmt.Sprint("host-", round))
			w.Write(edited[len(edited)-1], "the host's edit\n")
			args = []string{"resume", "victim", "--", "bash", "-ec", script}
		}
		run := w.Start(args...)
		if round%3 != 1 {
			run.Await("synced") // the others die while they start
			wantIn(t, run.Output(), fmt.Sprintf("edits=%d;", len(edited)))
		}
		time.Sleep(time.Duration(random.Int64N(int64(800 * time.Millisecond))))
		if round%2 == 0 {
			w.Kill(w.AwaitProcess(victims[round/2%len(victims)]).PID)
		} else {
			w.killEverything()
		}
		for line := range strings.Lines(run.Wait().Stdout) {
			if fields := strings.Fields(line); len(fields) == 3 {
				synced = append(synced, fields[1])
			}
		}
		if random.IntN(2) == 0 && round < kills-1 {
			continue // the resume has to recover it
		}
		patch := w.Bromure("diff", "victim").OK().Stdout
		if i := slices.IndexFunc(synced, func(name string) bool { return !strings.Contains(patch, "\n+"+name+"\n") }); i >= 0 {
			t.Fatalf("after kill %d, %s is lost", round, synced[i])
		}
		wantNotIn(t, patch, "-the host's edit")
	}
	for _, name := range edited {
		w.WantFile(name, "the host's edit\n")
	}
}

func TestKillsAtRandomMomentsLoseNoSyncedFile(t *testing.T) { killAtRandom(t, 1, 4) }

func TestCompareCountsOnlyTheTimeThatIsKnownToHaveRun(t *testing.T) {
	w := newWorld(t)
	start := time.Now()
	w.Guest("echo work > work.txt; sleep 1", "--name", "sound").OK()
	spent := time.Since(start)
	w.Settle()
	w.Start(guestArgs("echo work > work.txt; sync; echo ready; read", "--name", "crashed")...).Await("ready")
	w.killEverything()
	w.resumeWith("true", "crashed").OK()
	start = time.Now()
	w.resumeWith("sleep 1", "sound").OK()
	spent += time.Since(start)

	attempts := decode[[]struct {
		Seconds float64 `json:"run_seconds"`
	}](w.Bromure("compare", "sound", "crashed", "--json").OK())
	if ran := attempts[0].Seconds; ran < 2 || ran > spent.Seconds() || attempts[1].Seconds != 0 {
		t.Errorf("the times are %v, after runs of the first that took %s", attempts, spent)
	}
	if table := w.Bromure("compare", "sound", "crashed").OK().Stdout; !regexp.MustCompile(`\nTIME +\w+s +-\n`).MatchString(table) {
		t.Errorf("the table is:\n%s", table)
	}
}

func TestUnsyncedWorkSurvivesAKillAfterFiveSecondsAndOnlyADiscardRemovesIt(t *testing.T) {
	w := newWorld(t)
	run := w.Start(guestArgs(`echo work > work.txt; sleep 5; echo ready; read`, "--name", "job")...)
	run.Await("ready")
	w.killEverything()
	w.Bromure("gc", "--age", "1ms", "--size", "1K").OK()
	if state := w.Sandbox("job").State; state != "interrupted" {
		t.Errorf("the sandbox is %s", state)
	}
	review := w.Terminal("review")
	review.Await("c apply 1 change")
	review.Type("q")
	review.Exits(0)
	w.Bromure("gc", "--age", "1ms", "--size", "1K").OK()
	w.wantPending("job", "map[work.txt:added]")
	w.Bromure("discard").OK()
	if left := w.Sandboxes(); len(left) > 0 {
		t.Errorf("a discard left %+v", left)
	}
}

func TestWhatWasShownOrAppliedOutlastsAKill(t *testing.T) {
	w := newWorld(t)
	w.Commit("Start")
	run := w.Start(guestArgs(`echo work > n; echo ready; read; echo shown > m; git add m; git commit -qm Shown; echo again; read`, "--name", "job")...)
	run.Await("ready")
	w.Bromure("apply").OK()
	run.Send("\n")
	run.Await("again")
	w.wantPending("job", "map[m:added]")
	w.killEverything()
	w.wantPending("job", "map[m:added]")
	w.Bromure("apply").OK().Says("1 commit")
	w.WantFile("n", "work\n")
}

func TestAResumeThatIsCutShortSendsInAllEditsOrNone(t *testing.T) {
	const edits = 150
	w := newWorld(t)
	writeAll := func(content string) {
		for n := range edits {
			w.Write(fmt.Sprintf("d%d/f%d", n%5, n), strings.Repeat(content+"\n", 2000))
		}
	}
	writeAll("first")
	w.Guest("echo work > work.txt", "--name", "job").OK()
	for _, cut := range []struct {
		name string
		do   func(*job)
	}{
		{"interrupted", func(resume *job) { resume.Signal(syscall.SIGINT) }},
		{"killed", func(*job) { w.killEverything() }},
	} {
		w.Settle()
		writeAll(cut.name)
		resume := w.Start("resume", "job", "--", "sleep", "9999")
		w.Eventually("the edits to be on their way", func() bool {
			notes, _ := filepath.Glob(w.StateDir() + "/sandboxes/*/changes/incoming")
			return len(notes) > 0
		})
		time.Sleep(200 * time.Millisecond)
		cut.do(resume)
		resume.Wait()
		w.wantPending("job", "map[work.txt:added]")
		count := `grep -rl ` + cut.name + ` . | wc -l; find . -name '.bromure*'`
		if got := w.resumeWith(count, "job", "--as-is").OK().Stdout; got != "0\n" && got != fmt.Sprintln(edits) {
			t.Errorf("once %s, the guest has %q of the edits", cut.name, got)
		}
		wantIn(t, w.resumeWith(count, "job").OK().Stdout, fmt.Sprintln(edits))
		w.wantPending("job", "map[work.txt:added]")
	}
}
