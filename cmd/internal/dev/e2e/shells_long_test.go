//go:build long

package e2e

import (
	"os"
	"os/exec"
	"runtime"
	"strings"
	"testing"

	"bromure/cmd/internal/dev/mockmodel"
)

func TestRealAgentThroughAnAliasAndAWrapper(t *testing.T) {
	w, model := agentWorld(t, "claude", "", mockmodel.Options{Command: writeGreeting})
	w.Setenv("ANTHROPIC_API_KEY", realKey)
	w.Setenv("ANTHROPIC_BASE_URL", model.URL)
	// On this PATH, the host has no copy of the agent.
	bin := installOnPath(w)
	w.Setenv("PATH", bin)
	for _, tool := range []string{"git", "cat", map[string]string{"amd64": "qemu-system-x86_64", "arm64": "qemu-system-aarch64"}[runtime.GOARCH]} {
		if path, err := exec.LookPath(tool); err == nil {
			must(t, os.Symlink(path, bin+"/"+tool))
		}
	}
	w.Do(w.Shell(`shopt -s expand_aliases; alias claude='bromure run -- claude'
		echo piped words | claude -p 'quoted  "words"' | cat`)).OK().Prints(mockmodel.Reply + "\n")
	if !model.Saw("piped words") || !model.Saw(`quoted  \"words\"`) {
		t.Error("the prompt did not reach the model as it was typed")
	}
	wantGreetingHeldBack(w, model)

	r := w.Do(w.Shell(`eval "$(bromure shell-init bash)"; claude --version`)).OK()
	wantIn(t, r.Stdout, mockmodel.ClaudeVersion)
	wantNotIn(t, r.Stderr, "outside the sandbox")
}

// Perl stands in for an agent: it is in the guest's image, and starts quickly.
func TestAliasesAndWrappersInRealShells(t *testing.T) {
	home := newWorld(t)
	home.Write("src/edited", "one\n")
	home.Write("script", `$| = 1; $SIG{CONT} = sub { print "resumed\n" };
		print "on ", qx(hostname), map("[$_]", @ARGV), "\n"; print "got ", scalar <STDIN>; exit 3`)
	home.Guest(`echo two >> src/edited; touch 'src/e$(touch run)'`, "--name", "first-attempt").OK()
	installOnPath(home)
	inEachShell(t, func(t *testing.T, shell realShell) {
		c := home.For(t).OnTerminal(shell.command(home, "-i"), 120, 60)
		enter := func(line, want string) {
			t.Helper()
			c.Type(line + "\r")
			c.Await(want)
		}
		cleared := 0
		afresh := func() {
			t.Helper()
			cleared++
			mark := strings.Repeat("=", cleared)
			enter(`printf '\033[H\033[2J%s\n' 'clear'`+`'`+mark+`.'`, "clear"+mark+".")
		}
		enter(`alias agent='bromure run -- perl'; `+shell.loads(" perl")+`; echo lo'aded'`, "loaded")

		enter(`echo piped | agent script 'a b' '' --name -- '*' | tr a-z A-Z; echo fin'ished'`, "finished")
		wantIn(t, c.Text(), "ON BROMURE", "[A B][][--NAME][--][*]", "GOT PIPED")

		for _, command := range []string{"agent", "perl"} {
			afresh()
			enter(command+` script 'a b' ''; echo ba'ck'`, "[a b][]")
			c.Await("on bromure")
			c.Type("\x1a")
			c.Await(map[string]string{"bash": "back", "zsh": "suspended", "fish": "back"}[shell.name])
			enter(`echo in the' 'shell`, "in the shell")
			enter(`fg; echo "status `+shell.status+`."`, "resumed")
			enter("typed", "got typed")
			// fish's fg gives no job's status, and zsh's gives no function's.
			if shell.name == "fish" || shell.name == "zsh" && command == "perl" {
				c.Await("status 0.")
			} else {
				c.Await("status 3.")
			}
		}

		for _, completion := range [][2]string{
			{"shell-i", "shell-init"},
			{"diff fi", "diff first-attempt"},
			{"apply first-attempt -- src/e", "-- src/edited"},
			{"run --net ag", "--net agent"},
			{"run -- cla", "-- claude"},
		} {
			afresh()
			c.Type("bromure " + completion[0] + "\t")
			c.Await(completion[1])
			c.Type("\x15")
		}
		home.WantAbsent("run")
	})
}
