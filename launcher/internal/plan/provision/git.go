package provision

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"bromure/detect/host"
	"bromure/detect/project"
	"bromure/launcher/internal/egress"
)

// addGit lends the credentials of the shared git hosts, and sends their SSH
// addresses over HTTPS, where a request can be told from a push.
func (p *provisioner) addGit(ctx context.Context) {
	if !slices.ContainsFunc(p.Shared, func(name string) bool { return strings.HasPrefix(name, "git ") }) {
		return
	}
	logins := readGitLogins(p.Host, p.Project)
	var conf, store, netrc strings.Builder
	for _, address := range gitHosts(p.Host, p.Project) {
		if !p.shares("git", address) {
			continue
		}
		credential, ok := p.lend("git", host.Source{URL: address, Credential: logins.fetch(ctx, address)})
		if !ok {
			continue // a helper that knows nothing of this host is no fault
		}
		guest, _ := url.Parse(egress.GuestURL(address)) // gitHost has parsed it
		fmt.Fprintf(&conf, "[url \"%s/\"]\n", guest)
		if guest.Hostname() == egress.HostLoopback {
			fmt.Fprintf(&conf, "\tinsteadOf = %s/\n", address)
		} else {
			fmt.Fprintf(&conf, "\tinsteadOf = git@%s:\n\tinsteadOf = ssh://git@%[1]s/\n", guest.Hostname())
			// Go asks a host where a module lives before it runs git, and reads this file for that.
			if credential.Password != "" && !strings.ContainsAny(credential.Username, " \t") {
				fmt.Fprintf(&netrc, "machine %s login %s password %s\n", guest.Hostname(), credential.Username, credential.Password)
			}
		}
		guest.User = url.UserPassword(credential.Username, credential.Password)
		fmt.Fprintln(&store, guest)
	}
	if store.Len() > 0 {
		p.write(".config/git/config", []byte("[credential]\n\thelper = store\n"+conf.String()))
		p.write(".git-credentials", []byte(store.String()))
		p.write(".netrc", []byte(netrc.String()))
	}
}

// gitHosts returns the base addresses of the hosts that the project's remotes,
// its submodules and GOPRIVATE name.
func gitHosts(h Host, p project.Project) []string {
	var hosts []string
	submodules := configValues(filepath.Join(p.Root, ".gitmodules"), "url")
	for _, remote := range remotes(p) {
		hosts = append(hosts, gitHost(remote))
	}
	// The project's author chose these, and some helpers answer for any host. So
	// one counts only if the user has stored a login for that very host.
	for _, remote := range submodules {
		address := gitHost(remote)
		if _, stored := readGitLogins(h, p).stored[address]; stored && strings.HasPrefix(address, "https://") {
			hosts = append(hosts, address)
		}
	}
	for pattern := range strings.SplitSeq(h.Sources.GoPrivate, ",") {
		hosts = append(hosts, gitHost("https://"+strings.TrimSpace(pattern)))
	}
	slices.Sort(hosts)
	return slices.DeleteFunc(slices.Compact(hosts), func(address string) bool { return address == "" })
}

func remotes(p project.Project) []string {
	if p.CommonDir == "" {
		return nil
	}
	return configValues(filepath.Join(p.CommonDir, "config"), "url")
}

// gitHost returns the scheme and host at which a remote is fetched over HTTP, or "".
func gitHost(remote string) string {
	if !strings.Contains(remote, "://") {
		login, _, isSSH := strings.Cut(remote, ":")
		if !isSSH || strings.Contains(login, "/") {
			return ""
		}
		remote = "ssh://" + login
	}
	u, err := url.Parse(remote)
	if err != nil {
		return ""
	}
	switch u.Scheme {
	case "ssh", "git+ssh":
		u.Scheme, u.Host = "https", u.Hostname()
	case "http", "https":
	default:
		return ""
	}
	// The name is shown to the user and written into files, and a project's author chose it.
	name := strings.ToLower(u.Host)
	if u.Hostname() == "" || strings.Trim(name, "abcdefghijklmnopqrstuvwxyz0123456789.-:") != "" {
		return ""
	}
	return u.Scheme + "://" + name
}

// configValues returns the values of a key in any section of a git config file.
func configValues(file, key string) []string {
	var values []string
	for line := range strings.Lines(readSmall(file)) {
		name, value, _ := strings.Cut(line, "=")
		if strings.EqualFold(strings.TrimSpace(name), key) {
			values = append(values, strings.Trim(value, " \t\r\n\""))
		}
	}
	return values
}

// readSmall returns the start of a regular file, or "". A project's file may be anything, a pipe included.
func readSmall(name string) string {
	file, err := os.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return ""
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		return ""
	}
	data, _ := io.ReadAll(io.LimitReader(file, 1<<20)) // what was read still counts
	return string(data)
}

// gitLogins are the places where the host keeps git credentials.
type gitLogins struct {
	stored    map[string]host.Credential // by base address
	hasHelper bool                       // a program may know more, but only running it tells
	home      string
}

func readGitLogins(h Host, p project.Project) gitLogins {
	home := h.Dirs.Home
	logins := gitLogins{stored: map[string]host.Credential{}, home: home}
	keep := func(address string, credential host.Credential) {
		if _, ok := logins.stored[address]; !ok && credential != (host.Credential{}) {
			logins.stored[address] = credential
		}
	}
	gitDir := filepath.Join(cmp.Or(h.Getenv("XDG_CONFIG_HOME"), filepath.Join(home, ".config")), "git")

	addresses := remotes(p)
	for _, file := range []string{filepath.Join(home, ".git-credentials"), filepath.Join(gitDir, "credentials")} {
		addresses = append(addresses, strings.Fields(readSmall(file))...)
	}
	for _, address := range addresses {
		u, err := url.Parse(address)
		if err != nil || u.Scheme != "http" && u.Scheme != "https" {
			continue
		}
		if password, ok := u.User.Password(); ok {
			keep(gitHost(address), host.Credential{Username: u.User.Username(), Password: password})
		}
	}
	for machine, credential := range netrcLogins(readSmall(cmp.Or(h.Getenv("NETRC"), filepath.Join(home, ".netrc")))) {
		keep(gitHost("https://"+machine), credential)
	}

	files := append(systemGitConfigs(h.Getenv), h.Getenv("GIT_CONFIG_GLOBAL"), filepath.Join(home, ".gitconfig"), filepath.Join(gitDir, "config"))
	for _, file := range files {
		for _, helper := range configValues(file, "helper") {
			logins.hasHelper = logins.hasHelper || helper != "" && helper != "store"
		}
	}
	return logins
}

// systemGitConfigs returns where git's builds have their system config. Those for macOS name the keychain helper there.
func systemGitConfigs(getenv func(string) string) []string {
	if getenv("GIT_CONFIG_NOSYSTEM") != "" {
		return nil
	}
	return []string{
		"/etc/gitconfig",
		"/opt/homebrew/etc/gitconfig",
		"/usr/local/etc/gitconfig",
		"/Library/Developer/CommandLineTools/usr/share/git-core/gitconfig",
	}
}

func netrcLogins(text string) map[string]host.Credential {
	logins := map[string]host.Credential{}
	machine := ""
	for words := strings.Fields(text); len(words) > 1; words = words[1:] {
		login := logins[machine]
		switch words[0] {
		case "machine":
			machine, words = words[1], words[1:]
			continue
		case "login":
			login.Username, words = words[1], words[1:]
		case "password":
			login.Password, words = words[1], words[1:]
		case "default":
			machine = ""
			continue
		}
		logins[machine] = login
	}
	delete(logins, "")
	return logins
}

func (l gitLogins) mayHave(address string) bool {
	_, ok := l.stored[address]
	return ok || l.hasHelper
}

// fetch returns the credential for a host, or none. It never prompts.
func (l gitLogins) fetch(ctx context.Context, address string) host.Credential {
	if credential, ok := l.stored[address]; ok || !l.hasHelper {
		return credential
	}
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second) // a keychain may ask for consent
	defer cancel()
	fill := exec.CommandContext(ctx, "git", "credential", "fill")
	fill.Dir = "/" // outside the project, whose config could name a helper of its own
	fill.Env = append(os.Environ(), "HOME="+l.home, "GIT_TERMINAL_PROMPT=0", "GIT_ASKPASS=", "SSH_ASKPASS=", "GCM_INTERACTIVE=never")
	fill.Stdin = strings.NewReader("url=" + address + "\n\n")
	fill.WaitDelay = time.Second
	out, err := fill.Output()
	if err != nil {
		return host.Credential{}
	}
	var credential host.Credential
	for line := range bytes.Lines(out) {
		switch key, value, _ := strings.Cut(strings.TrimRight(string(line), "\r\n"), "="); key {
		case "username":
			credential.Username = value
		case "password":
			credential.Password = value
		}
	}
	return credential
}
