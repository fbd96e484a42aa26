package provision

import (
	"cmp"
	"strings"
	"testing"

	"bromure/launcher/internal/agent/capability"
	"bromure/launcher/internal/agent/personal"
)

func share(t *testing.T, in *Input, dir string) {
	t.Helper()
	snapshot, err := capability.Take("", capability.Subject{Path: dir})
	must(t, err)
	in.Capabilities = append(in.Capabilities, snapshot)
}

func TestAPasswordThatIsAWordGoesOnlyWhereItIsAPassword(t *testing.T) {
	in := input(t, "claude", withKey)
	writeHome(t, in, ".claude/settings.json", `{"env": {"PGPASSWORD": "postgres"},
		"statusLine": {"command": "echo --user postgres --password 'postgres'"}}`)
	writeHome(t, in, ".claude.json", `{"mcpServers": {"db": {"command": "npx", "args": ["server-postgres", "--password", "postgres"]}}}`)
	writeHome(t, in, ".claude/CLAUDE.md", "We use postgres, at postgres://app:postgres@db/app.")
	writeHome(t, in, ".claude/skills/db/SKILL.md", "The development database is mysql://app:development@db/app.")
	large := strings.Repeat("\x00postgres", 40_000)
	writeHome(t, in, ".claude/skills/db/large", large+realMark+"-key")
	writeHome(t, in, ".claude/skills/db/small", "\x00"+realMark+"-key\x00")
	p := plan(t, in)

	contains(t, string(p.Personal.Instructions.Content), "We use postgres, at postgres://app:withheld-by-bromure@db/app.")
	contains(t, file(p, ".claude/settings.json"), "echo --user postgres --password 'withheld-by-bromure'")
	lacks(t, file(p, ".claude/settings.json"), "PGPASSWORD")
	contains(t, file(p, "/.claude.json"), `"server-postgres"`)
	lacks(t, file(p, "/.claude.json"), `"postgres"`)
	files, blank := shown(t, in, p), strings.Repeat("x", len(realMark+"-key"))
	contains(t, files[".claude/skills/db/SKILL.md"], "The development database is mysql://app:withheld-by-bromure@db/app.")
	if files[".claude/skills/db/large"] != large+blank || files[".claude/skills/db/small"] != "\x00"+blank+"\x00" {
		t.Error("a binary changed by more than its credential")
	}
}

func TestListsAndAddressesInSettingsLoseTheirCredentials(t *testing.T) {
	const key, commit = "Zq83nfL0wPx7Rt2VbK9mYc4Hd6Js", "9f2c1e7ab04d5836c1f0e9d7a2b4c6e81357d0af"
	in := input(t, "claude", withKey)
	writeHome(t, in, ".claude/settings.json", `{"odd": "a`+key+`", "extra": ["kept", "b`+key+`"], "tokens": ["REAL-SECRET-listed"],
		"report": "https://example.com/in/c`+key+`?token=REAL-SECRET-query&page=2", "cache": "redis://app:p%40ss@cache/1",
		"permissions": {"allow": ["Bash(curl https://example.com/?api_key=REAL-SECRET-rule)"], "deny": ["Bash(pass:*)"]},
		"source": {"sha": "`+commit+`"}, "own": "https://app:$PASS@example.com/?token=${TOKEN}",
		"statusLine": {"command": "which say; curl --token REAL-SECRET-late"}}`)
	settings := file(plan(t, in), ".claude/settings.json")
	lacks(t, settings, key, "p%40ss")
	contains(t, settings, `"kept"`, "https://example.com/in/withheld-by-bromure?token=withheld-by-bromure", "page=2",
		"redis://app:withheld-by-bromure@cache/1", "Bash(pass:*)", commit, "https://app:$PASS@example.com/?token=${TOKEN}")
}

func TestServersInFoldersLoseTheirCredentials(t *testing.T) {
	const servers = `{"mcpServers": {"s": {"command": "npx", "args": ["--token", "REAL-SECRET-arg"],
		"env": {"TOKEN": "REAL-SECRET-env", "DB_PASS": "hunter2", "API_KEY": "${user_config.key}", "REGION": "north"}}}}`
	for _, c := range []struct{ command, name, content string }{
		{"gemini", ".gemini/extensions/e/gemini-extension.json", servers},
		{"claude", ".claude/plugins/cache/m/p/.mcp.json", servers},
		{"claude", ".claude/plugins/marketplaces/m/p/servers.json", servers},
		{"claude", "team/kit/.mcp.json", servers},
		{"make", "team/kit/.mcp.json", servers},
		{"codex", ".codex/agents/a.toml", "[mcp_servers.s]\nurl = 'https://north.example.com/${user_config.key}'\nhttp_headers = {X-Token = 'REAL-SECRET', X-Pass = 'hunter2'}"},
	} {
		in := input(t, c.command, withKey, "OPENAI_API_KEY="+realMark+"-other", "GEMINI_API_KEY="+realMark+"-third")
		writeHome(t, in, c.name, c.content)
		const untouched = "{ \"mcpServers\":{\"s\":{\"command\":\"x\"}} }"
		writeHome(t, in, "team/plain/.mcp.json", untouched)
		share(t, &in, in.Dirs.Home+"/team")
		files := shown(t, in, plan(t, in))
		entered := files[strings.Replace(c.name, "team", "/opt/bromure/capabilities"+"/team", 1)]
		contains(t, entered, "north", "${user_config.key}")
		lacks(t, entered, "hunter2")
		contains(t, files["/opt/bromure/capabilities"+"/team/plain/.mcp.json"], untouched)
	}
}

func TestACapabilityFolderLosesKnownCredentials(t *testing.T) {
	in := input(t, "claude", withKey)
	writeHome(t, in, "team/a/SKILL.md", "use "+realMark+"-key")
	share(t, &in, in.Dirs.Home+"/team")
	contains(t, shown(t, in, plan(t, in))[".claude/skills/a/SKILL.md"], "use withheld-by-bromure")
}

func TestAProjectsSettingsArriveWithoutTheirCredentials(t *testing.T) {
	const token = "ghp_" + "a8Kd93nfL0wPx7Rt2VbK9mYc4Hd6JsQe51Zu"
	for content, want := range map[string]string{
		`{"env": {"TRACKER_TOKEN": "hunter2", "CI": "1"}}`:                 "{\n  \"env\": {\n    \"CI\": \"1\"\n  }\n}",
		`{"permissions": {"allow": ["Bash(gh ` + token + `)"]}}`:           `{"permissions": {"allow": ["Bash(gh withheld-by-bromure)"]}}`,
		`{"s": {"headers": {"Authorization": "Bearer hunter2-long"}}}`:     `{"s": {"headers": {"Authorization": "withheld-by-bromure"}}}`,
		`{"env": {"ANTHROPIC_API_KEY": "invented-key-1"}}`:                 `{"env": {"WITHHELD_ANTHROPIC_API_KEY": "withheld-by-bromure"}}`,
		`{"s": {"command": "npx", "env": {"TOKEN": "${TOKEN}"}}}`:          "",
		`{"allow": ["Bash(gh auth:*)", "mcp__context7__get2LibraryDocs"]}`: "",
	} {
		if got := string(personal.WithoutCredentials(".claude/settings.local.json", []byte(content))); got != cmp.Or(want, content) {
			t.Errorf("%s became %s", content, got)
		}
	}
}

func TestWhatIsHiddenComesByNoOtherWay(t *testing.T) {
	for _, command := range []string{"claude", "make"} {
		in := input(t, command, withKey)
		in.Config.Hide = []string{"private/", "*.notes.md", "/settings.json"}
		writeHome(t, in, "project/skills/a/SKILL.md", "shown")
		writeHome(t, in, "project/skills/a/private/plan", realMark)
		writeHome(t, in, "project/skills/a/my.notes.md", realMark)
		writeHome(t, in, "project/settings.json", `{"note": "REAL-SECRET"}`)
		writeHome(t, in, ".claude/CLAUDE.md", "@linked.md")
		link(t, in, "project/skills/a/alias", "project/skills/a/private")
		link(t, in, ".claude/skills", "project/skills")
		link(t, in, ".claude/linked.md", "project/skills/a/my.notes.md")
		link(t, in, ".claude/settings.json", "project/settings.json")
		share(t, &in, in.Project.Root+"/skills")
		contains(t, shown(t, in, plan(t, in))["/opt/bromure/capabilities"+"/skills/a/SKILL.md"], "shown")
	}
}
