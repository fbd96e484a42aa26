package e2e

import (
	"os"
	"os/exec"
	"strings"
	"testing"
)

// A realShell says how one shell spells what the tests need.
type realShell struct {
	name string
	// bare keeps the machine's own start-up files out.
	bare []string
	// init loads shell-init with the arguments at %s, and status is the last command's.
	init, status string
}

func inEachShell(t *testing.T, test func(*testing.T, realShell)) {
	for _, shell := range []realShell{
		{"bash", []string{"--norc", "--noprofile"}, `eval "$(bromure shell-init bash%s)"`, "$?"},
		{"zsh", []string{"-f"}, `eval "$(bromure shell-init zsh%s)"`, "$?"},
		{"fish", []string{"--no-config"}, `bromure shell-init fish%s | source`, "$status"},
	} {
		t.Run(shell.name, func(t *testing.T) {
			if _, err := exec.LookPath(shell.name); err != nil {
				t.Skip(shell.name, "is not installed")
			}
			test(t, shell)
		})
	}
}

func (s realShell) loads(commands string) string { return strings.Replace(s.init, "%s", commands, 1) }

func (s realShell) command(w *world, args ...string) *exec.Cmd {
	return w.Command(s.name, append(s.bare, args...)...)
}

// installOnPath puts bromure in a folder at the front of PATH, and returns that.
func installOnPath(w *world) string {
	bin := w.Root + "/bin"
	must(w.T, os.MkdirAll(bin, 0o755))
	must(w.T, os.Symlink(w.Binary, bin+"/bromure"))
	w.Setenv("PATH", bin+":"+os.Getenv("PATH"))
	return bin
}

func TestWrappersRunManagementCommandsOnTheHost(t *testing.T) {
	inEachShell(t, func(t *testing.T, shell realShell) {
		w := emptyWorld(t)
		bin := installOnPath(w)
		for _, agent := range []string{"claude", "codex"} {
			w.WriteMode(bin+"/"+agent, "#!/bin/sh\nprintf '[%s]' "+agent+" \"$@\"; cat; exit 7\n", 0o755)
		}
		r := w.Do(shell.command(w, "-c", "alias claude='echo unsandboxed'\n"+shell.loads("")+`
			echo in | claude mcp add 'a b' '' '*' -- -x; echo "status `+shell.status+`"
			codex login </dev/null; claude --version </dev/null; alias | grep -c unsandboxed`))
		r.Prints("[claude][mcp][add][a b][][*][--][-x]in\nstatus 7\n[codex][login][claude][--version]0\n")
		if said := strings.Count(r.Stderr, "outside the sandbox"); said != 3 || strings.Count(r.Stderr, "\n") != 3 {
			t.Errorf("want one line for each of three commands from %s", r)
		}
	})
}

func TestShellInitRefusesWhatItCannotWrite(t *testing.T) {
	w := emptyWorld(t)
	w.Bromure("shell-init").Refuses(2, "bash, zsh or fish")
	w.Bromure("shell-init", "csh").Refuses(2, "bash, zsh or fish")
	for _, name := range []string{"a;b", "$(x)", "", "bromure", "./tool"} {
		w.Bromure("shell-init", "zsh", name).Refuses(2, "plain name")
	}
	w.WantAbsent(w.StateDir())
}

func TestCompletionsFollowEachCommandsUsage(t *testing.T) {
	w := newWorld(t)
	w.Write("docs/a.md", "a\n")
	w.Commit("Start")
	w.Guest(`mkdir -p src/deep; touch src/deep/x src/y 'src/$(z)' $'src/a\nb' docs/b.md top`, "--name", "one").OK()
	for line, want := range map[string]string{
		"review ":                  "one",
		"review one ":              "",
		"discard o":                "one",
		"apply one ":               "--",
		"apply -- ":                "docs/ src/ top",
		"apply one -- top src/":    "src/deep/ src/y",
		"apply missing -- ":        "",
		"run --name x -- co":       "codex",
		"run -- claude co":         "",
		"run --accel ":             "auto kvm tcg",
		"shell-init ":              "bash zsh fish",
		"shell-init zsh cla":       "claude",
		"docs:apply -- ":           "../ b.md",
		"elsewhere:log o":          "one",
		"elsewhere:apply one -- t": "top",
	} {
		from := w
		if dir, rest, moved := strings.Cut(line, ":"); moved {
			from, line = w.In(map[string]string{"docs": "docs", "elsewhere": w.Home}[dir]), rest
		}
		printed := from.Bromure(append([]string{"__completeNoDesc"}, strings.Split(line, " ")...)...).OK().Stdout
		offered, _, _ := strings.Cut(printed, ":")
		if got := strings.Join(strings.Fields(offered), " "); got != want {
			t.Errorf("%q completes to %q, want %q", line, got, want)
		}
	}
}

// This is what a new shell pays, process and all.
func BenchmarkShellInit(b *testing.B) {
	for b.Loop() {
		cmd := exec.Command(binary, "shell-init", "zsh")
		cmd.Env = []string{"HOME=" + b.TempDir()}
		must(b, cmd.Run())
	}
}
