package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
)

// eachCut restores every nth image, and the last, and checks it.
func (w *world) eachCut(images []diskImage, nth int, check func(w *world, last bool)) {
	w.T.Logf("%d images", len(images))
	for i, image := range images {
		if last := i == len(images)-1; i%nth == nth/2 || last {
			w.T.Run(fmt.Sprint("cut ", i), func(t *testing.T) {
				w.For(t).Restore(image)
				check(w.For(t), last)
			})
		}
	}
}

// opens returns a sandbox's patch, and wants no word of damage.
func (w *world) opens(sandbox string) string {
	w.T.Helper()
	r := w.Bromure("diff", sandbox).OK()
	wantNotIn(w.T, r.Stderr, "damaged", "may lack")
	return r.Stdout
}

func cutPowerDuringARun(t *testing.T, nth int) {
	w := newWorld(t)
	w.Write("a", "host\n")
	w.Commit("Start")
	w.eachCut(w.PowerCuts(guestArgs(`echo guest >> a; git commit -qam Work; echo new > n`, "--name", "job")...), nth, func(w *world, last bool) {
		listed := w.Bromure("ls", "--json").OK()
		wantNotIn(w.T, listed.Stderr+listed.Stdout, "damaged", "gone")
		if stored, _ := filepath.Glob(w.StateDir() + "/sandboxes/*/changes/result"); len(stored) > 0 || last {
			wantIn(w.T, w.opens("job"), " host\n+guest\n", "+new\n")
			wantIn(w.T, w.resumeWith("cat a n; git log --format=%s", "job").OK().Stdout, "host\nguest\nnew\nWork\nStart\n")
			return
		}
		if len(w.Sandboxes()) > 0 {
			wantNotIn(w.T, w.opens("job"), "-host")
		}
		wantIn(w.T, w.Guest("cat a; git log --format=%s").OK().Stdout, "host\nStart\n")
	})
}

func cutPowerDuringAResume(t *testing.T, nth int) {
	w := newWorld(t)
	w.Write("a", numberedLines(nil))
	w.Guest(`echo guest >> a`, "--name", "job").OK()
	w.Settle()
	w.Write("a", numberedLines(map[int]string{1: "host"}))
	w.Write("b", "host\n")
	w.eachCut(w.PowerCuts("resume", "job", "--", "true"), nth, func(w *world, _ bool) {
		patch := w.opens("job")
		wantIn(w.T, patch, "+guest\n")
		wantNotIn(w.T, patch, "host")
		wantIn(w.T, w.resumeWith("cat a b", "job").OK().Stdout, numberedLines(map[int]string{1: "host"})+"guest\nhost\n")
	})
}

func TestAPowerCutDuringARunLeavesASandboxThatOpens(t *testing.T) { cutPowerDuringARun(t, 40) }

func TestAPowerCutDuringAnApplyOrAnUndoEndsBeforeOrAfter(t *testing.T) {
	w := newWorld(t)
	for _, name := range []string{"merged", "old/moved", "swap", "linked", "d/deleted"} {
		w.Write(name, strings.ReplaceAll(numberedLines(nil), "line", name))
	}
	must(t, os.Link(w.Path("linked"), w.Root+"/other name"))
	w.Guest(`echo guest | tee -a merged linked; mv old new; rm -r swap d; mkdir swap; echo in > swap/in`, "--name", "job").OK()
	w.Settle()
	w.Write("merged", "host\n"+w.Read("merged"))
	before, patch := w.Tree(w.Project), w.opens("job")
	applying := w.PowerCuts("apply")
	after := w.Tree(w.Project)
	undoing := w.PowerCuts("undo")
	outcomes := map[bool]int{}
	w.eachCut(append(applying, undoing...), 1, func(w *world, _ bool) {
		pending := w.opens("job")
		applied := !reflect.DeepEqual(w.Tree(w.Project), before)
		if outcomes[applied]++; applied {
			w.WantTree(after, w.Project)
			wantNotIn(w.T, pending, "diff")
			w.Bromure("undo").OK()
		}
		w.WantTree(before, w.Project)
		wantIn(w.T, w.opens("job"), patch)
	})
	if len(outcomes) != 2 {
		t.Errorf("the outcomes are %v; want some of each", outcomes)
	}
}
