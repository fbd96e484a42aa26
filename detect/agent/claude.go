package agent

const claudeManaged = "/etc/claude-code"

func claude() Profile {
	api := []Endpoint{{URL: "https://api.anthropic.com", Paths: []string{
		"/v1/messages",
		"/v1/models",
		"/api/claude_code/settings",
		"/api/claude_code/policy_limits",
		"/api/web/domain_info",
	}}}
	subscription := []Endpoint{{URL: "https://api.anthropic.com"}, {URL: "https://platform.claude.com"}}

	return Profile{
		Name: "claude",
		Package: Package{
			Name: "@anthropic-ai/claude-code",
			Builds: map[string]Build{
				"amd64": {Name: "@anthropic-ai/claude-code-linux-x64", Programs: []string{"claude"}},
				"arm64": {Name: "@anthropic-ai/claude-code-linux-arm64", Programs: []string{"claude"}},
			},
		},
		Folder: Folder{Path: ".claude", Variable: "CLAUDE_CONFIG_DIR"},
		Setup: Setup{
			Env: []string{
				"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1",
				"CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL=1",
				"DISABLE_AUTOUPDATER=1",
				"DISABLE_INSTALLATION_CHECKS=1",
				// The account's connectors act outside the VM and the review.
				"ENABLE_CLAUDEAI_MCP_SERVERS=false",
				// A server that npx starts is first downloaded, in every run.
				"MCP_TIMEOUT=300000",
				"CLAUDE_CODE_MCP_STARTUP_WAIT_MS=300000",
			},
			Settings: []Setting{
				{File: ".claude.json", JSON: `{
					"hasCompletedOnboarding": true,
					"projects": {
						"{project}": {"hasTrustDialogAccepted": true},
						"{cwd}": {"hasTrustDialogAccepted": true}
					}
				}`},
				{File: ".claude/settings.json", JSON: `{"tui": "default"}`, Unless: "tui"},
			},
		},
		Unattended: Setup{
			Env: []string{"IS_SANDBOX=1"},
			Settings: []Setting{
				{File: ".claude/settings.json", JSON: `{"skipDangerousModePermissionPrompt": true}`},
				// Managed settings outrank a project's own.
				{File: claudeManaged + "/managed-settings.json", JSON: `{"sandbox": {"enabled": false}}`, Unless: "sandbox"},
			},
		},
		// Left to itself it starts in auto mode, where a model answers the prompts.
		Attended: Setup{Settings: []Setting{
			{File: ".claude/settings.json", JSON: `{"permissions": {"defaultMode": "default"}}`},
			{File: ".claude.json", JSON: `{"hasSeenAutoDefaultNudge": true}`},
		}},
		Personal: claudePersonal(),
		Conversations: Conversations{
			Folders: []ConversationFolder{
				{
					Kind: Transcripts, Dir: ".claude/projects/{cwd_dashed}", Files: []string{"*.jsonl", "*/subagents/**", "*/tool-results/*"},
					// /work/a-b and /work/a/b share a folder.
					Mark: `"cwd":{cwd_json}`, MarkKey: `"cwd":`,
				},
				{Kind: Memory, Dir: ".claude/projects/{main_dashed}/memory", Files: []string{"**/*.md"}},
				{Kind: Memory, Dir: ".claude", Files: []string{"history.jsonl"}, Private: true},
			},
			Latest: []string{"--continue", "-c"},
			Pick:   []string{"--resume", "-r"},
		},
		// All of its own pass, so that a provider or a restriction that is new is not lost.
		PassEnv: []string{
			"CLAUDE_CODE_*", "ANTHROPIC_*", "CLOUD_ML_REGION", "VERTEX_REGION_*", "DISABLE_PROMPT_CACHING*", "DISABLE_*_COMMAND",
			"MAX_THINKING_TOKENS", "MAX_MCP_OUTPUT_TOKENS", "API_TIMEOUT_MS", "BASH_*_TIMEOUT_MS",
		},
		HostSession: append(below("CLAUDE_CODE_",
			"ENTRYPOINT", "*SESSION*", "*_PORT", "*_SOCKET", "*_FILE_DESCRIPTOR", "*PATH", "*DIR", "*DIRS", "SHELL", "CERT_STORE",
			"IDE_*", "HOST_*", "SDK_*", "MESSAGING_*", "REMOTE*", "OAUTH_*", "CLIENT_*", "*_TTL_MS",
		), "ANTHROPIC_*_KEY", "ANTHROPIC_*_DIR", "ANTHROPIC_*_URL"),
		CommandLine: CommandLine{
			Unattended: []string{"--dangerously-skip-permissions"},
			Overrides: []string{
				"--permission-mode", "--permission-prompt-tool", "--allow-dangerously-skip-permissions", "--restricted",
			},
			Bare: []string{
				"accept-program", "agents", "attach", "auto-mode", "gateway", "import", "kill", "logs", "purge",
				"remote-control", "respawn", "rm", "stop", "ultrareview",
			},
			Confined: []string{"doctor", "mcp list", "mcp get", "mcp serve"},
			Management: []string{
				"auth", "doctor", "install", "mcp", "plugin", "plugins", "setup-token", "update", "upgrade",
			},
			Information: []string{"--version", "-v", "--help", "-h"},
			Headless:    []string{"--print", "-p"},
			Settings:    []string{"--settings"},
		},
		Resume: claudeResume(),
		BaseURL: BaseURL{
			Variable: "ANTHROPIC_BASE_URL",
			Paths:    []string{"/v1/messages", "/v1/models"},
			Setup:    Setup{Env: []string{"ANTHROPIC_BASE_URL={base_url}"}, Settings: skipPreflight()},
		},
		Reroute: claudeRoute,
		HostEnv: []string{
			bedrockKey, "ANTHROPIC_BEDROCK_BASE_URL", "ANTHROPIC_BEDROCK_MANTLE_BASE_URL", "AWS_ENDPOINT_URL_BEDROCK_RUNTIME", "ANTHROPIC_VERTEX_BASE_URL",
			"ANTHROPIC_FOUNDRY_BASE_URL", "ANTHROPIC_FOUNDRY_API_KEY", "ANTHROPIC_FOUNDRY_AUTH_TOKEN", "ANTHROPIC_IDENTITY_TOKEN",
		},
		Routing: []string{
			"CLAUDE_CODE_USE_*", "CLAUDE_CODE_SKIP_*_AUTH", "CLAUDE_CODE_CLIENT_CERT", "CLAUDE_CODE_CUSTOM_OAUTH_URL", "ANTHROPIC_UNIX_SOCKET", "ANTHROPIC_PROFILE",
			"AWS_PROFILE", "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN", "AWS_REGION", "ANTHROPIC_*_AWS_REGION",
			"GOOGLE_APPLICATION_CREDENTIALS", "ANTHROPIC_VERTEX_PROJECT_ID", "CLOUD_ML_REGION", "VERTEX_REGION_*", "ANTHROPIC_FOUNDRY_RESOURCE",
		},
		Headers: "ANTHROPIC_CUSTOM_HEADERS", HeaderSeparator: "\n",
		Logins: []Login{
			{
				Kind: Key, Title: "token", Variable: "ANTHROPIC_AUTH_TOKEN",
				Endpoints: api,
				Setup:     Setup{Env: []string{"ANTHROPIC_AUTH_TOKEN={key}"}},
			},
			{
				Kind: Key, Title: "API key", Variable: "ANTHROPIC_API_KEY",
				Prefix:    "sk-ant-api03-",
				Endpoints: api,
				Setup: Setup{
					Env: []string{"ANTHROPIC_API_KEY={key}"},
					Settings: []Setting{
						{File: ".claude.json", JSON: `{"customApiKeyResponses": {"approved": ["{key_tail}"], "rejected": []}}`},
					},
				},
			},
			{
				Kind: Token, Title: "Claude subscription", Variable: "CLAUDE_CODE_OAUTH_TOKEN", Prefix: "sk-ant-oat",
				Endpoints: subscription,
			},
			{
				Kind: InGuest, Title: "Claude subscription",
				Endpoints: subscription,
				SignIn: SignIn{
					Args: []string{"auth", "login"},
					File: ".claude/.credentials.json",
					Pages: []string{
						"https://claude.com/cai/oauth/authorize",
						"https://claude.ai/oauth/authorize",
						"https://platform.claude.com/oauth/authorize",
					},
					PasteRedirect: "https://platform.claude.com/oauth/code/callback",
				},
			},
		},
		LoginHint: "set ANTHROPIC_API_KEY, or sign in once from a terminal with `bromure run -- claude`",
	}
}

func claudePersonal() Personal {
	state := []string{"mcpServers", "theme", "editorMode", "verbose", "autoCompactEnabled", "preferredNotifChannel", "env"}
	for _, project := range []string{"projects.{project}.", "projects.{cwd}."} {
		for _, key := range []string{
			"mcpServers", "disabledMcpServers", "enabledMcpjsonServers", "disabledMcpjsonServers", "hasClaudeMdExternalIncludesApproved",
		} {
			state = append(state, project+key)
		}
	}
	settings := func(file string, rank Rank) Document {
		return Document{
			File: file, Rank: rank, Env: "env",
			OnHost:   []string{"apiKeyHelper", "customHeadersHelper", "awsAuthRefresh", "awsCredentialExport", "gcpAuthRefresh"},
			Drop:     []string{"otelHeadersHelper", "proxyAuthHelper", "autoMemoryDirectory"},
			Commands: []string{"hooks.*.*.hooks.*.command", "statusLine.command", "fileSuggestion.command"},
		}
	}
	preferences := settings(claudeManaged+"/managed-settings.d/zz-managed-preferences.json", Managed)
	preferences.Preferences.Domain = "com.anthropic.claudecode"
	return Personal{
		System:          System{Dir: claudeManaged, MacDir: "/Library/Application Support/ClaudeCode"},
		ProjectSettings: []string{".claude/settings.json", ".claude/settings.local.json"},
		Helpers:         []string{"apiKeyHelper", "customHeadersHelper", "awsCredentialExport"},
		Overruling:      claudeManaged + "/managed-settings.json",
		Instructions:    []string{".claude/CLAUDE.md"},
		Documents: []Document{
			settings(".claude/settings.json", Own),
			settings(claudeManaged+"/managed-settings.json", Managed),
			settings(claudeManaged+"/managed-settings.d/*.json", Managed),
			preferences,
			{File: claudeManaged + "/managed-mcp.json", Rank: Managed, Servers: []string{"mcpServers"}},
			{
				File: ".claude.json", Keep: state, Rank: Defaults, Env: "env",
				Servers: []string{"mcpServers", "projects.{project}.mcpServers", "projects.{cwd}.mcpServers"},
			},
			// A plugin does not load without its marketplace, which may be any folder.
			{File: ".claude/plugins/known_marketplaces.json", Paths: []string{"*.installLocation"}},
		},
		Copied: []string{
			".claude/skills", ".claude/commands", ".claude/agents", ".claude/rules", ".claude/output-styles",
			".claude/hooks", ".claude/plugins", ".claude/keybindings.json", claudeManaged + "/CLAUDE.md",
		},
		Skills:         ".claude/skills",
		PluginVariable: "CLAUDE_CODE_PLUGIN_DIRS",
		Pinned: []string{
			".mcp.json", ".claude/settings.json", ".claude/settings.local.json",
			".claude/skills", ".claude/commands", ".claude/agents", ".claude/hooks",
		},
		Local:    []string{"CLAUDE.md", "CLAUDE.local.md", ".claude/rules", ".claude/output-styles"},
		Unpinned: []string{"permissions"},
	}
}
