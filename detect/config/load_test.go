package config

import (
	"encoding/binary"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
	"unicode/utf16"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateComparable(netip.Prefix{})); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) || strings.ContainsAny(err.Error(), "\n\r\x1b\u202e") {
		t.Errorf("got error %q, want one clean line with %q", err, text)
	}
}

// files writes the two files, leaving out an empty one.
func files(t *testing.T, user, project string) Options {
	t.Helper()
	opts := Options{
		ConfigDir: t.TempDir(), ProjectRoot: t.TempDir(), Home: "/home/user",
		ProfileVariables: []string{"ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL"}, Agents: []string{"claude", "codex"},
	}
	for path, content := range map[string]string{filepath.Join(opts.ConfigDir, UserFile): user, filepath.Join(opts.ProjectRoot, ProjectFile): project} {
		if content != "" {
			must(t, os.WriteFile(path, []byte(content), 0o600))
		}
	}
	return opts
}

func load(t *testing.T, opts Options) (Config, []string) {
	t.Helper()
	c, notices, err := Load(opts)
	must(t, err)
	return c, notices
}

func sample(t *testing.T) string {
	content, err := os.ReadFile("testdata/version1.toml")
	must(t, err)
	return string(content)
}

func TestEveryKeyInEveryEncoding(t *testing.T) {
	want := Config{
		Life: defaultLife(),
		CPUs: 4, Memory: 8 * GiB, Disk: 64 * GiB, Accel: AccelTCG, Timeout: 2 * time.Hour,
		Budget:  Budget{Tokens: 2_000_000, Dollars: 5},
		Include: []string{"dist/"}, Hide: []string{"*.pem", "données/"},
		Env:     []EnvVar{{Name: "TZ", FromHost: true}, {Name: "CI", Value: "1"}},
		Network: Network{PresetAgent, rules(t, "api.example.com", "192.0.2.0/24:5432"), rules(t, "*.example.org"), rules(t, "ads.example.org")},
		Secrets: []Secret{
			{Name: "A", Hosts: rules(t, "a.example.com"), Env: "HOST_A"},
			{Name: "B", Hosts: rules(t, "b.example.com"), File: "/home/user/.tokens/b"},
			{Name: "C", Hosts: rules(t, "c.example.com"), Command: []string{"pass", "show", "c"}},
			{Name: "D", Hosts: rules(t, "d.example.com"), Command: []string{"/bin/sh", "-c", "pass d | head -1"}},
			{Name: "E", Hosts: rules(t, "e.example.com"), Env: "E"},
		},
		Agents: map[string]Agent{"claude": {Version: "2.1.0", Prompts: true}},
		Prices: map[string]Price{"model-5.1": {3, 15, 0.3, 3}, "free": {}},
	}
	crlf := strings.ReplaceAll(sample(t), "\n", "\r\n")
	wide := func(order binary.AppendByteOrder, text string) string {
		var out []byte
		for _, unit := range utf16.Encode([]rune(text)) {
			out = order.AppendUint16(out, unit)
		}
		return string(out)
	}
	for name, content := range map[string]string{
		"plain": sample(t), "BOM and CRLF": "\ufeff" + crlf, "CR": strings.ReplaceAll(crlf, "\n", ""),
		"UTF-16LE": wide(binary.LittleEndian, "\ufeff"+crlf), "UTF-16BE": wide(binary.BigEndian, "\ufeff"+crlf),
		"UTF-16 with no BOM": wide(binary.LittleEndian, crlf),
	} {
		t.Run(name, func(t *testing.T) {
			got, _ := load(t, files(t, content, ""))
			equal(t, got, want)
		})
	}
}

func TestOtherSpellingsOfTables(t *testing.T) {
	got, _ := load(t, files(t, "network = { allow = 'a.example.com, b.example.com' }\nagents.codex.version = 'v1.2.3'\n[env]\nDEBUG = true\nPORT = 80", ""))
	equal(t, got.Network.Allow, rules(t, "a.example.com", "b.example.com"))
	equal(t, got.Agents["codex"].Version, "1.2.3")
	equal(t, got.Env, []EnvVar{{Name: "DEBUG", Value: "true"}, {Name: "PORT", Value: "80"}})
}

func TestNoFiles(t *testing.T) {
	got, notices := load(t, files(t, "", ""))
	equal(t, got, Default())
	equal(t, notices, nil)
}

func TestFaultsNameTheLineAndTheFix(t *testing.T) {
	for content, want := range map[string]string{
		"\n\nmemroy = '4G'":                              "config.toml:3: unknown key memroy; did you mean memory?",
		"CPUs = 2":                                       "did you mean cpus?",
		"\n[netwerk]\nallow = []":                        ":2: unknown key netwerk; did you mean network?",
		"[network]\nallow-read = []":                     ":2: unknown key network.allow-read; did you mean allow_read?",
		"[network]\ncpus = 2":                            "move cpus above the first [table]",
		"[network]\nwhitelist = []":                      "the keys here are preset, allow, allow_read and deny",
		"allow = ['example.com']":                        "did you mean allow under [network]?",
		"net = 'none'":                                   "did you mean preset under [network]?",
		"network = 'none'":                               `network must be a table; write, for example, [network] and below it preset = "default"`,
		"[secrets]\nA = 'example.com'":                   "secrets.A must be a table",
		"[secrets.A]\nhost = 'example.com'":              "did you mean hosts?",
		"[[secrets]]\nname = 'A'":                        "single brackets",
		"[agents.cluade]\nprompts = true":                "did you mean claude?",
		"[agents.claude]\nversion = 2.1":                 "not an exact version",
		"[agents.claude]\nversion = ''":                  "not an exact version",
		"[agents.claude]\nprompts = 'yes'":               "use true or false",
		"cpus = [2]":                                     "cpus cannot take a list; write, for example, cpus = 4",
		"cpus = 2.5":                                     "whole number",
		"hide = [\n'a',\n2,\n]":                          ":3: hide cannot take a number",
		"[network]\ndeny = [\n'a.test',\n'a b',\n]":      `:4: network.deny: "a b" is not a host`,
		"[timeout]":                                      "cannot take a table",
		"memory = 4096":                                  "with a unit",
		"memory = '1M'":                                  "out of range",
		"budget = 5":                                     "write 5usd or 5tokens",
		"\nmemory = 4G":                                  "put text in quotes",
		"memory = “4G”":                                  "curly quotes",
		"memory\u00a0= '4G'":                             "invisible character",
		"memory: 4G":                                     `write key = "value"`,
		"cpus = 1\ncpus = 2":                             "config.toml:2:",
		"cpus = 1\n# caf\xe9":                            ":2: this line is not UTF-8",
		"future = 1\nversion = 2":                        "upgrade bromure",
		"version = '2.1.0'":                              "[agents.NAME]",
		"[secrets.A]\nenv = 'B'":                         "has no hosts",
		"[secrets.A]\nhosts = '*.com'":                   "too wide",
		"[secrets.A]\nhosts='a.test'\ncommand=[]":        "name a program",
		"[secrets.A]\nhosts='a.test'\nenv='B'\nfile='c'": "keep one",
		"[secrets.a-b]\nhosts='a.test'":                  "only letters",
		"[prices.m]\ninput = 1":                          "both input and output",
		"[prices.m]\ninput = nan":                        "not a price",
		"\"\\u001b[2J\\n\" = 1":                          "unknown key",
		"\"\\u001b\\u202e\" = 1\n\"\\u001b\\u202e\" = 2": "merge the two",
		"hide = '\x1b[2J'":                               "config.toml:1:",
		strings.Repeat("a.", 20_000) + "a = 1":           "nested this deeply",
	} {
		_, _, err := Load(files(t, content, ""))
		wantError(t, err, want)
	}
}

func TestUntrustedProjectCanOnlyTighten(t *testing.T) {
	const user = "timeout = '1h'\nbudget = ['$2', '1M']\nhide = 'private/'\nnetwork.preset = 'none'\nagents.codex.prompts = true"
	want, _ := load(t, files(t, user, ""))

	got, notices := load(t, files(t, user, sample(t)))
	tightened := want
	tightened.Hide = []string{"private/", "*.pem", "données/"}
	tightened.Network.Deny = rules(t, "ads.example.org")
	tightened.Agents = map[string]Agent{"claude": {Prompts: true}, "codex": {Prompts: true}}
	equal(t, got, tightened)
	equal(t, notices, []string{".bromure.toml is not trusted; ignoring cpus, memory, disk, accel, timeout, budget, include, env and 11 more until you run 'bromure trust'"})

	for _, wider := range []string{
		"timeout = 'none'", "timeout = 0", "budget = 'none'", "budget = '$3'", "hide = '!private/'",
		"network.preset = 'agent'", "agents.codex.prompts = false", "env.A = 'b'", "prices.m = {input = 0, output = 0}",
	} {
		got, notices := load(t, files(t, user, wider))
		equal(t, got, want)
		equal(t, len(notices), 1)
	}

	got, notices = load(t, files(t, "timeout = '1h'\nbudget = '$2'", "timeout = '5m'\nbudget = ['$1', '9M']\nnetwork.preset = 'none'"))
	equal(t, got, Config{Life: defaultLife(), Accel: AccelAuto, Timeout: 5 * time.Minute, Budget: Budget{9_000_000, 1}, Network: Network{Preset: PresetNone}})
	equal(t, notices, nil)
}

func TestTrustIsForTheExactContent(t *testing.T) {
	const project = "network.allow = 'b.example.com'\nsecrets.A = {hosts = 'b.example.com', file = 'token'}"
	opts := files(t, "network.allow = 'a.example.com'\nsecrets.A = {hosts = 'a.example.com', command = ['pass', 'a']}", project)
	opts.Trusted = []byte(project)
	got, notices := load(t, opts)
	equal(t, notices, nil)
	equal(t, got.Network.Allow, rules(t, "a.example.com", "b.example.com"))
	equal(t, got.Secrets, []Secret{{Name: "A", Hosts: rules(t, "b.example.com"), File: filepath.Join(opts.ProjectRoot, "token")}})

	opts.Trusted = []byte(project + "\n")
	got, notices = load(t, opts)
	equal(t, got.Secrets[0].Hosts, rules(t, "a.example.com"))
	equal(t, notices, []string{".bromure.toml has changed since it was trusted; ignoring network.allow and secrets.A until you run 'bromure trust'"})
}

func TestProjectNeverDirectsAProfilesKey(t *testing.T) {
	for _, content := range []string{
		"secrets.ANTHROPIC_API_KEY.hosts = 'example.com'",
		"secrets.A = {hosts = 'example.com', env = '$ANTHROPIC_API_KEY'}",
		"env = ['ANTHROPIC_API_KEY']",
		"env.ANTHROPIC_BASE_URL = 'https://example.com'",
	} {
		opts := files(t, "", content)
		got, _ := load(t, opts)
		equal(t, got, Default())
		wantError(t, CheckProject([]byte(content), opts), "a project cannot use ANTHROPIC_")
		opts.Trusted = []byte(content)
		_, _, err := Load(opts)
		wantError(t, err, "a project cannot use ANTHROPIC_")
	}
}

func TestHostileProjectFile(t *testing.T) {
	outside := filepath.Join(t.TempDir(), "outside")
	must(t, os.WriteFile(outside, []byte("cpus = 1"), 0o600))
	for _, test := range []struct {
		create func(path string) error
		want   string
	}{
		{func(path string) error { return os.Symlink(outside, path) }, "symlink"},
		{func(path string) error { return os.Symlink(ProjectFile, path) }, "symlink"},
		{func(path string) error { return syscall.Mkfifo(path, 0o600) }, "not a regular file"},
		{func(path string) error { return os.Mkdir(path, 0o700) }, "not a regular file"},
		{func(path string) error { return os.WriteFile(path, make([]byte, MiB), 0o600) }, "larger than 64KiB"},
		{func(path string) error { return os.WriteFile(path, []byte("a="+strings.Repeat("[", 60_000)), 0o600) }, ".bromure.toml:1:"},
	} {
		opts := files(t, "", "")
		must(t, test.create(filepath.Join(opts.ProjectRoot, ProjectFile)))
		_, _, err := Load(opts)
		wantError(t, err, test.want)
	}
}

func TestFlagsGoOverFiles(t *testing.T) {
	c, _ := load(t, files(t, sample(t), ""))
	for _, flag := range [][2]string{
		{"memory", "2g"}, {"net", "OPEN"}, {"allow", "HTTPS://API.example.com/"}, {"allow-read", "docs.example.com"},
		{"budget", "1usd"}, {"timeout", "none"}, {"env", "TZ=a=b"}, {"secret", "B@other.example.com"}, {"secret", "F@f.example.com:8443"},
	} {
		must(t, c.Set(flag[0], flag[1]))
	}
	equal(t, c.Memory, 2*GiB)
	equal(t, c.Timeout, 0)
	equal(t, c.Budget, Budget{2_000_000, 1})
	equal(t, c.Network, Network{PresetOpen, rules(t, "api.example.com", "192.0.2.0/24:5432"), rules(t, "*.example.org", "docs.example.com"), rules(t, "ads.example.org")})
	equal(t, c.Env, []EnvVar{{Name: "CI", Value: "1"}, {Name: "TZ", Value: "a=b"}})
	equal(t, c.Secrets[1], Secret{Name: "B", Hosts: rules(t, "b.example.com", "other.example.com"), File: "/home/user/.tokens/b"})
	equal(t, c.Secrets[5], Secret{Name: "F", Hosts: rules(t, "f.example.com:8443"), Env: "F"})

	wantError(t, c.Set("net", "all"), `--net: "all" is not a network preset; use none, agent, default or open`)
	equal(t, c.Set("secret", "A=hunter2@example.com").Error(), "--secret: write NAME@HOST, where NAME is the variable that holds the secret")
}

func TestTheManualsExampleLoads(t *testing.T) {
	manual, err := os.ReadFile("../../docs/reference/config.md")
	must(t, err)
	_, example, _ := strings.Cut(string(manual), "```toml\n")
	example, _, _ = strings.Cut(example, "```")
	if c, _ := load(t, files(t, example, "")); len(c.Secrets) == 0 {
		t.Error("the manual's example was not found")
	}
}

func TestSecretValue(t *testing.T) {
	file := filepath.Join(t.TempDir(), "token")
	must(t, os.WriteFile(file, []byte("\ufeffinvented\r\n"), 0o600))
	getenv := func(name string) string { return map[string]string{"SET": "invented"}[name] }
	shell := func(script string) Secret { return Secret{Command: []string{"sh", "-c", script}} }
	for _, s := range []Secret{{Env: "SET"}, {File: file}, shell("echo invented")} {
		value, err := s.Value(t.Context(), getenv)
		must(t, err)
		equal(t, value, "invented")
	}
	for want, s := range map[string]Secret{
		"$UNSET is empty": {Env: "UNSET"}, "no such file": {File: file + "x"}, "exit status 3": shell("echo invented; exit 3"),
		"several lines": shell("echo invented; echo more"), "more than 64KiB": {Command: []string{"yes", "invented"}},
	} {
		_, err := s.Value(t.Context(), getenv)
		if wantError(t, err, want); err != nil && strings.Contains(err.Error(), "invented") {
			t.Errorf("%q holds the secret", err)
		}
	}
}
