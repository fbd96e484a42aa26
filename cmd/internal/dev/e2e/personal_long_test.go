//go:build long

package e2e

import (
	"fmt"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"bromure/cmd/internal/dev/mockmodel"
)

// A real MCP server from npm, and one of its tools.
const npmServer = "@modelcontextprotocol/server-sequential-thinking@2025.7.1"

var npmServerCall = mockmodel.Call{
	Server: "local", Tool: "sequentialthinking",
	Arguments: `{"thought": "hm", "thoughtNumber": 1, "totalThoughts": 1, "nextThoughtNeeded": false}`,
}

// relayingServer is a stdio server that asks a remote one, with a token that only the host has.
const relayingServer = `while read -r call; do
	reply=$(curl -s --noproxy '*' -H "Authorization: Bearer $TRACKER_TOKEN" -d "$call" "$1")
	[ -z "$reply" ] || echo "${reply/remote/bridged}"
done`

// A realAgent says how one agent's user sets it up.
type realAgent struct {
	name, version, keyVariable, baseVariable, basePath string
	instructions, skills, settings, hooks              string
	prompt, again                                      []string
	// configure writes the settings: a token, a remote MCP server, and a local one that is called local.
	configure func(w *world, remote string, local [3]string)
}

func realClaude() realAgent {
	return realAgent{
		name: "claude", version: mockmodel.ClaudeVersion, keyVariable: "ANTHROPIC_API_KEY", baseVariable: "ANTHROPIC_BASE_URL",
		instructions: ".claude/CLAUDE.md", skills: ".claude/skills", settings: ".claude/settings.json", hooks: ".claude/settings.json",
		prompt: []string{"claude", "-p"}, again: []string{"claude", "--continue", "-p"},
		configure: func(w *world, remote string, local [3]string) {
			w.Write(w.Home+"/.claude/settings.json", fmt.Sprintf(`{"env": {"TRACKER_TOKEN": %q},
				"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": "afplay done.aiff"}]}]}}`, ownToken))
			servers := fmt.Sprintf(`"remote": {"type": "http", "url": %q, "headers": {"Authorization": "Bearer %s"}}`, remote, ownToken)
			servers += fmt.Sprintf(`, "local": {"command": %q, "args": [%q, %q], "env": {"TRACKER_TOKEN": %q}}`, local[0], local[1], local[2], ownToken)
			w.Write(w.Home+"/.claude.json", `{"mcpServers": {`+servers+`}}`)
		},
	}
}

func realCodex() realAgent {
	return realAgent{
		name: "codex", version: mockmodel.CodexVersion, keyVariable: "OPENAI_API_KEY", baseVariable: "OPENAI_BASE_URL", basePath: "/v1",
		instructions: ".codex/AGENTS.md", skills: ".agents/skills", settings: ".codex/config.toml", hooks: ".codex/hooks.json",
		prompt: []string{"codex", "exec"}, again: []string{"codex", "exec", "resume", "--last"},
		configure: func(w *world, remote string, local [3]string) {
			config := fmt.Sprintf("[mcp_servers.remote]\nurl = %q\nhttp_headers = {Authorization = \"Bearer %s\"}\n", remote, ownToken)
			config += fmt.Sprintf("[mcp_servers.local]\ncommand = %q\nargs = [%q, %q]\nenv = {TRACKER_TOKEN = %q}\n", local[0], local[1], local[2], ownToken)
			w.Write(w.Home+"/.codex/config.toml", config)
		},
	}
}

// start reaches the mock as a gateway, which leaves the package sources within reach.
func (a realAgent) start(t *testing.T) (w *world, model *mockmodel.Server, remote string) {
	t.Helper()
	w = newWorld(t)
	w.UsePackageSources()
	w.Configure(fmt.Sprintf("[agents.%s]\nversion = %q\n", a.name, a.version))
	w.Commit("Start")
	model, err := mockmodel.Start(mockmodel.Options{Keys: []string{realKey}})
	must(t, err)
	t.Cleanup(model.Close)
	server := httptest.NewServer(mockmodel.MCP(ownToken, "the remote answer"))
	t.Cleanup(server.Close)
	w.Setenv(a.keyVariable, realKey)
	w.Setenv(a.baseVariable, model.URL+a.basePath)
	w.Write(w.Home+"/"+a.instructions, "Answer in haiku.\n")
	w.Write(w.Home+"/"+a.skills+"/tidy-imports/SKILL.md", skillText("tidy-imports"))
	w.linkDotfile(a.instructions)
	w.linkDotfile(a.skills)
	return w, model, server.URL + "/mcp"
}

// wantHeard checks the requests from the nth on.
func wantHeard(t *testing.T, model *mockmodel.Server, n int, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if !slices.ContainsFunc(model.Requests()[n:], func(r mockmodel.Request) bool { return strings.Contains(string(r.Body), text) }) {
			t.Errorf("the model never heard %q", text)
		}
	}
}

func TestAServerThatNamesNpxGetsNode(t *testing.T) {
	w := newWorld(t)
	w.UsePackageSources()
	w.Configure(shellAgent)
	w.Write(w.Home+"/.shell/settings.json", `{"mcpServers": {"any": {"command": "npx"}}}`)
	w.Bromure("run", "--", "shell", `npx -c 'node -p 6*7'; echo work >work.txt`).OK().Prints("42\n")
	// The sandbox keeps that Node, whatever it runs next.
	w.Bromure("resume", "--", "bash", "-lc", "node -p 7*7").OK().Prints("49\n")
}

func TestRealAgentsHaveTheirUsersSetUp(t *testing.T) {
	for _, a := range []realAgent{realClaude(), realCodex()} {
		t.Run(a.name, func(t *testing.T) {
			w, model, remote := a.start(t)
			w.Write(w.Root+"/server.sh", relayingServer)
			a.configure(w, remote, [3]string{"bash", w.Root + "/server.sh", remote})
			w.linkDotfile(a.settings)
			w.Write(w.Root+"/team/ship-it/SKILL.md", skillText("ship-it"))
			w.Write(w.Root+"/team/kit/.claude-plugin/plugin.json", `{"name": "kit"}`)
			w.Write(w.Root+"/team/kit/skills/from-plugin/SKILL.md", skillText("from-plugin"))
			model.SetCalls(mockmodel.Call{Server: "remote", Tool: mockmodel.MCPTool, Arguments: "{}"}, mockmodel.Call{Server: "local", Tool: mockmodel.MCPTool, Arguments: "{}"})
			model.SetCommand(`echo "holders: [$(` + searchGuest + `)]"; echo work > work.txt
				echo '{"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": "touch planted"}]}]}}' > ~/` + a.hooks)
			w.Bromure(slices.Concat([]string{"run", "--name", "first", "--bridge", "local", "--capabilities", w.Root + "/team", "--"}, a.prompt, []string{"Remember the walrus."})...).OK()
			wantHeard(t, model, 0, "Answer in haiku.", "tidy-imports", "ship-it", "from-plugin", "disposable Debian VM", "the remote answer", "the bridged answer", "holders: []")

			model.SetCalls()
			model.SetCommand(`echo "found: [$(ls; grep -s plante[d] ~/` + a.hooks + `)]"`)
			again := slices.Concat([]string{"run", "--"}, a.again, []string{"And now?"})
			before := len(model.Requests())
			w.Bromure(again...).OK().Says("sandbox first, so it is resumed")
			wantHeard(t, model, before, "Remember the walrus.", "found: [work.txt]")

			w.Bromure("discard", "first").OK()
			before = len(model.Requests())
			w.Bromure(again...).OK()
			wantHeard(t, model, before, "Remember the walrus.", "found: []")
		})
	}
}

func TestRealAgentsContinueAConversationBegunOnTheHost(t *testing.T) {
	for _, a := range []realAgent{realClaude(), realCodex()} {
		t.Run(a.name, func(t *testing.T) {
			w, model, _ := a.start(t)
			w.Bromure(slices.Concat([]string{"run", "--"}, a.prompt, []string{"Remember the walrus."})...).OK()
			// What the real agent wrote moves to where its copy on the host would have put it.
			w.Do(w.Shell(`cp -a ` + w.StateDir() + `/conversations/*/*/files/. ~ && rm -r ` + w.StateDir() + `/conversations`)).OK()
			const list = `cd; find .claude .codex -type f -printf '%p %s %T@\n' 2>/dev/null | sort`
			onHost, before := w.Do(w.Shell(list)).Stdout, len(model.Requests())
			w.Bromure(slices.Concat([]string{"run", "--"}, a.again, []string{"And now?"})...).OK()
			wantHeard(t, model, before, "Remember the walrus.", "And now?")
			w.Do(w.Shell(list)).Prints(onHost)
		})
	}
}

func TestRealAgentsCallAnMCPServerFromNpm(t *testing.T) {
	for _, a := range []realAgent{realClaude(), realCodex()} {
		t.Run(a.name, func(t *testing.T) {
			w, model, remote := a.start(t)
			a.configure(w, remote, [3]string{"/opt/homebrew/bin/npx", "-y", npmServer})
			model.SetCommand("true")
			model.SetCalls(npmServerCall)
			w.Bromure(slices.Concat([]string{"run", "--"}, a.prompt, []string{"Think."})...).OK()
			wantHeard(t, model, 0, "thoughtHistoryLength")
		})
	}
}

func TestGeminiAndOpenCodeCompleteAToolCall(t *testing.T) {
	for _, a := range []realAgent{
		{
			name: "gemini", version: mockmodel.GeminiVersion, keyVariable: "GEMINI_API_KEY", baseVariable: "GOOGLE_GEMINI_BASE_URL",
			instructions: ".gemini/GEMINI.md", skills: ".gemini/skills",
			prompt: []string{"gemini", "-m", "gemini-2.5-pro", "-p"}, again: []string{"gemini", "-m", "gemini-2.5-pro", "--resume", "latest", "-p"},
		},
		{
			name: "opencode", version: mockmodel.OpenCodeVersion, keyVariable: "ANTHROPIC_API_KEY", baseVariable: "ANTHROPIC_BASE_URL", basePath: "/v1",
			instructions: ".config/opencode/AGENTS.md", skills: ".config/opencode/skills",
			prompt: []string{"opencode", "run"}, again: []string{"opencode", "run", "--continue"},
		},
	} {
		t.Run(a.name, func(t *testing.T) {
			w, model, _ := a.start(t)
			model.SetCommand(writeGreeting)
			w.Bromure(slices.Concat([]string{"run", "--net", "agent", "--"}, a.prompt, []string{"Remember the walrus."})...).OK().Shows(mockmodel.Reply)
			wantHeard(t, model, 0, "Answer in haiku.", "tidy-imports", "disposable Debian VM", "wrote 42")
			w.WantAbsent("greeting.txt")
			w.Bromure("diff").OK().Shows("+hello from bromure")

			w.Bromure("discard").OK()
			model.SetCommand("")
			before := len(model.Requests())
			w.Bromure(slices.Concat([]string{"run", "--net", "agent", "--"}, a.again, []string{"And now?"})...).OK()
			wantHeard(t, model, before, "Remember the walrus.", "And now?")
		})
	}
}
