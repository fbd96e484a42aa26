package mirror

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"bromure/detect/secret"
	"bromure/sync/mirror/internal/ignore"
)

func TestDependencyFoldersAreLeftOut(t *testing.T) {
	w := parallelWorld(t)
	w.write("package.json", "{}", "node_modules/x/marker", "native", "web/node_modules/marker", "native", ".venv/bin/python", "native",
		"env/pyvenv.cfg", "native", "target/CACHEDIR.TAG", "native", "docs/env/page.md", "", "docs/target/page.md", "", "lib/venv/source.py", "")
	m := w.refresh(Options{})
	equal(t, files(t, m), []string{"docs/env/page.md", "docs/target/page.md", "lib/venv/source.py", "package.json"})
	equal(t, m.Notices(), []string{"left out as installed dependencies or caches: .venv/, env/, node_modules/, target/ and 1 more (--include shares them)"})
	for path, want := range map[string][2]bool{
		"node_modules": {true, true}, "web/node_modules/new/file": {true, true}, "env/lib": {true, true}, "web": {},
		"new/node_modules": {false, true}, "new/venv": {false, true}, "docs/env": {}, "lib/venv": {}, "node_modules2": {},
	} {
		if got := [2]bool{m.LeftOut(path), m.Ignored(path, true)}; got != want {
			t.Errorf("%s: left out, ignored = %v", path, got)
		}
	}
}

func TestUntrackedSecretsAreLeftOut(t *testing.T) {
	w := parallelWorld(t)
	w.commit("testdata/server.key", "a fixture", ".env.test", "a fixture")
	const key = "-----BEGIN PRIVATE KEY----- invented-key"
	secrets := []string{".env", "api/.env.local", "prod.env", ".ENV.Production", ".envrc", "id_ed25519", "tls.key", "tls.pem", ".netrc", ".aws/credentials", "service-account.json"}
	for _, name := range secrets {
		w.write(name, key)
	}
	w.write(".npmrc", "//example.com/:_authToken=invented-key", "web/.npmrc", "engine-strict=true", ".env.example", "",
		"id_ed25519.pub", "", "ca.pem", "-----BEGIN CERTIFICATE-----", "environment.go", "", "id_rsa_test.go", "")
	m := w.refresh(Options{})
	nowhere(t, m, "invented-key")
	equal(t, files(t, m), []string{".env.example", ".env.test", "ca.pem", "environment.go", "id_ed25519.pub", "id_rsa_test.go", "testdata/server.key", "web/.npmrc"})
	for _, name := range secrets {
		equal(t, m.LeftOut(name), true)
	}
	equal(t, m.Notices(), []string{"left out as likely secrets: .ENV.Production, .aws/, .env, .envrc and 8 more (--include shares them once, `bromure include` for good)"})
}

func TestTrackedFilesSurviveIgnoreRules(t *testing.T) {
	w := parallelWorld(t)
	w.commit(".gitignore", "build/\n*.log\nout\n", "build/deep/kept.txt", "", "kept.log", "", "node_modules/vendored.js", "")
	w.write("build/deep/product", "", "build/cache/x", "", "out/x", "", "debug.log", "", "node_modules/new.js", "", "global/x", "", "local/x", "",
		w.home+"/.config/git/ignore", "global/\n", ".git/info/exclude", "/local\n")
	m := w.refresh(Options{})
	equal(t, files(t, m), []string{".gitignore", "build/deep/kept.txt", "kept.log", "node_modules/new.js", "node_modules/vendored.js"})
	w.sameStatus(m)

	// The answers come from the mirror alone.
	must(t, os.RemoveAll(w.host))
	must(t, os.RemoveAll(w.home))
	m, err := Open(m.Dir)
	must(t, err)
	for path, want := range map[string]bool{
		"build/": false, "build/deep/": false, "build/deep/kept.txt": false, "build/deep/kept.txt2": true, "build/new/": true, "build/a": true,
		"kept.log": false, "debug.log": true, "new/dir/x.log": true, "node_modules/other.js": false, "global/x": true, "local/": true, "src/local/": false,
		"src/build": false, "src/build/": true,
	} {
		name, dir := strings.CutSuffix(path, "/")
		if got := m.Ignored(name, dir); got != want {
			t.Errorf("Ignored(%q) = %v", path, got)
		}
	}
	equal(t, []bool{m.LeftOut("build"), m.LeftOut("build/deep/product"), m.LeftOut("build/cache/y")}, []bool{false, true, true})
}

func TestChangedRulesReachTheMirror(t *testing.T) {
	w := parallelWorld(t)
	w.commit("a.txt", "")
	w.write("out/x", "", ".env", "")
	for _, step := range []struct{ script, want string }{
		{"true", "a.txt out/x"},
		{"echo out > ~/ignore; git config --global core.excludesFile '~/ignore'", "a.txt"},
		{"git add -f .env out", "a.txt out/x"},
		{"git commit -qm Share", ".env a.txt out/x"},
		{"git rm -qr --cached .env out; echo '!out' > .git/info/exclude", "a.txt out/x"},
	} {
		w.sh(step.script)
		equal(t, strings.Join(files(t, w.refresh(Options{})), " "), step.want)
		w.releaseAll()
	}
}

func TestIncludeAndHide(t *testing.T) {
	w := parallelWorld(t)
	w.write(".gitignore", "dist/\ncache/\n", ".env", "", "dist/app.js", "", "dist/.env", "", "dist/cache/x", "", "dist/sub/data.json", "", "notes.md", "", "docs/notes.md", "")
	for name, c := range map[string]struct {
		Options
		want string
	}{
		"a secret":             {Options{Include: []string{".env"}}, ".env docs/notes.md notes.md"},
		"a folder, no secrets": {Options{Include: []string{"dist"}}, "dist/app.js dist/cache/x dist/sub/data.json docs/notes.md notes.md"},
		"a path in a folder":   {Options{Include: []string{"dist/sub/*.json"}}, "dist/sub/data.json docs/notes.md notes.md"},
		"hide at any depth":    {Options{Hide: []string{"notes.md"}}, ""},
		"hide a typed path":    {Options{Hide: []string{"./notes.md"}}, "docs/notes.md"},
		"hide a full path":     {Options{Hide: []string{w.root + "/docs/"}}, "notes.md"},
		"hide with exception":  {Options{Hide: []string{"*.md", "!/notes.md"}}, "notes.md"},
		"hide wins":            {Options{Include: []string{"dist", ".env"}, Hide: []string{".env", "sub", "cache", "*.md"}}, "dist/app.js"},
	} {
		if got := strings.Join(files(t, w.refresh(c.Options)), " "); strings.Join(strings.Fields(strings.Replace(got, ".gitignore", "", 1)), " ") != c.want {
			t.Errorf("%s: got %s", name, got)
		}
	}
}

func TestHidingGitHidesTheHistory(t *testing.T) {
	w := parallelWorld(t)
	w.commit("a.txt", "")
	w.sh("git worktree add -q ../linked")
	for _, w.root = range []string{w.root, w.host + "/linked"} {
		m := w.refresh(Options{Hide: []string{".git"}})
		equal(t, len(snapshot(t, m.ShareDir())), 2)
		equal(t, m.Notices()[0][:12], "hidden: .git")
	}
}

func TestSuggestedPatternMatchesItsFile(t *testing.T) {
	w := parallelWorld(t)
	for _, path := range []string{"plain/a.txt", "a b ", "it's", "[x]*?", "new\nline", "é\xff", `back\slash`, "$HOME{a,b}", "!x"} {
		typed := w.sh("printf %s " + patternFor(path))
		if !(*ignore.Rules)(nil).With("", typed, false).Match(path, false) {
			t.Errorf("%s does not match %q", patternFor(path), path)
		}
	}
}

func TestPipesAndTheStoreAreLeftOut(t *testing.T) {
	w := parallelWorld(t)
	w.write("a.txt", "")
	must(t, unix.Mkfifo(w.path("pipe"), 0o600))
	w.store = w.root + "/state/mirrors"
	m := w.refresh(Options{Include: []string{"*"}})
	equal(t, files(t, m), []string{"a.txt"})
	equal(t, m.Notices(), []string{"left out as sockets, pipes or devices: pipe", "left out as bromure's own: state/mirrors/"})
	equal(t, w.refresh(Options{}).Dir, m.Dir)
}

func TestIgnoredFollowsNoSymlink(t *testing.T) {
	w := parallelWorld(t)
	w.write("../outside/.gitignore", "*\n")
	w.sh(`ln -s "$PWD/../outside" link; ln -s "$PWD/../outside/.gitignore" .gitignore`)
	equal(t, w.refresh(Options{}).Ignored("link/file", false), false)
}

func TestIgnoredKnowsEveryTrackedFile(t *testing.T) {
	w := parallelWorld(t)
	name := func(i int) string { return fmt.Sprintf("out/%s/%d", strings.Repeat("x", 1+i%2*250), i) }
	for i := 0; i < 2*searchesOnDisk; i += 3 {
		w.write(name(i), "")
	}
	w.commit(".gitignore", "out\n")
	m := w.refresh(Options{})
	for i := range 2 * searchesOnDisk {
		if got := m.Ignored(name(i), false); got != (i%3 != 0) {
			t.Errorf("Ignored(%q) = %v", name(i), got)
		}
	}
}

func TestIgnoredFilesStayOutHoweverTheRuleIsSpelt(t *testing.T) {
	for _, rule := range []string{"secrets/*", "secrets/**", "/secrets/a.txt", "a.txt", "**/secrets/*.txt", "*\n!*/\n!*.go", "\ufeffsecrets/*\r\n", "[a].txt  "} {
		w := newWorld(t)
		w.commit(".gitignore", rule, "main.go", "")
		w.write("secrets/a.txt", "private words", "new.go", "")
		m := w.refresh(Options{})
		nowhere(t, m, "private words")
		equal(t, files(t, m), []string{".gitignore", "main.go", "new.go"})
		w.sameStatus(m)
	}
}

const inventedToken = "ghp_" + "a8Kd93nfL0wPx7Rt2VbK9mYc4Hd6JsQe51Zu"

func TestAVerdictFollowsTheContentAndTheIndex(t *testing.T) {
	w := parallelWorld(t)
	w.commit("a.txt", "")
	for _, step := range []struct{ script, want string }{
		{"echo harmless > notes", "a.txt notes"},
		{"echo " + inventedToken + " >> notes", "a.txt"},
		{"git add notes", "a.txt"},
		{"git commit -qm Share", "a.txt notes"},
		{"git reset -q HEAD~", "a.txt"},
		{"echo harmless > notes", "a.txt notes"},
		{"echo notes > .git/info/exclude", "a.txt"},
	} {
		w.sh(step.script)
		age()
		for range 2 {
			equal(t, strings.Join(files(t, w.refresh(Options{})), " "), step.want)
		}
		w.releaseAll()
	}
}

func TestAJournalGoesWhereItsDatabaseDoes(t *testing.T) {
	w := parallelWorld(t)
	page := strings.Repeat("\x00", 512)
	w.commit(".gitignore", "*-wal\nlocal.db\n", "app.db", page)
	w.write("app.db-wal", "x", "local.db", page, "local.db-journal", "x", "new.db", page, "new.db-wal", "\x00 "+inventedToken)
	equal(t, files(t, w.refresh(Options{})), []string{".gitignore", "app.db", "app.db-wal"})
}

func TestAnAgentsIgnoredFilesArriveWithoutCredentials(t *testing.T) {
	for _, rules := range []string{".claude/\n*.local.md\n", ".claude/**\nCLAUDE.local.md\n", "settings.local.json\n.claude/*\n*.local.*\n"} {
		w := newWorld(t)
		w.commit(".gitignore", rules+"out/\n")
		w.write("web/CLAUDE.local.md", "use "+inventedToken, ".claude/settings.local.json", "{}", ".claude/skills/x/SKILL.md", "", ".claude/skills/x/.env", "",
			".claude/worktrees/x/CLAUDE.local.md", "", ".claude/notes", "", "out/CLAUDE.local.md", "")
		m := w.refresh(Options{
			Personal: []string{"CLAUDE.local.md", ".claude/settings.local.json", ".claude/skills"},
			Redact:   func(_ string, content []byte) []byte { return secret.Redact(content) },
		})
		equal(t, files(t, m), []string{".claude/settings.local.json", ".claude/skills/x/SKILL.md", ".gitignore", "web/CLAUDE.local.md"})
		equal(t, read(t, m.Tree()+"/web/CLAUDE.local.md"), "use "+secret.Withheld)
		equal(t, m.Redacted("web/CLAUDE.local.md"), true)
	}
}

func TestHideMeansWhatAPersonMeans(t *testing.T) {
	w := parallelWorld(t)
	w.commit("api/customers.csv", "", "api/[id]/notes.txt", "", "data/raw.bin", "", "top.txt", "")
	w.sh("ln -s ../data api/link; ln -s ../top.txt api/alias")
	all, top := files(t, w.refresh(Options{})), w.root
	for _, c := range []struct{ cwd, typed, hidden string }{
		{"api", "./customers.csv", "api/customers.csv"},
		{"api", "../top.txt", "top.txt"},
		{"api", "./*.csv", "api/customers.csv"},
		{"", "./api/[id]/notes.txt", "api/[id]/notes.txt"},
		{"api", "[id]/", "api/[id]/notes.txt"},
		{"api/[id]", "./*.txt", "api/[id]/notes.txt top.txt"},
		{"", "api/link/raw.bin", "data/raw.bin"},
		{"api", "alias", "api/alias top.txt"},
		{"api", top + "/api/link/", "api/link data/raw.bin"},
		{"api", "./customer.csv", ""},
		{"", "nowhere", ""},
	} {
		w.root = filepath.Join(top, c.cwd)
		m := w.refresh(Options{Hide: []string{c.typed}})
		left := files(t, m)
		hidden := slices.DeleteFunc(slices.Clone(all), func(name string) bool { return slices.Contains(left, name) })
		if got := strings.Join(hidden, " "); got != c.hidden || m.Misses(w.project(), c.typed) != (got == "") {
			t.Errorf("%s in %q hid %q", c.typed, c.cwd, got)
		}
	}
}

func TestOtherSystemsFoldersComeWholeOrNotAtAll(t *testing.T) {
	w := parallelWorld(t)
	w.commit(".gitignore", "*.i\n")
	w.write(".hg/hgrc", "[auth]\nx.password = hunter2\n[paths]\ndefault = https://me:hunter2@example.com/r\n", ".hg/store/00changelog.i", "",
		".jj/.gitignore", "/*", ".jj/repo/config.toml", "")
	m := w.refresh(Options{})
	equal(t, files(t, m), []string{".gitignore", ".hg/hgrc", ".hg/store/00changelog.i"})
	equal(t, read(t, m.Tree()+"/.hg/hgrc"), "[auth]\n[paths]\ndefault = https://example.com/r\n")
}
