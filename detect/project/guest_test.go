package project

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// guestHome returns a home folder with the guest's files and an empty repository "r".
func guestHome(t *testing.T, home string) string {
	t.Helper()
	p, err := Find(home+"/work/r", home)
	if err != nil {
		t.Fatal(err)
	}
	files, err := GuestGitFiles(p)
	if err != nil {
		t.Fatal(err)
	}
	guest := newHome(t, "git init -q r; mkdir -p .config/git")
	for _, file := range files {
		if strings.Contains(string(file.Content), "invented-token") {
			t.Errorf("%s holds a credential:\n%s", file.Path, file.Content)
		}
		if err := os.WriteFile(filepath.Join(guest, strings.TrimPrefix(file.Path, home)), file.Content, 0o644); err != nil {
			t.Fatal(err)
		}
	}
	return guest
}

func TestGuestGetsTheAllowedSettings(t *testing.T) {
	guest := guestHome(t, newHome(t, `git init -q work/r
		put() { git config --global "$@"; }
		put user.name 'Test "Q" User'; put user.email home@example.com; put includeIf.gitdir:~/work/.path work.config
		git config -f work.config user.email work@example.com
		put core.autocrlf input; put alias.st status; put alias.run '!host-program'; put core.checkStat default
		put commit.gpgsign true; put core.hooksPath /host/hooks; put core.editor host-program; put credential.helper host-program
		put github.token invented-token; put url.https://invented-token@example.com/.insteadOf https://example.com/
		put alias.up 'push https://invented-token@example.com/r'
		put core.excludesFile '~/ignored'; echo '*.swp' > ignored
		mkdir -p .config/git; echo '*.bat eol=crlf' > .config/git/attributes`))
	got := sh(t, guest, `cd r; git commit -q --allow-empty -m first; git log --format='%an <%ae>'
		for key in core.autocrlf alias.st core.checkStat core.trustctime gc.auto safe.directory filter.lfs.required; do git config $key; done
		git check-ignore a.swp; git check-attr eol a.bat; git config --list | grep host- || true; git config core.hooksPath || true`)
	want := "Test \"Q\" User <work@example.com>\ninput\nstatus\nminimal\nfalse\n0\n*\ntrue\na.swp\na.bat: eol: crlf\n"
	if got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func TestGuestCanCommitWithoutAnIdentity(t *testing.T) {
	guest := guestHome(t, newHome(t, "mkdir -p work/r"))
	if got := sh(t, guest, "cd r; git commit -q --allow-empty -m first; git log --format=%an"); got != "bromure\n" {
		t.Errorf("got %q", got)
	}
}

func TestSSHRemotesAreFetchedOverHTTPS(t *testing.T) {
	remotes := map[string]string{
		"git@git.example.com:team/r.git":            "https://git.example.com/team/r.git",
		"ssh://git@other.example.com:2222/team/r":   "https://other.example.com/team/r",
		"ssh://git@ssh.example.com:443/team/r":      "https://example.com/team/r",
		"https://example.org/r":                     "https://example.org/r",
		"../local:name":                             "../local:name",
		"git@github.com:not-a-remote/of-this-r.git": "https://github.com/not-a-remote/of-this-r.git",
	}
	script := "git init -q work/r"
	for address := range remotes {
		if !strings.Contains(address, "not-a-remote") {
			script += "; git -C work/r config --add remote.origin.url " + address
		}
	}
	guest := guestHome(t, newHome(t, script))
	for address, want := range remotes {
		if got := sh(t, guest, "git ls-remote --get-url "+address); got != want+"\n" {
			t.Errorf("%s: got %q", address, got)
		}
	}
}

func TestGuestConfigDropsWhatWorksOnlyOnTheHost(t *testing.T) {
	gitDir := newHome(t, `printf '[core]\nfsmonitor = true\ncheckStat = default\nhooksPath = .husky\nexcludesFile = ~/ignored\n[commit]\ngpgSign\n[credential]\nhelper = store\n[branch "token"]\nremote = origin\n' > config`)
	content, redacted, err := Project{GitDir: gitDir, CommonDir: gitDir}.GuestConfig(gitDir, "config")
	if want := "[core]\n\thookspath = .husky\n[branch \"token\"]\n\tremote = origin\n"; err != nil || redacted || string(content) != want {
		t.Errorf("got %q, %v, %v", content, redacted, err)
	}
}
