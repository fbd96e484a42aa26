package mirror

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"testing"
	"time"
)

// goSources makes the project a repository of Go's src and test folders, or
// uses the one that $BROMURE_BENCH_PROJECT names, which gains one untracked file.
func goSources(b *testing.B) *world {
	w := newWorld(b)
	if root := os.Getenv("BROMURE_BENCH_PROJECT"); root != "" {
		w.root = root
		b.Cleanup(func() { _ = os.Remove(w.path("edited.txt")) })
		return w
	}
	goRoot, err := exec.Command("go", "env", "GOROOT").Output()
	must(b, err)
	w.sh(fmt.Sprintf("cp -R %[1]q/src %[1]q/test .; chmod -R u+w .", goRoot[:len(goRoot)-1]))
	w.commit()
	time.Sleep(time.Second) // so that git's own index is not racy
	w.sh("git status")
	return w
}

// compare times the refresh and a command by turns, and reports the ratio of their medians.
func compare(b *testing.B, w *world, prepare func(), unit string, command ...string) {
	var ours, theirs []time.Duration
	for b.Loop() {
		b.StopTimer()
		prepare()
		cmd := exec.Command(command[0], command[1:]...)
		cmd.Dir, cmd.Env = w.root, []string{"HOME=" + w.home}
		start := time.Now()
		must(b, cmd.Run())
		theirs = append(theirs, time.Since(start))
		b.StartTimer()
		start = time.Now()
		w.refresh(Options{})
		ours = append(ours, time.Since(start))
	}
	slices.Sort(ours)
	slices.Sort(theirs)
	b.ReportMetric(float64(ours[len(ours)/2])/float64(theirs[len(theirs)/2]), unit)
}

func BenchmarkRefresh(b *testing.B) {
	w := goSources(b)
	edit := func() { w.write("edited.txt", fmt.Sprint(w.leases)) }
	status := []string{"git", "--no-optional-locks", "status", "--porcelain"}
	w.refresh(Options{})
	b.Run("unchanged", func(b *testing.B) { compare(b, w, w.releaseAll, "x-git-status", status...) })
	b.Run("one edit", func(b *testing.B) {
		compare(b, w, func() { w.releaseAll(); edit() }, "x-git-status", status...)
	})
	b.Run("one edit, leased", func(b *testing.B) { compare(b, w, edit, "x-git-status", status...) })
	b.Run("first", func(b *testing.B) {
		// Nothing is removed in between: ext4 is slow to reuse inodes just freed.
		compare(b, w, func() { w.store = fmt.Sprint(w.base, "/store", w.leases) }, "x-cp", "sh", "-c", `cp -a . "$(mktemp -d "$0/copy.XXXXXX")"`, w.base)
	})
	b.Run("open and ask", func(b *testing.B) {
		dir := w.refresh(Options{}).Dir
		for b.Loop() {
			m, err := Open(dir)
			must(b, err)
			if !m.Ignored("src/net/node_modules/x", false) || m.LeftOut("src/net/net.go") {
				b.Fatal("wrong answer")
			}
		}
	})
}

func BenchmarkRefreshTiny(b *testing.B) {
	w := newWorld(b)
	w.commit("main.go", "package main\n", "go.mod", "module tiny\n")
	b.Run("unchanged", func(b *testing.B) {
		compare(b, w, w.releaseAll, "x-git-status", "git", "--no-optional-locks", "status")
	})
	b.Run("one edit", func(b *testing.B) {
		compare(b, w, func() { w.releaseAll(); w.write("main.go", fmt.Sprint(w.leases)) }, "x-git-status", "git", "--no-optional-locks", "status")
	})
}
