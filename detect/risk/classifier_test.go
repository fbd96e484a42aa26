package risk

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func TestNames(t *testing.T) {
	for level, names := range map[Level][]string{
		Never: {".git", ".git/hooks/pre-commit", ".vscode/.git/config", ".g\u200cit/config", ".git./config", ".git /x", "git~1/config", `a\.git\config`, ".git::$INDEX_ALLOCATION/x",
			".hg/hgrc", ".jj/repo/config.toml", ".sl/config", ".svn/wc.db"},
		Guarded: {
			".envrc", ".env", ".env.local", ".vscode/settings.json", ".claude", ".claude/settings.json", ".claude/CLAUDE.md", ".mcp.json", ".codex/config.toml",
			".cursor/mcp.json", ".devcontainer/devcontainer.json", ".github/hooks/a.json", ".husky/pre-commit", ".gitattributes", ".gitmodules", ".bromure.toml",
			".v\u017fcode/tasks.json", ".hus\u212ay/x", ".env\ufeffrc", ".gitattribute\u017f", ".pre-commit-con\ufb01g.yaml",
			".cargo/config.toml", "mise.local.toml", "a.code-workspace", "lefthook.yml", ".npmrc", ".github/workflows/.envrc",
			".qwen/settings.json", ".a-new-tool/hooks/start", ".a-new-tool/config",
		},
		Labelled: {"package.json", "go.mod", "Cargo.lock", "Makefile", "build.rs", "vite.config.ts", "requirements-dev.txt", ".github/workflows/ci.yml", "CLAUDE.md", "AGENTS.md"},
		None:     {"main.go", ".gitignore", ".github/README.md", "a.git/x", "hooks/use.ts", ".env.example", ".env/bin/x", "environment.go", "vscode/x", "caf\xe9", "config.ts"},
	} {
		for _, name := range names {
			for _, form := range []string{name, "deep/er/" + name, strings.ToUpper(name)} {
				if v := Path(form); v.Level != level || (v.Reason == "") != (level == None) {
					t.Errorf("Path(%q) = %v, want %v", form, v, level)
				}
			}
		}
	}
}

// newProject runs script in a new repository, with an empty home folder.
func newProject(t testing.TB, script string) string {
	t.Helper()
	t.Setenv("HOME", t.TempDir())
	t.Setenv("XDG_CONFIG_HOME", "")
	t.Setenv("GIT_CONFIG_NOSYSTEM", "1")
	dir, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	cmd := exec.Command("sh", "-ec", "git init -q --template= project; cd project; "+script)
	cmd.Dir = dir
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	return filepath.Join(dir, "project")
}

func TestClassify(t *testing.T) {
	// Each change is its expected level, then "path", "path -> target" or "-path".
	for name, test := range map[string]struct {
		setup   string
		changes []string
	}{
		"hooks folder": {"git config core.hooksPath tools/hóoks", []string{"guarded tools/hóoks/new", "guarded Tools/HO\u0301OKS/x", "none tools/other"}},
		"scripts that a hook calls": {
			`mkdir .husky tools; printf '# not tools/old.sh\n./tools/check.sh\nnpm run lint\n' > .husky/pre-commit; echo '. "$(dirname "$0")/lib.sh"' > tools/check.sh
			echo '{"scripts": {"lint": "node tools/lint.js", "build": "node tools/build.js"}}' > package.json; touch tools/lib.sh tools/old.sh tools/lint.js tools/build.js`,
			[]string{"guarded tools/check.sh", "guarded tools/lib.sh", "guarded tools/lint.js", "none tools/build.js", "none tools/old.sh"},
		},
		"scripts by way of other tools": {
			`mkdir .husky web tools; touch web/w.sh tools/check.py
			printf 'npx lint-staged\nnpm --silent test\ncd web && ./w.sh\nmake check\npython -m tools.check\n' > .husky/pre-commit
			echo '{"scripts": {"pretest": "sh pre.sh"}, "lint-staged": {"*.js": ["node staged.js"]}}' > package.json
			printf 'check: first\n\t@./check.sh\nfirst:\n\tsh first.sh\nother:\n\tsh other.sh\n' > Makefile`,
			[]string{
				"guarded staged.js", "guarded pre.sh", "guarded web/w.sh", "guarded Makefile", "guarded check.sh", "guarded first.sh",
				"guarded tools/check.py", "none other.sh",
			},
		},
		"an agent's hook": {
			`mkdir .claude; echo '{"hooks": {"Stop": [{"hooks": [{"command": "$CLAUDE_PROJECT_DIR/tools/done.py"}]}]}}' > .claude/settings.json`,
			[]string{"guarded tools/done.py", "none tools/other.py"},
		},
		"unreadable config":    {"git config core.hooksPath ci; echo '[broken' >> .git/config", []string{"guarded ci/pre-commit", "guarded main.go"}},
		"hooks set globally":   {"git config --global core.hooksPath ci", []string{"guarded ci/pre-push"}},
		"hooks at the top":     {"git config core.hooksPath .", []string{"guarded pre-commit", "none main.go"}},
		"hooks behind a link":  {"mkdir real; ln -s real via; git config core.hooksPath via/h", []string{"guarded real/h/x", "guarded via -> other", "guarded other/h/x", "none real/x"}},
		"hooks by a new link":  {"git config core.hooksPath tools/h", []string{"guarded tools -> lib", "guarded lib/h/x", "none lib/x"}},
		"hook that is a link":  {"mkdir .git/hooks; ln -s ../../scripts/check .git/hooks/pre-commit", []string{"guarded scripts/check", "none scripts/other"}},
		"hooks of a worktree":  {"mkdir .git/hooks; ln -s ../../h .git/hooks/pre-push; git init -q sub; git -C sub config core.hooksPath ci", []string{"guarded sub/ci/x", "none ci/x", "guarded h"}},
		"git folder elsewhere": {"mv .git .bare; echo gitdir: .bare > .git", []string{"guarded .bare/hooks/x", "guarded .bare/config"}},
		"includes": {
			`git config include.path ../common.cfg; git config includeIf.onbranch:x.path ../later.cfg; printf '[include]\npath = conf/inner\n' > common.cfg`,
			[]string{"guarded common.cfg", "guarded later.cfg", "guarded conf/inner", "none other.cfg"},
		},
		"commands": {
			`git config core.fsmonitor tools/watch; git config filter.x.clean 'python3 "my tools/clean.py" %f'; touch run
			git config diff.x.textconv 'sh run'; git config alias.a '!"$(git rev-parse --show-toplevel)/bin/a"'; git config alias.l 'log docs/x'`,
			[]string{"guarded tools/watch", "guarded my tools/clean.py", "guarded run", "guarded bin/a", "none docs/x", "none tools/x", "none sh"},
		},
		"dotfiles": {`ln -s "$PWD/bashrc" "$HOME/.bashrc"; touch bashrc; ln -s "$PWD" "$HOME/.all"`, []string{"guarded bashrc", "none notes"}},
		"targets of guarded links": {
			"mkdir -p a .claude conf/editor; ln -s ../env.sh a/.envrc; ln -s ../skills .claude/skills; ln -s conf/editor .vscode; ln -s ../../tasks conf/editor/tasks.json; ln -s docs/notes CLAUDE.md",
			[]string{"guarded env.sh", "guarded skills/x/run.sh", "guarded conf/editor/new.json", "guarded tasks", "guarded -env.sh", "labelled docs/notes", "none conf/x"},
		},
		"half a name linked":    {"ln -s gh .github", []string{"guarded gh/hooks/a.json", "none gh/README.md"}},
		"new guarded link":      {"", []string{"guarded .envrc -> one", "guarded one -> two", "guarded two", "none three"}},
		"detours hide nothing":  {"ln -s common/env .envrc", []string{"guarded COMMON -> common/../common", "guarded common/env"}},
		"through a link":        {"ln -s .vscode docs; ln -s .git/hooks h; ln -s .. up; ln -s lib src", []string{"guarded docs/tasks.json", "never h/pre-commit", "guarded up/x", "none src/x"}},
		"link becomes a folder": {"ln -s .. up; ln -s .git/hooks h", []string{"none -up", "none up/x", "none -h", "guarded h/pre-commit"}},
		"new links": {"mkdir -p a/b; ln -s ../.. a/b/top", []string{
			"guarded out -> ../x", "guarded abs -> /etc", "none a/up -> ../README", "none inside -> ROOT/a", "guarded near -> ROOT-other/a",
			"guarded sly -> a/b/top/..", "none dot -> .", "guarded chain -> dot/..", "guarded g -> .git/config", "guarded leak -> .env", "guarded loop -> loop",
		}},
		"bare repository": {"", []string{"guarded x/HEAD", "guarded x/objects/a", "guarded x/refs/b", "guarded x/config", "guarded x/hooks/a", "none x/README", "none y/HEAD", "none y/config"}},
		"bare in parts":   {"mkdir -p x/objects x/refs y; touch y/HEAD y/commondir", []string{"guarded x/head", "guarded y/config", "none -y/HEAD"}},
		"outside":         {"", []string{"never ../x", "never /x"}},
	} {
		t.Run(name, func(t *testing.T) {
			root := newProject(t, test.setup)
			var changes []Change
			for _, line := range test.changes {
				var c Change
				_, line, _ = strings.Cut(line, " ")
				c.Path, c.Link, _ = strings.Cut(strings.Replace(line, "ROOT", root, 1), " -> ")
				c.Path, c.Deleted = strings.CutPrefix(c.Path, "-")
				changes = append(changes, c)
			}
			for i, v := range NewClassifier(root).Classify(changes) {
				if !strings.HasPrefix(test.changes[i], v.Level.String()+" ") || (v.Reason == "") != (v.Level == None) {
					t.Errorf("want %q, got %v", test.changes[i], v)
				}
			}
		})
	}
}

func TestReasonNamesTheLink(t *testing.T) {
	got := NewClassifier(newProject(t, "ln -s env.sh .envrc")).Classify([]Change{{Path: "env.sh"}})[0].Reason
	if want := "target of the symlink .envrc: a shell runs this on entering the folder"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func BenchmarkClassify10000Paths(b *testing.B) {
	c := NewClassifier(newProject(b, "ln -s env.sh .envrc"))
	changes := make([]Change, 10_000)
	for i := range changes {
		changes[i].Path = fmt.Sprintf("src/part%d/inner%d/File%d.go", i/500, i/10, i)
	}
	for b.Loop() {
		c.Classify(changes)
	}
}

func TestAManifestIsGuardedOnlyWhereAHookRunsIt(t *testing.T) {
	classifier := NewClassifier(newProject(t, `mkdir .husky; echo 'npm run lint' > .husky/pre-commit; echo '{"scripts": {"lint": "eslint"}}' > package.json`))
	for content, want := range map[string]Level{
		`{"scripts": {"lint": "eslint", "build": "tsc"}, "dependencies": {"a": "1"}}`: Labelled,
		`{"scripts": {"lint": "touch ran"}}`:                                          Guarded,
		`{"scripts": {"lint": "eslint", "prelint": "touch ran"}}`:                     Guarded,
	} {
		if got := classifier.Classify([]Change{{Path: "package.json", Read: func() string { return content }}})[0]; got.Level != want {
			t.Errorf("%s: %v", content, got)
		}
	}
}
