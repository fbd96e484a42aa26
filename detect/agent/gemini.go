package agent

func gemini() Profile {
	const settings = geminiSettings
	build := Build{Name: "@google/gemini-cli", Programs: []string{"bundle/gemini.js"}}
	paths := []string{"/v1beta/models", "/v1/models"}

	document := func(file, variable string, rank Rank) Document {
		return Document{
			File: file, Variable: variable, Rank: rank,
			OnHost:   []string{"security.auth.selectedType", "selectedAuthType", "ide", "tools.sandbox"},
			Drop:     []string{"telemetry"},
			Commands: []string{"hooks.*.*.hooks.*.command"},
			Servers:  []string{"mcpServers"},
		}
	}

	return Profile{
		Name:    "gemini",
		Package: Package{Name: build.Name, Builds: map[string]Build{"amd64": build, "arm64": build}, Runtime: Node},
		Folder:  Folder{Path: ".gemini", Home: "GEMINI_CLI_HOME"},
		Setup: Setup{
			// It would start itself a second time, only to raise its memory limit.
			Env: []string{"GEMINI_CLI_TRUST_WORKSPACE=true", "GEMINI_CLI_NO_RELAUNCH=true", "GEMINI_SANDBOX=false"},
			Settings: []Setting{{File: settings, JSON: `{
				"general": {"enableAutoUpdate": false, "enableAutoUpdateNotification": false},
				"privacy": {"usageStatisticsEnabled": false}
			}`}},
		},
		PassEnv: []string{"GEMINI_MODEL", "GEMINI_API_KEY_AUTH_MECHANISM", "GOOGLE_GENAI_API_VERSION", "GEMINI_RESTRICTED_MODE"},
		Personal: Personal{
			System:       System{Dir: "/etc/gemini-cli", MacDir: "/Library/Application Support/GeminiCli"},
			DotEnv:       DotEnv{Searched: []string{".gemini/.env", ".env"}},
			Instructions: []string{".gemini/GEMINI.md"},
			Documents: []Document{
				document(settings, "", Own),
				{File: ".gemini/trustedFolders.json", Rank: Defaults, Variable: "GEMINI_CLI_TRUSTED_FOLDERS_PATH"},
				document("/etc/gemini-cli/system-defaults.json", "GEMINI_CLI_SYSTEM_DEFAULTS_PATH", Defaults),
				document("/etc/gemini-cli/settings.json", "GEMINI_CLI_SYSTEM_SETTINGS_PATH", Managed),
			},
			Copied: []string{
				".gemini/skills", ".agents/skills", ".gemini/commands", ".gemini/agents", ".gemini/policies", ".gemini/hooks", ".gemini/extensions",
				"/etc/gemini-cli/policies",
			},
			Skills: ".agents/skills",
			Local:  []string{"GEMINI.md", ".geminiignore", ".gemini/policies"},
			Pinned: []string{
				".gemini/settings.json", ".gemini/skills", ".gemini/commands", ".gemini/agents", ".gemini/hooks", ".gemini/extensions", ".agents/skills",
			},
		},
		Conversations: Conversations{
			Folders: []ConversationFolder{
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
		Reroute: geminiRoute,
		HostEnv: []string{"GOOGLE_VERTEX_BASE_URL"},
		Routing: []string{"GOOGLE_GENAI_USE_*", "GOOGLE_CLOUD_PROJECT*", "GOOGLE_CLOUD_LOCATION", "GOOGLE_API_KEY", "GOOGLE_APPLICATION_CREDENTIALS"},
		Headers: "GEMINI_CLI_CUSTOM_HEADERS", HeaderSeparator: ",",
		// Google's terms keep its sign-in from other software, so there is only the key.
		Logins: []Login{{
			Kind: Key, Title: "API key", Variable: "GEMINI_API_KEY",
			Endpoints: []Endpoint{{URL: "https://generativelanguage.googleapis.com", Paths: paths}},
			Setup: Setup{
				Env:      []string{"GEMINI_API_KEY={key}"},
				Settings: []Setting{{File: settings, JSON: `{"security": {"auth": {"selectedType": "gemini-api-key"}}}`}},
			},
		}},
		LoginHint: "set GEMINI_API_KEY",
	}
}
