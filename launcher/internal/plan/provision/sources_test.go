package provision

import (
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/pelletier/go-toml/v2"

	"bromure/detect/config"
	"bromure/detect/host"
	"bromure/launcher/internal/egress"
)

var (
	realLogin = host.Credential{Username: "user", Password: "REAL-SECRET"}
	realToken = host.Credential{Token: "REAL-SECRET"}
)

func TestMirrorsCarryOverWithoutTheirCredentials(t *testing.T) {
	server := upstream(t, "Authorization", realLogin.Header())
	mirror := func(path string) host.Source { return host.Source{URL: server.URL + path, Credential: realLogin} }
	in := input(t, "bash")
	in.Sources = host.Sources{
		Debian: mirror("/debian"), DebianSecurity: mirror("/security"), Npm: mirror("/npm"), Pip: mirror("/pip"), Cargo: mirror("/cargo"),
		GoProxy: server.URL + "/go,direct", GoProxies: []host.Source{mirror("/go")}, GoPrivate: "git.example.com/team",
	}
	in.Sources.Debian.IgnoreExpiry, in.Sources.Debian.Proxy = true, host.Direct
	if private := Private(in.Host, in.Project, in.Config.Network.Preset); len(private) > 0 {
		t.Errorf("asks about %q", private)
	}
	p, guest := plan(t, in), egress.GuestURL(server.URL)
	contains(t, file(p, "debian.sources"), "URIs: "+guest+"/debian\nSuites: trixie", "Check-Valid-Until: no", guest+"/security\nSuites: trixie-security")
	contains(t, file(p, ".npmrc"), "registry="+guest+"/npm/\n")
	contains(t, file(p, "pip.conf"), "index-url = "+guest+"/pip\n", "trusted-host = host.bromure.internal:")
	contains(t, strings.Join(p.Env, "\n"), "GOPROXY="+guest+"/go,direct", "GOPRIVATE=git.example.com/team")
	var cargo struct{ Source map[string]cargoSource }
	must(t, toml.Unmarshal([]byte(file(p, ".cargo/config.toml")), &cargo))
	if got := cargo.Source[cargo.Source["crates-io"].ReplaceWith].Registry; got != "sparse+"+guest+"/cargo/" {
		t.Errorf("cargo's index is %q", got)
	}
	if p.Egress.Sources[0].Proxy != host.Direct {
		t.Error("apt's own proxy setting is lost")
	}
	for _, path := range []string{"/debian", "/security", "/npm", "/pip", "/cargo", "/go"} {
		if got := guestStatus(t, p, http.MethodGet, guest+path+"/x", nil); got != http.StatusOK {
			t.Errorf("%s: status %d", path, got)
		}
	}
}

func TestPrivateRegistryNeedsConsentAndIsReadOnly(t *testing.T) {
	for _, credential := range []host.Credential{realToken, realLogin} {
		server := upstream(t, "Authorization", credential.Header())
		registry := host.Source{URL: server.URL + "/npm", Credential: credential}
		address := egress.GuestURL(registry.URL) + "/left-pad"
		in := input(t, "bash")
		in.Sources = host.Sources{Npm: registry, NpmScopes: map[string]host.Source{"@team": registry}, NpmLogins: []host.Source{registry}}
		if got := guestStatus(t, plan(t, in), http.MethodGet, address, nil); got != http.StatusUnauthorized {
			t.Errorf("without consent: status %d", got)
		}

		if in.Shared = Private(in.Host, in.Project, in.Config.Network.Preset); !slices.Equal(in.Shared, []string{"npm " + registry.URL}) {
			t.Fatalf("asks about %q", in.Shared)
		}
		p := plan(t, in)
		_, setting, _ := strings.Cut(strings.TrimSpace(file(p, ".npmrc")), "/npm/:")
		header := http.Header{"Authorization": {strings.NewReplacer("_authToken=", "Bearer ", "_auth=", "Basic ").Replace(setting)}}
		if header.Get("Authorization") == credential.Header() {
			t.Error("the guest has the real login")
		}
		for method, want := range map[string]int{http.MethodGet: http.StatusOK, http.MethodPut: http.StatusForbidden} {
			if got := guestStatus(t, p, method, address, header); got != want {
				t.Errorf("%s: status %d, want %d", method, got, want)
			}
		}

		in.Config.Network.Preset = config.PresetAgent
		if len(Private(in.Host, in.Project, in.Config.Network.Preset)) > 0 || strings.Contains(file(plan(t, in), ".npmrc"), "_auth") {
			t.Error("credentials are lent to a run that reads no registry")
		}
	}
}

func TestPipAndCargoRegistriesGetPlaceholders(t *testing.T) {
	in := input(t, "bash")
	in.Sources.PipExtra = []host.Source{{URL: "https://pip.example.com/simple", Credential: realLogin}}
	in.Sources.CargoRegistries = map[string]host.Source{"team": {URL: "https://cargo.example.com", Credential: host.Credential{Token: "REAL-SECRET", Bare: true}}}
	in.Shared = Private(in.Host, in.Project, in.Config.Network.Preset)
	p := plan(t, in)
	contains(t, file(p, "pip.conf"), "extra-index-url = https://user:"+p.Egress.Sources[0].Secret.Placeholder+"@pip.example.com/simple")
	contains(t, file(p, "config.toml"), "[registries.team]", "token = '"+p.Egress.Sources[1].Secret.Placeholder+"'")
}

// guestGit runs git with the plan's files as its only settings.
func guestGit(t *testing.T, in Input, p Result, stdin string, args ...string) string {
	t.Helper()
	guest := Input{Host: Host{Dirs: host.Dirs{Home: t.TempDir()}}}
	for _, file := range p.Files {
		writeHome(t, guest, strings.TrimPrefix(file.Path, in.Dirs.Home), string(file.Content))
	}
	git := exec.Command("git", args...)
	git.Dir, git.Stdin = guest.Dirs.Home, strings.NewReader(stdin)
	git.Env = []string{"HOME=" + guest.Dirs.Home, "PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1", "GIT_TERMINAL_PROMPT=0"}
	out, _ := git.Output()
	return string(out)
}

func TestGitCredentialsAreLentForTheProjectsHosts(t *testing.T) {
	t.Setenv("GIT_CONFIG_NOSYSTEM", "1")
	t.Setenv("XDG_CONFIG_HOME", t.TempDir())
	in := input(t, "bash")
	in.Sources.GoPrivate = "go.example.com/team,*.example.org"
	writeHome(t, in, "project/.git/config", "[remote \"origin\"]\n\turl = git@Code.example.com:team/app.git\n")
	writeHome(t, in, "project/.gitmodules", "url = ssh://git@sub.example.com:2222/lib\nurl = ../sibling\nurl = https://a\x1b[2Jb/x\n")
	writeHome(t, in, ".git-credentials", "https://REAL-SECRET:x-oauth-basic@code.example.com\nhttps://u:REAL-SECRET@unrelated.example.com\n")
	writeHome(t, in, ".netrc", "machine go.example.com\n login machine\n password REAL-SECRET\ndefault login u password REAL-SECRET\n")
	if got, want := Private(in.Host, in.Project, in.Config.Network.Preset), []string{"git https://code.example.com", "git https://go.example.com"}; !slices.Equal(got, want) {
		t.Errorf("asks about %q, want %q", got, want)
	}

	writeHome(t, in, "helper", "#!/bin/sh\ntouch \"$0.ran\"; echo username=u; echo password=REAL-SECRET\n")
	writeHome(t, in, ".gitconfig", "[credential]\n\thelper = \"!'"+filepath.Join(in.Dirs.Home, "helper")+"'\"\n")
	if slices.Contains(Private(in.Host, in.Project, in.Config.Network.Preset), "git https://sub.example.com") {
		t.Error("a helper would be asked about a host that only the project names")
	}
	writeHome(t, in, ".git-credentials", "https://REAL-SECRET:x-oauth-basic@code.example.com\nhttps://u:REAL-SECRET@sub.example.com\n")
	private := Private(in.Host, in.Project, in.Config.Network.Preset)
	if p := plan(t, in); len(p.Egress.Sources)+len(p.Files) > 0 {
		t.Errorf("without consent: %+v", p)
	}
	if _, err := os.Stat(filepath.Join(in.Dirs.Home, "helper.ran")); err == nil {
		t.Error("the helper ran without consent")
	}

	in.Shared = private
	p := plan(t, in)
	if len(p.Egress.Sources) != 3 {
		t.Fatalf("sources = %+v", p.Egress.Sources)
	}
	for _, source := range p.Egress.Sources {
		if source.Secret.Value != "REAL-SECRET" {
			t.Errorf("%s has the secret %q", source.URL, source.Secret.Value)
		}
		contains(t, guestGit(t, in, p, "url="+source.URL+"\n\n", "credential", "fill"), "="+source.Secret.Placeholder+"\n")
	}
	contains(t, guestGit(t, in, p, "", "ls-remote", "--get-url", "git@go.example.com:team/lib"), "https://go.example.com/team/lib")
	contains(t, file(p, ".netrc"), "machine go.example.com login machine password bromure-placeholder-")
}
