package host

import (
	"maps"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
)

const (
	mirror         = "https://mirror.example.com/debian"
	securityMirror = "https://mirror.example.com/debian-security"
)

func same[T any](t *testing.T, name string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", name, diff)
	}
}

func TestDebianSources(t *testing.T) {
	const list, plain = "etc/apt/sources.list", "deb " + mirror + " trixie main\n"
	onDebian := func(files table) table {
		files["etc/os-release"] = "NAME=\"Debian GNU/Linux\"\nID=debian\n"
		return files
	}
	public := [2]Source{{URL: fallbackDebian, Fallback: true}, {URL: fallbackDebianSecurity, Fallback: true}}
	for name, c := range map[string]struct {
		files, env table
		want       [2]Source
	}{
		"a Mac": {want: public},
		"Ubuntu, with vendors that use Debian's suite names": {files: table{
			"etc/os-release": "ID=ubuntu\nID_LIKE=debian\n",
			list:             "deb http://ubuntu.example.com/ubuntu noble main\ndeb https://vendor.example.com/debian stable main\n",
		}, want: public},
		"one-line entries among others": {files: onDebian(table{list: "# deb http://old.example.com/debian trixie main\n" +
			"deb cdrom:[Debian 12]/ bookworm main\ndeb-src http://src.example.com/debian trixie main\n" +
			"deb https://vendor.example.com bookworm main\ndeb [signed-by=/etc/vendor.gpg] https://vendor.example.com/debian bookworm main\n" +
			"deb [ arch=amd64 check-valid-until=no ] " + mirror + "/ bookworm contrib main # ours\n" +
			"deb " + securityMirror + " bookworm-security main\n",
		}), want: [2]Source{{URL: mirror, IgnoreExpiry: true}, {URL: securityMirror}}},
		"deb822 with a BOM and CRLF": {files: table{
			"etc/apt/sources.list.d/a.sources.disabled": "Types: deb\nURIs: http://off.example.com\nSuites: trixie\nComponents: main\nSigned-By: debian-archive-keyring.gpg",
			"etc/apt/sources.list.d/b.sources": "\ufeffTypes: deb\r\nEnabled: no\r\nURIs: http://off.example.com\r\nSuites: trixie\r\nComponents: main\r\nSigned-By: debian-archive-keyring.gpg\r\n\r\n" +
				"types: deb-src deb\r\n# A comment\r\nURIs:\r\n " + mirror + "\r\nSuites: trixie-updates trixie\r\nComponents: main\r\nSigned-By: /usr/share/keyrings/debian-archive-keyring.gpg",
		}, want: [2]Source{{URL: mirror}}},
		"a mirror list": {files: onDebian(table{
			list:                          "deb mirror+file:///etc/apt/mirrors/debian.list trixie main",
			"etc/apt/mirrors/debian.list": "# Nearest first\n" + mirror + "\tpriority:1\n",
		}), want: [2]Source{{URL: mirror}}},
		"auth.conf, which plain HTTP gets only if it names the scheme": {files: onDebian(table{
			list:                         plain + "deb http://mirror.example.com/debian-security trixie-security main",
			"etc/apt/auth.conf.d/a.conf": "machine mirror.example.com/deb login no password no\nmachine mirror.example.com\nlogin user\npassword invented\n",
		}), want: [2]Source{{URL: mirror, Credential: Credential{Username: "user", Password: "invented"}}, {URL: "http://mirror.example.com/debian-security"}}},
		"apt.conf": {files: onDebian(table{
			list: plain + "deb http://near.example.com/debian-security trixie-security main",
			"etc/apt/apt.conf.d/10proxy": `/* Acquire::https::Proxy "http://no"; */ Acquire { http { Proxy "http://proxy.example.com:3142"; // ours
				Proxy::near.example.com DIRECT; }; Check-Valid-Until "false"; };`,
			"etc/apt/apt.conf.d/20old.bak": `Acquire::https::Proxy "http://old.example.com";`,
		}), want: [2]Source{
			{URL: mirror, Proxy: "http://proxy.example.com:3142", IgnoreExpiry: true},
			{URL: "http://near.example.com/debian-security", Proxy: Direct, IgnoreExpiry: true},
		}},
		"the variable wins": {
			files: onDebian(table{list: plain + "deb " + securityMirror + " trixie-security main"}),
			env:   table{"BROMURE_DEBIAN_MIRROR": "https://user:in%40vented@OTHER.example.com/d/"},
			want:  [2]Source{{URL: "https://other.example.com/d", Credential: Credential{Username: "user", Password: "in@vented"}}},
		},
	} {
		s := machineWith(t, c.files, c.env).sources()
		same(t, name, [2]Source{s.Debian, s.DebianSecurity}, c.want)
	}
}

func TestNpmSources(t *testing.T) {
	s := machineWith(t, table{
		"node/bin/node":  "",
		"node/etc/npmrc": "registry=https://global.example.com\n@global:registry=https://global.example.com/",
		"home/.npmrc": `; Ours
registry = "https://npm.example.com/repo/all/"
//npm.example.com/repo/:_authToken=${TOKEN}
@team:registry=https://team.example.com
//team.example.com/:username=user
//team.example.com/:_password=aW52ZW50ZWQ=
//other.example.com/:_auth=dXNlcjppbnZlbnRlZA==`,
	}, table{"PATH": "ROOT/node/bin", "TOKEN": "invented"}).sources()
	token, basic := Credential{Token: "invented"}, Credential{Username: "user", Password: "invented"}
	team := Source{URL: "https://team.example.com", Credential: basic}
	same(t, "registry", s.Npm, Source{URL: "https://npm.example.com/repo/all", Credential: token})
	same(t, "scopes", s.NpmScopes, map[string]Source{"@global": {URL: "https://global.example.com"}, "@team": team})
	same(t, "logins", s.NpmLogins, []Source{{URL: "https://npm.example.com/repo", Credential: token}, {URL: "https://other.example.com", Credential: basic}, team})
	same(t, "header", basic.Header(), "Basic dXNlcjppbnZlbnRlZA==")
}

func TestNpmRegistryAsksNpmOnlyWithoutASetting(t *testing.T) {
	answer := func(text string) func() string { return func() string { return text } }
	set := machineWith(t, table{"home/.npmrc": "registry=https://file.example.com\n@team:registry=https://team.example.com"}, table{"NPM_CONFIG_REGISTRY": "https://env.example.com"})
	unset := machineWith(t, nil, nil)
	same(t, "scoped", set.npmRegistry("@team/tool", nil), Source{URL: "https://team.example.com"})
	same(t, "variable", set.npmRegistry("@other/tool", nil), Source{URL: "https://env.example.com"})
	same(t, "npm's answer", unset.npmRegistry("", answer("https://asked.example.com/\n")), Source{URL: "https://asked.example.com"})
	same(t, "no npm", unset.npmRegistry("", answer("")), Source{URL: fallbackNpm, Fallback: true})
}

func TestGoSources(t *testing.T) {
	files := table{
		"go/bin/go":           "",
		"go/go.env":           "# Defaults\nGOPROXY=https://default.example.com,direct\nGOSUMDB=sum.example.com\n",
		"home/.config/go/env": "GOPROXY=https://user:invented@a.example.com/go|b.example.com,file:///cache,direct\nGOPRIVATE=old.example.com\n",
		"home/.netrc":         "machine b.example.com login other password invented\ndefault login all password invented\n",
	}
	m := machineWith(t, files, table{"PATH": "ROOT/go/bin", "GOPRIVATE": "*.example.com"})
	s := m.sources()
	same(t, "settings", []string{s.GoProxy, s.GoSumDB, s.GoPrivate}, []string{"https://a.example.com/go|https://b.example.com,direct", "sum.example.com", "*.example.com"})
	same(t, "proxies", s.GoProxies, []Source{
		{URL: "https://a.example.com/go", Credential: Credential{Username: "user", Password: "invented"}},
		{URL: "https://b.example.com", Credential: Credential{Username: "other", Password: "invented"}},
	})
	m.goos = "darwin" // where the user's file is elsewhere
	same(t, "macOS", m.sources().GoProxies, []Source{{URL: "https://default.example.com"}})
}

func TestPipAndCargoSources(t *testing.T) {
	s := machineWith(t, table{
		"etc/pip.conf":              "[global]\nindex-url = https://system.example.com/simple\n",
		"home/.config/pip/pip.conf": "[global]\nindex_url: https://pip.example.com/simple/\nextra-index-url =\n  https://a.example.com\n  https://b.example.com\ntimeout = 5\n",
		"home/.cargo/config.toml": `
source.crates-io.replace-with = "ours"
source.ours.replace-with = "company"
registries.company.index = "sparse+https://crates.example.com/index/"
registries.git.index = "https://git.example.com/index"`,
		"home/.cargo/credentials.toml": `registries.company.token = "invented"`,
	}, nil).sources()
	company := Source{URL: "https://crates.example.com/index", Credential: Credential{Token: "invented", Bare: true}}
	same(t, "all but Debian's", slices.Concat([]Source{s.Pip, s.Cargo}, s.GoProxies, s.PipExtra, slices.Collect(maps.Values(s.CargoRegistries))), []Source{
		{URL: "https://pip.example.com/simple"}, company, {URL: "https://a.example.com"}, {URL: "https://b.example.com"}, company,
	})
}

func TestWithoutAHomeTheProjectsFilesAreNotRead(t *testing.T) {
	m := machineWith(t, table{".npmrc": "registry=https://project.example.com", "go.env": "GOPROXY=https://project.example.com"}, table{"HOME": "", "PATH": "."})
	t.Chdir(m.root)
	s := m.sources()
	same(t, "sources", s, Sources{Debian: s.Debian, DebianSecurity: s.DebianSecurity})
}

func FuzzSettingsNeverPanic(f *testing.F) {
	for _, seed := range []string{"", "deb [", "deb [] a b c", "}}{\"", "A B", "/*", "machine", "[\n=\n a", "${", ":\n \n"} {
		f.Add(seed)
	}
	f.Fuzz(func(_ *testing.T, text string) {
		parseOneLineSources(text)
		parseDeb822Sources(text)
		aptConfig{}.parse(text)
		parseLogins(text)
		parseINI(text, "=:")
	})
}
