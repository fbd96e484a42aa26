package agent

func codex() Profile {
	const config = codexConfig
	build := func(suffix, target string) Build {
		return Build{Name: "@openai/codex", VersionSuffix: suffix, Programs: []string{
			"vendor/" + target + "/bin/codex",
			"vendor/" + target + "/codex/codex", // where older versions have the program
		}}
	}
	key := func(variable, file string) Login {
		return Login{
			Kind: Key, Title: "API key", Variable: variable, File: file, Field: "OPENAI_API_KEY", Prefix: "sk-",
			Endpoints: []Endpoint{{URL: "https://api.openai.com", Paths: below("/v1", codexModelPaths()...), Reads: []string{"/v1/models"}}},
			// The interactive screen takes a key from this file alone.
			Setup: Setup{Settings: []Setting{
				{File: ".codex/auth.json", JSON: `{"auth_mode": "apikey", "OPENAI_API_KEY": "{key}"}`},
			}},
		}
	}

	model, account := chatGPTEndpoints(chatGPTBackend)

	return Profile{
		Name: "codex",
		Package: Package{
			Name: "@openai/codex",
			Builds: map[string]Build{
				"amd64": build("-linux-x64", "x86_64-unknown-linux-musl"),
				"arm64": build("-linux-arm64", "aarch64-unknown-linux-musl"),
			},
		},
		Folder: Folder{Path: ".codex", Variable: "CODEX_HOME"},
		Setup: Setup{Settings: []Setting{{File: config, JSON: `{
			"check_for_update_on_startup": false,
			"cli_auth_credentials_store": "file",
			"analytics": {"enabled": false},
			"feedback": {"enabled": false},
			"features": {"daemon_auto_start": false, "apps": false},
			"projects": {
				"{project}": {"trust_level": "trusted"},
				"{cwd}": {"trust_level": "trusted"}
			}
		}`}, {
			// With plugins on, every start fetches their catalogue.
			File: config, JSON: `{"features": {"plugins": false}}`, Unless: "plugins",
		}, {
			// A server that npx starts is first downloaded, and the first turn would go without it.
			File: config, JSON: `{"mcp_optional_startup_grace_ms": 300000}`, Unless: "mcp_optional_startup_grace_ms",
		}}},
		Personal: codexPersonal(),
		Conversations: Conversations{
			Folders: []ConversationFolder{
				{Kind: Transcripts, Dir: ".codex/sessions", Files: []string{"*/*/*/rollout-*.jsonl"}, Mark: `"cwd":{cwd_json}`},
				{Kind: Memory, Dir: ".codex/memories", Files: []string{"*.md"}, Private: true},
				{Kind: Memory, Dir: ".codex", Files: []string{"history.jsonl", "session_index.jsonl"}, Private: true},
			},
			Latest: []string{"--last"},
			Pick:   []string{"resume", "fork"},
		},
		Unattended: Setup{Settings: []Setting{
			{File: config, JSON: `{"approval_policy": "never", "sandbox_mode": "danger-full-access"}`},
		}},
		CommandLine: CommandLine{
			// The flag also outranks a project's own config, and lets exec run outside a git repository.
			Unattended: []string{"--dangerously-bypass-approvals-and-sandbox"},
			Overrides:  []string{"--yolo", "--sandbox", "-s", "--ask-for-approval", "-a", "--full-auto", "--approve-for-me"},
			Sessions:   []string{"exec", "e", "resume", "fork"},
			Management: []string{
				"login", "logout", "mcp", "plugin", "features", "completion", "update", "doctor", "help",
			},
			Information: []string{"--version", "-V", "--help", "-h"},
			Profile:     []string{"--profile", "-p"},
			Assign:      []string{"--config", "-c"},
		},
		Resume: codexResume(),
		BaseURL: BaseURL{
			Variable: "OPENAI_BASE_URL",
			Paths:    codexModelPaths(),
			Reads:    []string{"/models"},
			Setup:    Setup{Settings: []Setting{{File: config, JSON: `{"openai_base_url": "{base_url}"}`}}},
		},
		Reroute:  codexRoute,
		Provider: codexProvider,
		HostEnv:  []string{"CODEX_OSS_BASE_URL"},
		PassEnv:  []string{"OPENAI_ORGANIZATION", "OPENAI_PROJECT"},
		Logins: []Login{
			key("CODEX_API_KEY", ""),
			{
				Kind: ChatGPT, Title: "ChatGPT login", File: "auth.json", RefreshVariable: "CODEX_REFRESH_TOKEN_URL_OVERRIDE",
				Endpoints: []Endpoint{model, account},
				Setup: Setup{Settings: []Setting{{File: ".codex/auth.json", JSON: `{
					"auth_mode": "chatgpt",
					"last_refresh": "2100-01-01T00:00:00Z",
					"tokens": {
						"id_token": "{id_token}",
						"access_token": "{key}",
						"refresh_token": "{refresh_token}",
						"account_id": "{account_id}"
					}
				}`}}},
			},
			key("OPENAI_API_KEY", ""),
			key("", "auth.json"),
		},
		LoginHint: "run `codex login` on this machine, or set OPENAI_API_KEY",
	}
}

func codexPersonal() Personal {
	hooks := "hooks.*.*.hooks.*.command"
	settings := func(file string, rank Rank) Document {
		return Document{
			File: file, Rank: rank,
			OnHost: []string{"projects", "sqlite_home", "log_dir", "cli_auth_credentials_store", "mcp_oauth_credentials_store"},
			// The command in notify shows a notification on the host's desktop.
			Drop:      []string{"notify", "otel"},
			Addresses: []string{"openai_base_url", "chatgpt_base_url"},
			Paths: []string{
				"model_instructions_file", "profiles.*.model_instructions_file", "experimental_compact_prompt_file", "model_catalog_json", "agents.*.config_file",
			},
			Commands: []string{hooks},
			Servers:  []string{"mcp_servers"},
			// Codex gives a server ten seconds, and only the variables that are listed.
			LocalDefaults: `{
					"startup_timeout_sec": 300,
					"env_vars": ["NODE_EXTRA_CA_CERTS", "SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "UV_DEFAULT_INDEX"]
				}`,
			Providers: "model_providers",
		}
	}
	managed := settings("/etc/codex/managed_config.toml", Managed)
	managed.Preferences = Preferences{Domain: "com.openai.codex", Key: "config_toml_base64"}
	// Its mcp_servers are those that are allowed, by their commands and addresses as written.
	requirements := Document{
		File: "/etc/codex/requirements.toml", Rank: Managed, Commands: []string{hooks},
		OnHost: []string{"cli_auth_credentials_store"}, Addresses: managed.Addresses, Providers: managed.Providers,
		Preferences: Preferences{Domain: "com.openai.codex", Key: "requirements_toml_base64"},
	}
	return Personal{
		System:       System{Dir: "/etc/codex", MacDir: "/etc/codex"},
		DotEnv:       DotEnv{Overriding: ".codex/.env"},
		Instructions: []string{".codex/AGENTS.override.md", ".codex/AGENTS.md"},
		Documents: []Document{
			settings(codexConfig, Own),
			settings(".codex/*.config.toml", Chosen),
			settings("/etc/codex/config.toml", Defaults),
			managed, requirements,
			{File: ".codex/hooks.json", Commands: []string{hooks}},
		},
		Copied: []string{
			".codex/skills", ".agents/skills", ".codex/prompts", ".codex/agents", ".codex/rules", ".codex/hooks", ".codex/plugins/cache",
			"/etc/codex/rules", "/etc/codex/skills",
		},
		Skills: ".agents/skills",
		Local:  []string{"AGENTS.md", "AGENTS.override.md", ".codex/rules", ".codex/agents"},
		Pinned: []string{".codex/config.toml", ".codex/hooks.json", ".codex/hooks", ".codex/skills", ".agents/skills"},
	}
}
