package agent

func gemini() Profile {
	const settings = ".gemini/settings.json"
	build := Build{Name: "@google/gemini-cli", Programs: []string{"bundle/gemini.js"}}
	paths := []string{"/v1beta/models", "/v1/models"}

	return Profile{
		Name:    "gemini",
		Package: Package{Name: build.Name, Builds: map[string]Build{"amd64": build, "arm64": build}, Runtime: Node},
		Folder:  Folder{Path: ".gemini"},
		Setup: Setup{
			// It would start itself a second time, only to raise its memory limit.
			Env: []string{"GEMINI_CLI_TRUST_WORKSPACE=true", "GEMINI_CLI_NO_RELAUNCH=true", "GEMINI_SANDBOX=false"},
			Settings: []Setting{{File: settings, JSON: `{
				"general": {"enableAutoUpdate": false, "enableAutoUpdateNotification": false},
				"privacy": {"usageStatisticsEnabled": false}
			}`}},
		},
		PassEnv: []string{"GEMINI_MODEL"},
		Personal: Personal{
			Instructions: []string{".gemini/GEMINI.md"},
			Documents: []Document{{
				File:     settings,
				Drop:     []string{"security.auth", "selectedAuthType", "telemetry", "ide", "tools.sandbox"},
				Commands: []string{"hooks.*.*.hooks.*.command"},
				Servers:  []string{"mcpServers"},
			}},
			Copied: []string{
				".gemini/skills", ".agents/skills", ".gemini/commands", ".gemini/agents", ".gemini/policies", ".gemini/hooks", ".gemini/extensions",
			},
			Skills: ".agents/skills",
			Local:  []string{"GEMINI.md", ".geminiignore", ".gemini/policies"},
			Pinned: []string{
				".gemini/settings.json", ".gemini/skills", ".gemini/commands", ".gemini/agents", ".gemini/hooks", ".gemini/extensions", ".agents/skills",
			},
		},
		Conversations: Conversations{
			Shelves: []Shelf{
				{Kind: Transcripts, Dir: ".gemini/tmp/{cwd_slug}/chats", Files: []string{"session-*.jsonl"}, Mark: "{cwd_sha256}"},
				{Kind: Memory, Dir: ".gemini/tmp/{cwd_slug}/memory", Files: []string{"*.md"}, Private: true},
			},
			Latest: []string{"latest"},
			Pick:   []string{"--resume", "-r"},
			Print:  []string{"--list-sessions"},
		},
		CommandLine: CommandLine{
			Unattended:  []string{"--yolo"},
			Overrides:   []string{"-y", "--approval-mode"},
			Confined:    []string{"mcp list", "mcp ls", "mcp debug"},
			Management:  []string{"mcp", "extensions", "extension", "skills", "skill", "hooks", "hook", "gemma", "models"},
			Information: []string{"--version", "-v", "--help", "-h"},
			Headless:    []string{"--prompt", "-p"},
		},
		Resume: Resume{
			Args:     []string{"--resume", "latest"},
			Own:      []string{"--resume", "-r", "--session-id", "--session-file"},
			Switches: []string{"--yolo", "-y", "--debug", "-d", "--sandbox", "-s", "--skip-trust", "--screen-reader", "--raw-output"},
			Lists:    []string{"--extensions", "-e", "--allowed-tools", "--allowed-mcp-server-names", "--include-directories", "--policy"},
			Prompts:  []string{"--prompt", "-p", "-i", "--prompt-interactive"},
		},
		BaseURL: BaseURL{
			Variable: "GOOGLE_GEMINI_BASE_URL",
			Paths:    paths,
			Setup:    Setup{Env: []string{"GOOGLE_GEMINI_BASE_URL={base_url}"}},
		},
		// Google's terms keep its sign-in from other software, so there is only the key.
		Logins: []Login{{
			Kind: Key, Title: "API key", Variable: "GEMINI_API_KEY",
			Endpoints: []Endpoint{{Host: "generativelanguage.googleapis.com", Paths: paths}},
			Setup: Setup{
				Env:      []string{"GEMINI_API_KEY={key}"},
				Settings: []Setting{{File: settings, JSON: `{"security": {"auth": {"selectedType": "gemini-api-key"}}}`}},
			},
		}},
		LoginHint: "set GEMINI_API_KEY",
	}
}
