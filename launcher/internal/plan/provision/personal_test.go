package provision

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/erofs/go-erofs"
	"github.com/pelletier/go-toml/v2"

	"bromure/detect/agent"
	"bromure/detect/config"
	"bromure/guest/wire"
	"bromure/launcher/internal/agent/capability"
)

const withKey = "ANTHROPIC_API_KEY=" + realMark + "-key"

// shown returns the files of the set-up's disk, by where the guest sees them.
func shown(t *testing.T, in Input, p Result) map[string]string {
	t.Helper()
	name, err := p.Personal.Disk.Ensure(t.Context(), t.TempDir(), wire.User{UID: 1000, GID: 1000})
	must(t, err)
	disk, err := os.Open(name)
	must(t, err)
	defer disk.Close()
	image, err := erofs.Open(disk)
	must(t, err)
	files := map[string]string{}
	for _, graft := range p.Personal.Disk.Grafts() {
		must(t, fs.WalkDir(image, graft.From, func(name string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() {
				return err
			}
			content, err := fs.ReadFile(image, name)
			files[strings.TrimPrefix(graft.To+name[len(graft.From):], in.Dirs.Home+"/")] = string(content)
			return err
		}))
	}
	if strings.Contains(fmt.Sprint(files), realMark) {
		t.Fatalf("a secret is on the disk: %q", files)
	}
	return files
}

func link(t *testing.T, in Input, name, target string) {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(filepath.Join(in.Dirs.Home, name)), 0o700))
	must(t, os.Symlink(filepath.Join(in.Dirs.Home, target), filepath.Join(in.Dirs.Home, name)))
}

func lacks(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			t.Errorf("%q is in:\n%s", part, text)
		}
	}
}

func TestSettingsEnterWithoutSecrets(t *testing.T) {
	gateway := upstream(t, "Authorization", "Bearer "+realMark+"-gateway")
	in := input(t, "claude")
	writeHome(t, in, ".claude/settings.json", "\uFEFF"+`{
		// Comments and a last comma are allowed.
		"model": "claude-opus-4-5-20251101", "tui": "fullscreen", "cleanupPeriodDays": 99999999999, "note": "see {project}",
		"apiKeyHelper": "echo REAL-SECRET-helper",
		"env": {
			"ANTHROPIC_AUTH_TOKEN": "REAL-SECRET-gateway", "ANTHROPIC_BASE_URL": "`+gateway.URL+`", "HTTPS_PROXY": "http://proxy.example.com",
			"MAX_THINKING_TOKENS": "9000", "ANTHROPIC_MODEL": "claude-sonnet-4-5-20250929", "DB_PASS": "hunter2",
			"DATABASE_URL": "postgres://app:REAL-SECRET-db@db.example.com/app", "ODD": "Zq83nfL0wPx7Rt2VbK9mYc4Hd6Js"
		},
		"permissions": {"allow": ["Bash(psql REAL-SECRET-db)", "Bash(gh auth login ghp_a8Kd93nfL0wPx7Rt2VbK9mYc4Hd6JsQe51Zu)"],},
		"pluginConfigs": {"p": {"options": {"apiToken": "REAL-SECRET-plugin"}}},
	}`)
	writeHome(t, in, ".claude.json", `{"theme": "light", "primaryApiKey": "REAL-SECRET-primary", "oauthAccount": {"emailAddress": "user@example.com"},
		"projects": {"/another": {"mcpServers": {"x": {"command": "another-project"}}}, "`+in.Project.Root+`": {"enabledMcpjsonServers": ["db"], "history": ["old"]}}}`)
	p := plan(t, in)

	settings := file(p, ".claude/settings.json")
	contains(t, settings, "claude-opus-4-5-20251101", "claude-sonnet-4-5-20250929", `"fullscreen"`, "99999999999", "see {project}", `"9000"`, "skipDangerousModePermissionPrompt")
	lacks(t, settings, "apiKeyHelper", "hunter2", "Zq83", "ghp_", "PROXY", "ANTHROPIC_BASE_URL")
	contains(t, file(p, "/.claude.json"), `"light"`, `"db"`, "hasTrustDialogAccepted")
	lacks(t, file(p, "/.claude.json"), "example.com", "another", "old")
	contains(t, strings.Join(p.Personal.Remarks, "\n"), "without DATABASE_URL, DB_PASS, ODD, apiToken")
	header := http.Header{"Authorization": {"Bearer " + getenv(p, "ANTHROPIC_AUTH_TOKEN")}}
	if status := guestStatus(t, p, "POST", getenv(p, "ANTHROPIC_BASE_URL")+"/v1/messages", header); status != http.StatusOK {
		t.Errorf("the gateway of the settings answered %d", status)
	}
}

func TestMalformedSettingsStopTheRun(t *testing.T) {
	for _, c := range []struct{ command, name, content, want string }{
		{"claude", ".claude/settings.json", "{\n\"env\": {\"A_TOKEN\": REAL-SECRET}}", "line 2 is not valid JSON"},
		{"claude", ".claude/settings.json", "{\n\"a\": 1,\n\"b\": \"cut", "line 3 is not valid JSON"},
		{"claude", ".claude/settings.json", "{}\n}", "not valid JSON"},
		{"claude", ".claude.json", "[]", "line 1 is not valid JSON"},
		{"claude", ".claude.json", "null", "line 1 is not valid JSON"},
		{"claude", ".claude/settings.json/folder", "", "not a regular file"},
		{"codex", ".codex/config.toml", "a = 1\ntoken = REAL-SECRET", "line 2 is not valid TOML"},
	} {
		in := input(t, c.command, withKey, "OPENAI_API_KEY="+realMark+"-other")
		writeHome(t, in, c.name, c.content)
		refused(t, in, "~/"+strings.TrimSuffix(c.name, "/folder")+" may say where")
		refused(t, in, c.want)
		in.Args = append(in.Args, "--version")
		contains(t, strings.Join(plan(t, in).Notices, "\n"), "is not used", c.want)
	}
}

func TestSettingsOfAnyShapeAreSurvived(t *testing.T) {
	for _, value := range []string{`1`, `"text"`, `null`, `[]`, `[{}]`, `{"a": null}`, `{"a": {"command": []}}`, `{"a": {"command": 1, "env": 2}}`, `{"a": {"url": 3, "headers": {"x": []}}}`} {
		in := input(t, "claude", withKey)
		in.Config.Bridge = []string{"a"}
		writeHome(t, in, ".claude/settings.json", fmt.Sprintf(`{"env": %s, "hooks": %[1]s, "statusLine": %[1]s}`, value))
		writeHome(t, in, ".claude.json", fmt.Sprintf(`{"mcpServers": %s, "projects": %[1]s}`, value))
		contains(t, file(plan(t, in), "/.claude.json"), "hasTrustDialogAccepted")
	}
}

func TestFoldersFollowDotfileLinksAndNoOthers(t *testing.T) {
	in := input(t, "claude", withKey)
	writeHome(t, in, "dotfiles/CLAUDE.md", "Be brief. @style.md\r\n")
	writeHome(t, in, ".claude/style.md", "Tabs.")
	writeHome(t, in, "dotfiles/commands/ship.md", "ship with REAL-SECRET-key")
	writeHome(t, in, "dotfiles/one/SKILL.md", "one")
	writeHome(t, in, "dotfiles/one/.env", "A=REAL-SECRET")
	writeHome(t, in, "dotfiles/one/.git/config", "REAL-SECRET")
	writeHome(t, in, "stow/skills/two/SKILL.md", "two")
	writeHome(t, in, "notes/private", "REAL-SECRET")
	writeHome(t, in, "market/.claude-plugin/marketplace.json", "{}")
	writeHome(t, in, ".claude/plugins/known_marketplaces.json", `{"m": {"installLocation": "`+in.Dirs.Home+`/market"}}`)
	writeHome(t, in, ".claude/plugins/cache/m/p/.mcp.json", `{"s": {"command": "uvx"}}`)
	link(t, in, ".claude/CLAUDE.md", "dotfiles/CLAUDE.md")
	link(t, in, ".claude/commands", "dotfiles/commands")
	link(t, in, ".claude/skills/one", "dotfiles/one")
	link(t, in, ".claude/skills/two/SKILL.md", "stow/skills/two/SKILL.md")
	link(t, in, ".claude/skills/gone", "nowhere")
	link(t, in, "dotfiles/one/loop", "dotfiles/one")
	link(t, in, ".claude/plugins/cache/m/p/private", "notes/private")
	p := plan(t, in)

	files := shown(t, in, p)
	for name, want := range map[string]string{
		".claude/commands/ship.md": "ship with withheld-by-bromure", ".claude/skills/one/SKILL.md": "one", ".claude/skills/two/SKILL.md": "two",
		"market/.claude-plugin/marketplace.json": "{}",
	} {
		if files[name] != want {
			t.Errorf("%s = %q, want %q", name, files[name], want)
		}
	}
	contains(t, string(p.Personal.Instructions.Content), "Be brief. @style.md\n\n# Where you are", "downloads only")
	contains(t, file(p, ".claude/style.md"), "Tabs.")
	contains(t, strings.Join(p.Personal.Remarks, "\n"), "one/.env looks as if", "p/private is a link")
	if !slices.Equal(p.Personal.Runtimes, []agent.Runtime{agent.UV}) {
		t.Errorf("runtimes = %q", p.Personal.Runtimes)
	}
}

func TestFilesThatSettingsNameComeToo(t *testing.T) {
	in := input(t, "codex", "OPENAI_API_KEY="+realMark+"-other")
	writeHome(t, in, ".codex/config.toml", "model_instructions_file = 'base.md'\nagents.all.config_file = '.'")
	writeHome(t, in, ".codex/fast.config.toml", "model_instructions_file = '~/notes/fast.md'\nexperimental_bearer_token = 'REAL-SECRET'")
	writeHome(t, in, ".codex/base.md", "the base")
	writeHome(t, in, "notes/fast.md", "be quick")
	p := plan(t, in)
	contains(t, file(p, ".codex/base.md")+file(p, "notes/fast.md")+file(p, "fast.config.toml"), "the base", "be quick", "fast.md")
	if !p.Personal.Disk.Empty() {
		t.Error("the agent's whole folder entered")
	}

	in = input(t, "opencode", withKey)
	writeHome(t, in, ".config/opencode/opencode.json", `{"agent": {"a": {"prompt": "{file:./a.txt}", "token": "{file:./token}"}}}`)
	writeHome(t, in, ".config/opencode/a.txt", "review it")
	writeHome(t, in, ".config/opencode/token", realMark)
	contains(t, file(plan(t, in), "opencode.json"), `"review it"`)
}

func TestTheDiskIsBuiltAgainOnlyAfterAChange(t *testing.T) {
	in, cache := input(t, "claude", withKey), t.TempDir()
	image := func(content string, second int64) string {
		writeHome(t, in, ".claude/skills/a/SKILL.md", content)
		must(t, os.Chtimes(in.Dirs.Home+"/.claude/skills/a/SKILL.md", time.Time{}, time.Unix(second, 0)))
		name, err := plan(t, in).Personal.Disk.Ensure(t.Context(), cache, wire.User{})
		must(t, err)
		return name
	}
	if first, same, other := image("one", 1), image("one", 1), image("two", 2); first != same || first == other {
		t.Errorf("the images are %s, %s and %s", first, same, other)
	}
}

func TestHooksGetTheirScriptsOrAreSkipped(t *testing.T) {
	for _, c := range []struct{ hook, want, remark string }{
		{"~/.claude/status.sh --short", "~/.claude/status.sh --short", ""},
		{`bash "$HOME/.claude/status.sh" 2>&1`, `bash "$HOME/.claude/status.sh" 2>&1`, ""},
		{`"$CLAUDE_PROJECT_DIR"/check.sh && ./other.sh`, `"$CLAUDE_PROJECT_DIR"/check.sh && ./other.sh`, ""},
		{"/opt/homebrew/bin/npx prettier", "npx prettier", ""},
		{"command -v say && say done", "command -v say && say done", ""},
		{"cat | jq -r '.a | b'", "command -v 'jq' >/dev/null || exit 0; cat | jq -r '.a | b'", "needs jq"},
		{"A=1 /Applications/Ping.app/ping", "test -e '/Applications/Ping.app/ping' || exit 0; A=1 /Applications/Ping.app/ping", "needs /Applications/Ping.app/ping"},
		{"curl -H 'Authorization: Bearer REAL-SECRET-hook' example.com", "curl -H 'Authorization: withheld-by-bromure' example.com", ""},
		{"cat ~/.claude/.credentials.json", "cat ~/.claude/.credentials.json", ""},
	} {
		in := input(t, "claude", withKey)
		writeHome(t, in, ".claude/status.sh", "#!/bin/sh\necho status\n")
		writeHome(t, in, ".claude/.credentials.json", "REAL-SECRET")
		command, _ := json.Marshal(c.hook)
		writeHome(t, in, ".claude/settings.json", `{"hooks": {"Stop": [{"hooks": [{"type": "command", "command": `+string(command)+`}]}]}}`)
		p := plan(t, in)
		var got struct {
			Hooks struct {
				Stop []struct{ Hooks []struct{ Command string } }
			}
		}
		must(t, json.Unmarshal([]byte(file(p, ".claude/settings.json")), &got))
		remarks := strings.Join(p.Personal.Remarks, "\n")
		if command := got.Hooks.Stop[0].Hooks[0].Command; command != c.want || !strings.Contains(remarks, c.remark) || c.remark == "" && remarks != "" {
			t.Errorf("%s became %s, with the remarks %q", c.hook, command, remarks)
		}
		if brought := file(p, "status.sh") != ""; brought != strings.Contains(c.hook, "status.sh") {
			t.Errorf("for %s, the script's being brought is %t", c.hook, brought)
		}
	}
}

type mcpServer struct {
	Command, URL string
	Args         []string
	Env, Headers map[string]string
	HTTPHeaders  map[string]string `toml:"http_headers"`
}

func TestLocalServersGetARuntimeAndNoSecret(t *testing.T) {
	in := input(t, "claude", withKey, "GH="+realMark+"-gh", "REGION=north", "SLACK="+realMark+"-slack")
	in.Config.Secrets = []config.Secret{ownSecret(t, "GITHUB_TOKEN", "GH", "api.github.com")}
	in.Config.Bridge = []string{"browser", "typo"}
	writeHome(t, in, ".claude.json", `{"mcpServers": {
		"github": {"command": "/usr/local/bin/npx", "args": ["-y", "@example/server-github@2025.4.8"], "env": {"GITHUB_PAT": "${GH}", "REGION": "${REGION}"}},
		"slack": {"command": "uvx", "args": ["slack", "--api-key", "REAL-SECRET-arg", "--token=REAL-SECRET-eq", "postgres://a:REAL-SECRET-url@h/db"], "env": {"SLACK_TOKEN": "${SLACK}"}},
		"native": {"command": "/Applications/Tool.app/mcp", "env": {"KEY": "REAL-SECRET-native"}},
		"browser": {"command": "/Applications/Browser.app/mcp", "args": ["${REGION} $1 ${a/b} ${UNSET:-x}"], "env": {"TOKEN": "REAL-SECRET-bridged"}}
	}}`)
	p := plan(t, in)
	var got struct{ McpServers map[string]mcpServer }
	must(t, json.Unmarshal([]byte(file(p, "/.claude.json")), &got))

	github := got.McpServers["github"]
	if github.Command != "npx" || github.Args[1] != "@example/server-github@2025.4.8" || github.Env["GITHUB_PAT"] != getenv(p, "GITHUB_TOKEN") || github.Env["REGION"] != "north" {
		t.Errorf("github = %+v", github)
	}
	if _, has := got.McpServers["native"]; has || got.McpServers["browser"].Command != "bash" || len(p.Personal.Runtimes) != 2 {
		t.Errorf("the servers are %+v, with the runtimes %q", got.McpServers, p.Personal.Runtimes)
	}
	if b := p.Personal.Bridges; len(b) != 1 || b[0].Args[1] != "north $1 ${a/b} x" || !slices.Contains(b[0].Env, "TOKEN=REAL-SECRET-bridged") || b[0].Dir != in.Dirs.Home {
		t.Errorf("%d servers are bridged, or the one wrongly", len(b))
	}
	contains(t, strings.Join(p.Personal.Remarks, "\n"), "--bridge native", "slack starts without a credential on its command line and SLACK_TOKEN")
	contains(t, strings.Join(p.Notices, "\n"), `no MCP server "typo"`)
}

func TestRemoteServersWorkThroughPlaceholders(t *testing.T) {
	bearer, custom := upstream(t, "Authorization", "Bearer REAL-SECRET-bearer"), upstream(t, "X-Docs", "REAL-SECRET-custom")
	in := input(t, "codex", "DOCS=REAL-SECRET-custom", "TRACKER=REAL-SECRET-bearer")
	writeHome(t, in, ".codex/config.toml", fmt.Sprintf(`
		model_provider = "company"
		model_providers.company = {base_url = "%[1]s/v1", env_key = "TRACKER"}
		[mcp_servers]
		tracker = {url = "%[1]s/mcp", bearer_token_env_var = "TRACKER"}
		docs = {url = "%[2]s/mcp", env_http_headers = {X-Docs = "DOCS"}}
		inline = {url = "https://mcp.example.com/mcp?api_key=REAL-SECRET-query"}
	`, bearer.URL, custom.URL))
	p := plan(t, in)
	var got struct {
		Servers map[string]mcpServer `toml:"mcp_servers"`
	}
	must(t, toml.Unmarshal([]byte(file(p, "config.toml")), &got))
	if len(got.Servers) != 2 {
		t.Fatalf("the servers are %+v", got.Servers)
	}
	for name, server := range got.Servers {
		header := http.Header{}
		for key, value := range server.HTTPHeaders {
			header.Set(key, value)
		}
		if status := guestStatus(t, p, "POST", server.URL, header.Clone()); status != http.StatusOK {
			t.Errorf("%s answered %d", name, status)
		}
		if status := guestStatus(t, p, "POST", server.URL+"/../repository", header); status != http.StatusForbidden {
			t.Errorf("off its path, %s answered %d", name, status)
		}
	}
	contains(t, strings.Join(p.Personal.Remarks, "\n"), "inline is left out: its address holds a credential")

	in.Config.Network.Preset = config.PresetAgent
	if p = plan(t, in); len(p.Egress.APIs) != 1 || len(p.Egress.Credentials) > 0 || strings.Contains(file(p, "config.toml"), "/mcp") {
		t.Errorf("under the agent preset there are %d APIs, and the config is\n%s", len(p.Egress.APIs), file(p, "config.toml"))
	}
}

func TestCapabilitiesGoWhereEachAgentLooks(t *testing.T) {
	for command, want := range map[string][]string{
		"claude": {".claude/skills/plain/SKILL.md"},
		"codex":  {".agents/skills/plain/SKILL.md", ".agents/skills/inner/SKILL.md"},
		"make":   {"team/skills/plain/SKILL.md", "team/kit/.claude-plugin/plugin.json", "team/kit/skills/inner/SKILL.md"},
	} {
		in := input(t, command, withKey, "OPENAI_API_KEY="+realMark+"-other")
		writeHome(t, in, "team/skills/plain/SKILL.md", "plain")
		writeHome(t, in, "team/kit/.claude-plugin/plugin.json", "{}")
		writeHome(t, in, "team/kit/skills/inner/SKILL.md", "inner")
		writeHome(t, in, "private", realMark)
		link(t, in, "team/out", "private")
		snapshot, err := capability.Take("", capability.Subject{Path: in.Dirs.Home + "/team"})
		must(t, err)
		in.Capabilities = []*capability.Snapshot{snapshot}
		p := plan(t, in)
		files := shown(t, in, p)
		for _, name := range append(want, "/opt/bromure/capabilities/team/kit/skills/inner/SKILL.md") {
			if files[name] == "" || len(files) != 3+len(want) {
				t.Errorf("%s lacks %s, or has more, in %q", command, name, files)
			}
		}
		if got := getenv(p, "CLAUDE_CODE_PLUGIN_DIRS"); (got == "/opt/bromure/capabilities/team/kit") != (command == "claude") {
			t.Errorf("%s has the plugins %q", command, got)
		}
		writeHome(t, in, "team/skills/plain/SKILL.md", "other")
		if _, err := p.Personal.Disk.Ensure(t.Context(), t.TempDir(), wire.User{}); err == nil {
			t.Error("a file that changed after its approval entered")
		}
	}
}

func TestOpenCodeGetsEveryKeyAsAPlaceholder(t *testing.T) {
	local := upstream(t, "Authorization", "Bearer REAL-SECRET-local")
	in := input(t, "opencode run hi", withKey)
	writeHome(t, in, ".local/share/opencode/auth.json", `{"openrouter": {"type": "api", "key": "REAL-SECRET-router"}, "openai": {"type": "oauth"}}`)
	writeHome(t, in, "key.txt", "REAL-SECRET-local\n")
	writeHome(t, in, ".config/opencode/opencode.jsonc", `{"provider": {"local": {"options": {"baseURL": "`+local.URL+`/v1", "apiKey": "{file:~/key.txt}"}}}}`)
	p := plan(t, in)
	if getenv(p, "ANTHROPIC_API_KEY") == "" || getenv(p, "OPENROUTER_API_KEY") == "" || getenv(p, "OPENAI_API_KEY") != "" || !slices.Equal(p.Args[1:], []string{"run", "--auto", "hi"}) {
		t.Errorf("the command is %q with %q", p.Args, p.Env)
	}
	var got struct {
		Provider map[string]struct {
			Options struct{ BaseURL, APIKey string }
		}
	}
	must(t, json.Unmarshal([]byte(file(p, "opencode.jsonc")), &got))
	options := got.Provider["local"].Options
	if status := guestStatus(t, p, "POST", options.BaseURL+"/chat/completions", http.Header{"Authorization": {"Bearer " + options.APIKey}}); status != http.StatusOK {
		t.Errorf("the provider answered %d", status)
	}
}

func TestAnAgentFromTheConfig(t *testing.T) {
	api := upstream(t, "X-Api-Key", "REAL-SECRET-tool")
	in := input(t, "tool go", "TOOL_KEY=REAL-SECRET-tool")
	in.Config.Definitions = map[string]config.Definition{"tool": {Package: "tool-{arch}", Program: "cli.js", API: api.URL + "/v2", Key: "TOOL_KEY", Flags: []string{"--yes"}}}
	profile, _ := agent.Find(agent.Configured(in.Config), "tool")
	in.Profile = &profile
	p := plan(t, in)
	if want := []string{"/usr/bin/node", AgentMount + "/bin/tool", "--yes", "go"}; !slices.Equal(p.Args, want) || profile.Package.Builds["amd64"].Name != "tool-x64" {
		t.Errorf("the command is %q, from %+v", p.Args, profile.Package)
	}
	address := strings.Replace(api.URL, "127.0.0.1", "host.bromure.internal", 1) + "/v2/chat"
	if status := guestStatus(t, p, "POST", address, http.Header{"X-Api-Key": {getenv(p, "TOOL_KEY")}}); status != http.StatusOK {
		t.Errorf("its API answered %d", status)
	}
	in.Config.Env = []config.EnvVar{{Name: "TOOL_KEY", FromHost: true}}
	refused(t, in, "would put an API key in the VM")
}

func TestALentKeyIsTakenOutOfTheUsersSkills(t *testing.T) {
	in := input(t, "codex")
	const key = "opaque " + realMark + " words"
	writeHome(t, in, ".codex/auth.json", `{"auth_mode": "apikey", "OPENAI_API_KEY": "`+key+`"}`)
	writeHome(t, in, ".codex/skills/a/SKILL.md", "Say "+key+".\n")
	contains(t, shown(t, in, plan(t, in))[".codex/skills/a/SKILL.md"], "Say withheld-by-bromure.")
}
