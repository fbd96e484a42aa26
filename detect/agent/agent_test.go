package agent_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/pelletier/go-toml/v2"

	"bromure/detect/agent"
)

func profile(t *testing.T, name string) agent.Profile {
	t.Helper()
	p, ok := agent.Find(agent.Profiles(), name)
	if !ok {
		t.Fatalf("no profile for %s", name)
	}
	return p
}

func TestFind(t *testing.T) {
	for command, want := range map[string]string{
		"claude": "claude", "/usr/local/bin/codex": "codex", "./claude": "", "bin/codex": "", "claude-x": "", "bash": "",
	} {
		if p, ok := agent.Find(agent.Profiles(), command); p.Name != want || ok != (want != "") {
			t.Errorf("Find(%q) = %q, %v; want %q", command, p.Name, ok, want)
		}
	}
}

func TestUnattendedFlagGoesWhereTheAgentReadsIt(t *testing.T) {
	for typed, want := range map[string]string{
		"claude":                                "FLAG",
		"claude -p hi":                          "FLAG -p hi",
		"claude -- --permission-mode":           "FLAG -- --permission-mode",
		"claude mcp add x":                      "mcp add x",
		"claude logs x":                         "logs x",
		"claude --version":                      "--version",
		"claude --permission-mode=plan":         "--permission-mode=plan",
		"claude --dangerously-skip-permissions": "FLAG",
		"codex fix":                             "FLAG fix",
		"codex exec hi":                         "exec FLAG hi",
		"codex exec resume --last":              "exec FLAG resume --last",
		"codex -m model exec hi":                "FLAG -m model exec hi",
		"codex exec -sread-only hi":             "exec -sread-only hi",
		"codex --yolo":                          "--yolo",
		"codex login":                           "login",
	} {
		words := strings.Fields(typed)
		line := profile(t, words[0]).CommandLine
		got := strings.Join(line.WithUnattended(words[1:]), " ")
		if want = strings.ReplaceAll(want, "FLAG", line.Unattended[0]); got != want {
			t.Errorf("%s: got %q, want %q", typed, got, want)
		}
	}
}

func TestOnlyCertainManagementCounts(t *testing.T) {
	for typed, want := range map[string]bool{
		"claude mcp add x": true, "claude --version": true, "codex login": true, "codex exec --help": true,
		"claude": false, "claude -p mcp": false, "codex exec login": false, "claude -- -h": false,
		"claude --append-system-prompt -h work": false,
	} {
		words := strings.Fields(typed)
		if got := profile(t, words[0]).CommandLine.Manages(words[1:]); got != want {
			t.Errorf("%s: got %v, want %v", typed, got, want)
		}
	}
}

func TestProfilesAreComplete(t *testing.T) {
	fields := agent.Fields{}
	for _, name := range strings.Fields("project cwd key key_tail base_url id_token refresh_token account_id") {
		fields[name] = "value"
	}
	unfilled := regexp.MustCompile(`\{\w+\}`)
	secret := agent.Variables(agent.Profiles())
	for _, p := range agent.Profiles() {
		for _, arch := range []string{"amd64", "arm64"} {
			if len(p.Package.Builds[arch].Programs) == 0 {
				t.Errorf("%s has no build for %s", p.Name, arch)
			}
		}
		for _, name := range p.PassEnv {
			if slices.Contains(secret, name) {
				t.Errorf("%s passes %s into the guest", p.Name, name)
			}
		}
		for _, login := range p.Logins {
			swapped := login.Kind == agent.Key || login.Kind == agent.ChatGPT
			if len(login.Endpoints) == 0 || swapped && slices.ContainsFunc(login.Endpoints, func(e agent.Endpoint) bool { return len(e.Paths)+len(e.Reads) == 0 }) {
				t.Errorf("%s, %s: each host needs the paths that get the key", p.Name, login.Title)
			}
			text, files, err := agent.Render(fields, p.Setup, p.Unattended, p.BaseURL.Setup, login.Setup)
			if err != nil {
				t.Fatal(err)
			}
			for _, file := range files {
				text = append(text, string(file.Content))
			}
			if field := unfilled.FindString(strings.Join(text, "\n")); field != "" {
				t.Errorf("%s, %s: unknown field %s", p.Name, login.Title, field)
			}
		}
	}
}

func TestRenderMergesAndQuotes(t *testing.T) {
	const project = "/a \"b\"\\c.d/{key}\n\xff"
	for name, decode := range map[string]func([]byte, any) error{"x.json": json.Unmarshal, "x.toml": toml.Unmarshal} {
		_, files, err := agent.Render(agent.Fields{"project": project, "key": "k"},
			agent.Setup{Settings: []agent.Setting{{File: name, JSON: `{"size": 1, "dirs": {"{project}": {"keys": ["{key}"]}}}`}}},
			agent.Setup{Settings: []agent.Setting{{File: name, JSON: `{"size": 2, "dirs": {"{project}": {"trusted": true}}}`}}},
		)
		if err != nil {
			t.Fatal(err)
		}
		var got struct {
			Size int
			Dirs map[string]struct {
				Keys    []string
				Trusted bool
			}
		}
		if err := decode(files[0].Content, &got); err != nil {
			t.Fatal(err)
		}
		if dir := got.Dirs[strings.ToValidUTF8(project, "\uFFFD")]; got.Size != 2 || !dir.Trusted || !slices.Equal(dir.Keys, []string{"k"}) {
			t.Errorf("%s:\n%s", name, files[0].Content)
		}
	}
	if _, _, err := agent.Render(nil, agent.Setup{Settings: []agent.Setting{{File: "x.json", JSON: `[]`}}}); err == nil {
		t.Error("a list was taken for settings")
	}
}

func TestInstalledVersionIsReadFromTheLayout(t *testing.T) {
	for _, c := range []struct{ agent, program, manifest, content, want string }{
		{"claude", "share/claude/versions/2.1.3", "", "", "2.1.3"},
		{"claude", "Caskroom/claude-code/2.1.4/claude", "", "", "2.1.4"},
		{"claude", "m/bin/claude.exe", "m/package.json", `{"name": "@anthropic-ai/claude-code", "version": "2.1.5"}`, "2.1.5"},
		{"codex", "m/vendor/x/bin/codex", "m/package.json", `{"name": "@openai/codex", "version": "0.9.0-linux-x64"}`, "0.9.0"},
		{"codex", "m/bin/codex", "m/package.json", `{"name": "other", "version": "1.0.0"}`, ""},
		{"codex", "m/bin/codex", "m/package.json", `{"name": "@openai/codex", "version": "../../x"}`, ""},
		{"codex", "node/22.1.0/bin/codex", "", "", ""},
	} {
		root, bin := t.TempDir(), t.TempDir()
		for name, content := range map[string]string{c.program: "", c.manifest: c.content} {
			if name == "" {
				continue
			}
			if err := os.MkdirAll(filepath.Dir(filepath.Join(root, name)), 0o755); err != nil {
				t.Fatal(err)
			}
			if err := os.WriteFile(filepath.Join(root, name), []byte(content), 0o755); err != nil {
				t.Fatal(err)
			}
		}
		if err := os.Symlink(filepath.Join(root, c.program), filepath.Join(bin, c.agent)); err != nil {
			t.Fatal(err)
		}
		p := profile(t, c.agent)
		if got, ok := p.Installed("/missing:"+bin, ""); !ok || got.Version != c.want {
			t.Errorf("%s: got %+v, %v; want %q", c.program, got, ok, c.want)
		}
		t.Chdir(bin)
		if got, ok := p.Installed(bin, root); ok {
			t.Errorf("found %+v inside the project", got)
		}
		if got, ok := p.Installed(".:", ""); ok {
			t.Errorf("found %+v through a relative folder", got)
		}
	}
}
