package project

import (
	"cmp"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"bromure/detect/project/internal/gitconfig"
	"bromure/detect/secret"
)

// A File is one file to write in the guest.
type File struct {
	Path    string // absolute; the guest's home has the host's path
	Content []byte
}

// GuestGitFiles returns the guest's ~/.gitconfig and, where the user has them,
// the global ignore and attributes files.
func GuestGitFiles(p Project) ([]File, error) {
	user, err := p.loader().User()
	if err != nil {
		return nil, err
	}
	all, err := p.loader().All()
	if err != nil {
		return nil, err
	}
	var guest gitconfig.Config
	set := func(section, subsection, name, value string) {
		guest = append(guest, gitconfig.Entry{Section: section, Subsection: subsection, Name: name, Value: value})
	}
	// Without an identity git refuses to commit. The user's own comes later, and wins.
	if user.Get("user.name").Value == "" {
		set("user", "", "name", cmp.Or(os.Getenv("GIT_AUTHOR_NAME"), os.Getenv("GIT_COMMITTER_NAME"), "bromure"))
	}
	if user.Get("user.email").Value == "" {
		set("user", "", "email", cmp.Or(os.Getenv("GIT_AUTHOR_EMAIL"), os.Getenv("GIT_COMMITTER_EMAIL"), os.Getenv("EMAIL"), "bromure@localhost"))
	}
	for _, e := range user {
		if isPortable(e) {
			if e, ok := withoutCredentials(e); ok {
				guest = append(guest, e)
			}
		}
	}
	// Inode numbers, owners and ctimes differ in the guest; sizes and mtimes do not.
	set("core", "", "checkstat", "minimal")
	set("core", "", "trustctime", "false")
	set("safe", "", "directory", "*")
	// Repacking would copy the whole history onto the sandbox's disk.
	set("gc", "", "auto", "0")
	set("maintenance", "", "auto", "false")
	set("filter", "lfs", "clean", "git-lfs clean -- %f")
	set("filter", "lfs", "smudge", "git-lfs smudge -- %f")
	set("filter", "lfs", "process", "git-lfs filter-process")
	set("filter", "lfs", "required", "true")
	for _, remote := range sshRemotes(all) {
		set("url", "https://"+remote.host+"/", "insteadof", remote.prefix)
	}

	files := []File{{Path: filepath.Join(p.Home, ".gitconfig"), Content: guest.Encode()}}
	for _, file := range []struct{ key, name string }{{"core.excludesfile", "ignore"}, {"core.attributesfile", "attributes"}} {
		if content := p.userFile(all, file.key, file.name); len(content) > 0 {
			files = append(files, File{Path: filepath.Join(p.Home, ".config", "git", file.name), Content: content})
		}
	}
	return files, nil
}

// isPortable lists the user's settings that shape git's results and need no
// program, file or key of the host.
func isPortable(e gitconfig.Entry) bool {
	oneOf := func(names string) bool {
		return e.Subsection == "" && slices.Contains(strings.Fields(names), e.Name)
	}
	switch e.Section {
	case "user", "author", "committer":
		return oneOf("name email") && e.Value != ""
	case "core":
		return oneOf("autocrlf eol safecrlf filemode symlinks ignorecase quotepath whitespace abbrev commentchar checkroundtripencoding")
	case "alias":
		return !strings.HasPrefix(e.Value, "!")
	case "diff":
		return oneOf("algorithm renames renamelimit context indentheuristic colormoved mnemonicprefix noprefix submodule ignoresubmodules")
	case "merge":
		return oneOf("conflictstyle ff renames renamelimit renormalize autostash log")
	case "push":
		return oneOf("default autosetupremote followtags")
	case "commit":
		return oneOf("verbose cleanup")
	case "init":
		return oneOf("defaultbranch")
	case "branch", "tag":
		return oneOf("sort autosetupmerge autosetuprebase")
	case "fetch":
		return oneOf("prune prunetags recursesubmodules")
	case "submodule":
		return oneOf("recurse")
	case "log":
		return oneOf("date decorate follow abbrevcommit")
	case "status", "pull", "rebase", "rerere", "color", "advice", "apply", "grep", "i18n", "pretty":
		return true
	}
	return false
}

// An sshRemote is the start of an SSH address, and the host that it names.
type sshRemote struct{ prefix, host string }

// sshRemotes lists the SSH addresses to fetch over HTTPS instead: the guest has
// no SSH keys.
func sshRemotes(config gitconfig.Config) (remotes []sshRemote) {
	add := func(prefix, host string) {
		// SSH on port 443 is served under a name of its own.
		host = strings.TrimPrefix(strings.TrimPrefix(host, "ssh."), "altssh.")
		if remote := (sshRemote{prefix, host}); host != "" && !slices.Contains(remotes, remote) {
			remotes = append(remotes, remote)
		}
	}
	for _, host := range []string{"github.com", "gitlab.com", "bitbucket.org", "codeberg.org"} {
		add("git@"+host+":", host)
		add("ssh://git@"+host+"/", host)
	}
	for _, e := range config {
		if e.Name != "url" || e.Section != "remote" && e.Section != "submodule" {
			continue
		}
		address := secret.WithoutLogins(e.Value)
		if strings.Contains(address, "://") {
			if u, err := url.Parse(address); err == nil && strings.Contains(u.Scheme, "ssh") {
				add((&url.URL{Scheme: u.Scheme, User: u.User, Host: u.Host, Path: "/"}).String(), u.Hostname())
			}
		} else if login, path, ok := strings.Cut(address, ":"); ok && !strings.ContainsAny(login, "/[") && !strings.HasPrefix(path, ":") {
			add(login+":", login[strings.LastIndexByte(login, '@')+1:])
		}
	}
	return remotes
}

// GuestConfig returns the copy that a guest gets of the file name ("config" or
// "config.worktree") in gitDir, which is the project's git folder or another
// one inside it. Includes are written out; credentials and settings that work
// only on the host are dropped. redacted tells whether there were credentials.
func (p Project) GuestConfig(gitDir, name string) (content []byte, redacted bool, err error) {
	loader := p.loader()
	if gitDir != p.GitDir && gitDir != p.CommonDir {
		loader.GitDir, loader.CommonDir = gitDir, gitDir
	}
	config, err := loader.File(filepath.Join(gitDir, name))
	if err != nil {
		return nil, false, err
	}
	var guest gitconfig.Config
	for _, e := range config {
		clean, ok := withoutCredentials(e)
		redacted = redacted || !ok || clean != e
		// The files that these two name reach the guest under git's default names.
		replaced := loader.GitDir == p.GitDir && (e.Key() == "core.excludesfile" || e.Key() == "core.attributesfile") &&
			(strings.HasPrefix(e.Value, "~") || filepath.IsAbs(e.Value))
		if ok && !replaced && !hostOnly(e) {
			guest = append(guest, clean)
		}
	}
	return guest.Encode(), redacted, nil
}

// hostOnly reports whether a repository's setting would break or slow git in the guest.
func hostOnly(e gitconfig.Entry) bool {
	switch e.Section + "." + e.Name {
	case "core.fsmonitor", "core.usebuiltinfsmonitor", "core.untrackedcache", "core.splitindex",
		"core.checkstat", "core.trustctime", "core.sshcommand", "core.askpass", "core.gitproxy",
		"commit.gpgsign", "tag.gpgsign", "tag.forcesignannotated", "push.gpgsign",
		"gc.auto", "maintenance.auto", "remote.proxy", "extensions.refstorage", "diff.external", "diff.textconv", "diff.command",
		"http.proxy", "http.sslcainfo", "http.sslcapath", "http.sslbackend", "http.sslcert", "http.sslkey", "http.cookiefile":
		return true
	case "merge.driver":
		return e.Value != "true"
	}
	return e.Section == "credential" || e.Section == "filter" && e.Subsection != "lfs"
}
