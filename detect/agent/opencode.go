package agent

import (
	"cmp"
	"slices"
	"strings"
)

func opencode() Profile {
	const dir = ".config/opencode"
	key := func(provider, variable, baseVariable, host string, paths ...string) Login {
		return Login{
			Kind: Key, Title: "API key", Variable: variable, BaseVariable: baseVariable,
			File: "../../.local/share/opencode/auth.json", Field: provider + ".key",
			Endpoints: []Endpoint{{URL: "https://" + host, Paths: paths}},
		}
	}
	settings := func(file string, rank Rank) Document {
		return Document{
			File: file, Rank: rank, OnHost: []string{"server"}, Paths: []string{"instructions"},
			Servers: []string{"mcp"}, LocalDefaults: `{"timeout": 300000}`,
			Endpoints: "provider.*.options",
		}
	}
	managed := settings("/etc/opencode/opencode.jsonc", Managed)
	managed.Preferences.Domain = "ai.opencode.managed"
	var own, pinned []string
	for _, name := range []string{"agent", "command", "skill", "plugin", "tool", "mode"} {
		own = append(own, dir+"/"+name, dir+"/"+name+"s")
		pinned = append(pinned, ".opencode/"+name, ".opencode/"+name+"s")
	}

	return Profile{
		Name: "opencode",
		Package: Package{
			Name: "opencode-ai",
			Builds: map[string]Build{
				// The other build needs AVX2, which not every VM has.
				"amd64": {Name: "opencode-linux-x64-baseline", Programs: []string{"bin/opencode"}},
				"arm64": {Name: "opencode-linux-arm64", Programs: []string{"bin/opencode"}},
			},
		},
		Folder: Folder{Path: dir},
		Setup:  Setup{Env: []string{"OPENCODE_DISABLE_AUTOUPDATE=1", "OPENCODE_DISABLE_MODELS_FETCH=1"}},
		Personal: Personal{
			Instructions: []string{dir + "/AGENTS.md", ".claude/CLAUDE.md"},
			System:       System{Dir: "/etc/opencode", MacDir: "/Library/Application Support/opencode"},
			Documents: []Document{
				settings(dir+"/opencode.json", Own), settings(dir+"/opencode.jsonc", Own), settings(dir+"/config.json", Defaults),
				settings("/etc/opencode/opencode.json", Managed), managed,
			},
			Copied: append(own, dir+"/themes", dir+"/tui.json", dir+"/package.json", ".claude/skills", ".agents/skills"),
			Skills: ".agents/skills",
			Pinned: append(pinned,
				"opencode.json", "opencode.jsonc", ".opencode/opencode.json", ".opencode/opencode.jsonc", ".claude/skills", ".agents/skills"),
		},
		Conversations: Conversations{
			Folders: []ConversationFolder{{Kind: Database, Dir: ".local/share/opencode", Files: []string{"opencode.db", "opencode.db-wal"}, Private: true}},
			Latest:  []string{"--continue", "-c"},
			Pick:    []string{"--session", "-s"},
		},
		CommandLine: CommandLine{
			Unattended:  []string{"--auto"},
			Sessions:    []string{"run"},
			Bare:        []string{"acp", "attach", "serve", "web", "pr", "github", "session", "stats", "export", "import", "db", "debug", "models"},
			Confined:    []string{"mcp list", "mcp ls", "mcp debug"},
			Management:  []string{"completion", "mcp", "providers", "auth", "agent", "upgrade", "uninstall", "plugin", "plug"},
			Information: []string{"--version", "-v", "--help", "-h"},
		},
		Resume: Resume{
			Args:     []string{"--continue"},
			Batch:    []string{"run"},
			Own:      []string{"--continue", "-c", "--session", "-s"},
			Switches: []string{"--continue", "-c", "--auto", "--fork", "--pure", "--print-logs", "--thinking", "--mini"},
			Lists:    []string{"--file", "-f"},
			Prompts:  []string{"--prompt"},
		},
		BaseURL:    BaseURL{Paths: []string{"/messages", "/responses", "/chat/completions", "/models"}},
		PassEnv:    []string{"OPENCODE_PERMISSION", "OPENCODE_DISABLE_*"},
		Reroute:    opencodeRoute,
		EveryLogin: true,
		Logins: []Login{
			key("anthropic", "ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL", "api.anthropic.com", "/v1/messages"),
			key("openai", "OPENAI_API_KEY", "OPENAI_BASE_URL", "api.openai.com", "/v1/responses", "/v1/chat/completions"),
			key("google", "GOOGLE_GENERATIVE_AI_API_KEY", "", "generativelanguage.googleapis.com", "/v1beta/models"),
			key("openrouter", "OPENROUTER_API_KEY", "", "openrouter.ai", "/api/v1/chat/completions"),
			key("opencode", "OPENCODE_API_KEY", "", "opencode.ai", "/zen"),
		},
		LoginHint: "set a provider's key, such as ANTHROPIC_API_KEY, or save one with `opencode auth login` on this machine",
	}
}

// opencodeRoute lends only the keys of the providers that the settings leave in use, at their makers' addresses.
func opencodeRoute(c Choices, route Route) (Route, error) {
	models := []string{cmp.Or(LastValue(c.Args, "--model", "-m"), c.Setting("model")), c.Setting("small_model")}
	agents, _ := c.at("agent").(Table)
	for name := range agents {
		models = append(models, c.Setting("agent", name, "model"))
	}
	providerOf := func(login Login) string { return strings.TrimSuffix(login.Field, ".key") }
	serves := func(login Login, model string) bool { return strings.HasPrefix(model, providerOf(login)+"/") }
	isMoved := func(login Login) bool { return c.Setting("provider", providerOf(login), "options", "baseURL") != "" }
	elsewhere := models[0] != "" && !slices.ContainsFunc(route.Logins, func(login Login) bool { return serves(login, models[0]) && !isMoved(login) })
	enabled, narrowed := c.at("enabled_providers").([]any)
	disabled, _ := c.at("disabled_providers").([]any)
	route.Logins = slices.DeleteFunc(slices.Clone(route.Logins), func(login Login) bool {
		isOff := slices.Contains(disabled, any(providerOf(login))) || narrowed && !slices.Contains(enabled, any(providerOf(login)))
		isNamed := slices.ContainsFunc(models, func(model string) bool { return serves(login, model) })
		return isOff || isMoved(login) || elsewhere && !isNamed
	})
	return route, c.refuse("OPENCODE_CONFIG", "OPENCODE_CONFIG_DIR", "OPENCODE_CONFIG_CONTENT")
}
