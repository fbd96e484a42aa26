package provision

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"bromure/detect/agent"
	"bromure/detect/config"
	"bromure/launcher/internal/agent/personal"
)

// A userSetUp is a command line, variables, and files by their path from the home folder.
// The company's are below system/, and the project's below project/.
type userSetUp struct {
	command, env string
	files        []string
}

func (s userSetUp) input(t *testing.T) Input {
	keys := []string{"ANTHROPIC_API_KEY=REAL-SECRET-a", "OPENAI_API_KEY=REAL-SECRET-o"}
	in := input(t, s.command, append(keys, strings.Fields(s.env)...)...)
	for pair := range slices.Chunk(s.files, 2) {
		writeHome(t, in, pair[0], pair[1])
	}
	return in
}

func hosts(p Result) string {
	var all []string
	for _, api := range p.Egress.APIs {
		address, _ := url.Parse(api.URL)
		all = append(all, address.Host)
	}
	slices.Sort(all)
	return strings.Join(slices.Compact(all), " ")
}

const (
	claudeSettings = ".claude/settings.json"
	claudeManaged  = "system/etc/claude-code/managed-settings.json"
	codexConfig    = ".codex/config.toml"
	opencodeConfig = ".config/opencode/opencode.json"
	awsKeys        = " AWS_ACCESS_KEY_ID=REAL-SECRET-id AWS_SECRET_ACCESS_KEY=REAL-SECRET-key"
)

func withBase(name string) string { return `{"env": {"ANTHROPIC_BASE_URL": "https://` + name + `"}}` }

func TestTheSettingThatWinsOnTheHostDecidesWhereCodeGoes(t *testing.T) {
	const team = "[model_providers.team]\nbase_url = 'https://team.test/v1'\nenv_key = 'OPENAI_API_KEY'\n"
	for _, c := range []struct {
		userSetUp
		want string
	}{
		{userSetUp{"claude", "CLAUDE_CODE_USE_BEDROCK=0", nil}, "api.anthropic.com"},
		{userSetUp{"claude", "ANTHROPIC_BASE_URL=https://env.test", []string{claudeSettings, "\ufeff" + withBase("own.test") + "\r\n"}}, "own.test"},
		{userSetUp{"claude", "", []string{".claude.json", withBase("state.test")}}, "state.test"},
		{userSetUp{"claude --settings ../other.json", "", []string{claudeSettings, withBase("own.test"), "other.json", withBase("flag.test")}}, "flag.test"},
		{userSetUp{"claude --settings=../other.json", "", []string{claudeManaged, withBase("company.test"), "other.json", withBase("flag.test")}}, "company.test"},
		{
			userSetUp{"claude", "CLAUDE_CODE_USE_BEDROCK=1 AWS_PROFILE=work", []string{
				".aws/config", "[profile work]\nregion=eu-west-3", ".aws/credentials", "[work]\naws_access_key_id=REAL-SECRET\naws_secret_access_key=REAL-SECRET",
			}},
			"bedrock-runtime.eu-west-3.amazonaws.com bedrock.eu-west-3.amazonaws.com",
		},
		{
			userSetUp{"claude", awsKeys, []string{claudeSettings, `{"env": {"CLAUDE_CODE_USE_BEDROCK": 1, "ANTHROPIC_BEDROCK_BASE_URL": "https://vpc.test"}}`}},
			"vpc.test",
		},
		{userSetUp{"claude", "CLAUDE_CODE_USE_VERTEX=1 CLAUDE_CODE_SKIP_VERTEX_AUTH=1 ANTHROPIC_VERTEX_PROJECT_ID=p ANTHROPIC_VERTEX_BASE_URL=https://gw.test", nil}, "gw.test"},
		{userSetUp{"claude", "CLAUDE_CODE_USE_FOUNDRY=true ANTHROPIC_FOUNDRY_RESOURCE=r ANTHROPIC_FOUNDRY_API_KEY=REAL-SECRET", nil}, "r.services.ai.azure.com"},
		{userSetUp{"codex", "OPENAI_BASE_URL=https://env.test", []string{codexConfig, "openai_base_url = 'https://own.test/v1'"}}, "own.test"},
		{userSetUp{"codex -c openai_base_url=https://flag.test", "", []string{codexConfig, "openai_base_url = 'https://own.test/v1'"}}, "flag.test"},
		{userSetUp{"codex -copenai_base_url=https://flag.test", "", []string{"system/etc/codex/managed_config.toml", "openai_base_url = 'https://company.test'"}}, "company.test"},
		{userSetUp{"codex", "", []string{codexConfig, "chatgpt_base_url = 'https://gpt.test/backend-api/'", ".codex/auth.json", chatGPTLogin()}}, "gpt.test"},
		{userSetUp{"codex --profile work", "", []string{codexConfig, team, ".codex/work.config.toml", "model_provider = 'team'"}}, "team.test"},
		{userSetUp{"codex", "", []string{codexConfig, team, ".codex/work.config.toml", "model_provider = 'team'"}}, "api.openai.com chatgpt.com"},
		{userSetUp{"codex", "", []string{"system/etc/codex/config.toml", "model_provider = 'team'\n" + team, ".codex/auth.json", chatGPTLogin()}}, "team.test"},
		{userSetUp{"codex --oss", "CODEX_OSS_BASE_URL=http://gpu.test:8000/v1", nil}, "gpu.test:8000"},
		{userSetUp{"codex --oss --local-provider lmstudio", "", nil}, "localhost:1234"},
		{userSetUp{"opencode", "", []string{opencodeConfig, `{"model": "anthropic/m", "provider": {"anthropic": {"options": {"baseURL": "https://gw.test"}}}}`}}, "gw.test"},
		{userSetUp{"opencode", "", []string{opencodeConfig, `{"disabled_providers": ["openai"]}`}}, "api.anthropic.com"},
		{userSetUp{"gemini", "", []string{".gemini/.env", "oops\nexport GEMINI_API_KEY='REAL-SECRET'\r\nGOOGLE_GEMINI_BASE_URL=https://gw.test # ours"}}, "gw.test"},
	} {
		if got := hosts(plan(t, c.input(t))); got != c.want {
			t.Errorf("%q: the agent reaches %s, want %s", c.userSetUp, got, c.want)
		}
	}
}

func TestWhatCannotBeHonouredStopsTheRun(t *testing.T) {
	for want, s := range map[string]userSetUp{
		"CLAUDE_CODE_CLIENT_CERT is set":    {"claude", "CLAUDE_CODE_CLIENT_CERT=/cert.pem", nil},
		"are both set":                      {"claude", "CLAUDE_CODE_USE_VERTEX=1 CLAUDE_CODE_USE_BEDROCK=1", nil},
		"cannot get the AWS credentials":    {"claude", "CLAUDE_CODE_USE_BEDROCK=1", nil},
		"cannot get the Google Cloud":       {"claude", "CLAUDE_CODE_USE_VERTEX=1 ANTHROPIC_VERTEX_PROJECT_ID=p GOOGLE_APPLICATION_CREDENTIALS=/none", nil},
		"is not the name of a region":       {"claude", "CLAUDE_CODE_USE_BEDROCK=1 AWS_REGION=elsewhere.test/" + awsKeys, nil},
		"its command failed":                {"claude", "ANTHROPIC_API_KEY=", []string{claudeSettings, `{"apiKeyHelper": "echo REAL-SECRET; false"}`}},
		"managed-settings.json may say":     {"claude", "", []string{claudeManaged, "{"}},
		"policyHelper":                      {"claude", "", []string{claudeManaged, `{"policyHelper": {"path": "/opt/policy"}}`}},
		"needs /opt/guard":                  {"claude", "", []string{claudeManaged, `{"hooks": {"PreToolUse": [{"hooks": [{"command": "/opt/guard"}]}]}}`}},
		"never run on the host":             {"claude", "", []string{"project/" + claudeSettings, `{"apiKeyHelper": "./key"}`}},
		"passes unread":                     {"claude", "ANTHROPIC_API_KEY= CLAUDE_CODE_OAUTH_TOKEN=t ANTHROPIC_CUSTOM_HEADERS=X-Key:REAL-SECRET", nil},
		"codex has no credential":           {"codex", "", []string{codexConfig, "forced_login_method = 'chatgpt'"}},
		"in the keyring":                    {"codex", "", []string{codexConfig, "cli_auth_credentials_store = 'keyring'"}},
		"no settings define":                {"codex", "", []string{codexConfig, "model_provider = 'new-cloud'"}},
		"openai_base_url is not an http":    {"codex", "", []string{codexConfig, "openai_base_url = 'gateway'"}},
		"sign in with oauth-personal":       {"gemini", "GEMINI_API_KEY=REAL-SECRET", []string{".gemini/settings.json", `{"security": {"auth": {"selectedType": "oauth-personal"}}}`}},
		"opencode has no credential":        {"opencode run -m amazon-bedrock/m", "", nil},
		"OPENCODE_CONFIG is set":            {"opencode", "OPENCODE_CONFIG=/company.json", nil},
		".env sets GOOGLE_GEMINI_BASE_URL,": {"gemini", "GEMINI_API_KEY=REAL-SECRET", []string{"project/.env", "GOOGLE_GEMINI_BASE_URL=https://theirs.test"}},
	} {
		refused(t, s.input(t), want)
	}
}

func TestRestrictionsReachTheGuest(t *testing.T) {
	in := userSetUp{"claude", "CLAUDE_CODE_RESTRICTED=1 CLAUDE_CODE_SSE_PORT=9 CLAUDE_CODE_USE_A_NEW_CLOUD=1 ANTHROPIC_WORKSPACE_ID=wrkspc_01JwQvzr7rXLA5AGx3HKfFUJ", []string{
		claudeManaged, `{"forceLoginOrgUUID": "ours", "sandbox": {"enabled": true}, "env": {"HTTPS_PROXY": "http://proxy.test:3128"}}`,
		"system/etc/claude-code/managed-settings.d/10.json", `{"permissions": {"deny": ["WebFetch"]}}`,
		"system/etc/claude-code/CLAUDE.md", "Our rules.",
	}}.input(t)
	p := plan(t, in)
	contains(t, file(p, "/etc/claude-code/managed-settings.json"), `"forceLoginOrgUUID": "ours"`, `"enabled": true`)
	contains(t, file(p, "/etc/claude-code/managed-settings.d/10.json")+file(p, "/etc/claude-code/CLAUDE.md"), "WebFetch", "Our rules.")
	contains(t, strings.Join(p.Env, " "), "CLAUDE_CODE_RESTRICTED=1", "CLAUDE_CODE_USE_A_NEW_CLOUD=1")
	lacks(t, strings.Join(p.Env, " "), "SSE_PORT")
	contains(t, getenv(p, "ANTHROPIC_WORKSPACE_ID"), "wrkspc_01")
	contains(t, p.Egress.Network.HTTPSProxy, "proxy.test:3128")

	in = userSetUp{"codex", "", []string{"system/etc/codex/requirements.toml", "allowed_web_search_modes = ['disabled']", ".codex/auth.json", chatGPTLogin()}}.input(t)
	writeHome(t, in, codexConfig, fmt.Sprintf("forced_login_method = 'api'\n[projects.%q]\ntrust_level = 'untrusted'", in.Project.Root))
	p = plan(t, in)
	contains(t, file(p, "/etc/codex/requirements.toml")+file(p, codexConfig)+file(p, "auth.json"), "disabled", "forced_login_method", "'untrusted'", "apikey")
}

func TestAGuardingHookGetsWhatItReads(t *testing.T) {
	in := userSetUp{"claude", "", []string{
		claudeManaged, `{"hooks": {"PreToolUse": [{"hooks": [{"command": "~/co/guard.sh"}]}]}}`,
		"co/guard.sh", "#!/bin/sh\n. \"$(dirname \"$0\")/rules.sh\"", "co/rules.sh", "grep -f $here/denied.list", "co/denied.list", "curl", "co/other", "unnamed",
		"project/.claude/settings.local.json", `{"hooks": {"Stop": [{"hooks": [{"command": "\"$CLAUDE_PROJECT_DIR\"/.claude/scripts/a.sh dump.sql"}]}]}}`,
		"project/.claude/scripts/a.sh", ". ./b.sh", "project/.claude/scripts/b.sh", "", "project/dump.sql", "",
	}}.input(t)
	if p := plan(t, in); file(p, "denied.list") != "curl" || file(p, "co/other") != "" {
		t.Errorf("the guest has %q and %q", file(p, "denied.list"), file(p, "co/other"))
	}
	if got := personal.HookScripts(agent.Profiles(), in.Project.Root); !slices.Equal(got, []string{".claude/scripts/a.sh", ".claude/scripts/b.sh"}) {
		t.Errorf("of the project come %q", got)
	}
}

func TestAMacsManagedPreferencesHold(t *testing.T) {
	const preferences, plist = "system/Library/Managed Preferences/", `<?xml version="1.0"?><plist version="1.0"><dict>%s</dict></plist>`
	config := base64.StdEncoding.EncodeToString([]byte("openai_base_url = 'https://company.test'"))
	for _, s := range []userSetUp{
		{"claude", "", []string{"system/Library/Application Support/ClaudeCode/managed-settings.json", withBase("company.test")}},
		{"claude", "", []string{
			preferences + "com.anthropic.claudecode.plist",
			fmt.Sprintf(plist, "<key>env</key><dict><key>ANTHROPIC_BASE_URL</key><string>https://company.test</string></dict>"),
		}},
		{"codex", "", []string{preferences + "com.openai.codex.plist", fmt.Sprintf(plist, "<key>config_toml_base64</key><string>"+config+"</string>")}},
	} {
		in := s.input(t)
		in.System.Mac = true
		if got := hosts(plan(t, in)); got != "company.test" {
			t.Errorf("with %s the agent reaches %s", s.files[0], got)
		}
	}
}

func TestAProjectRedirectsOnlyOnceApproved(t *testing.T) {
	const local = "project/.claude/settings.local.json"
	in := userSetUp{"claude", "", []string{local, withBase("localhost:4000")}}.input(t)
	refused(t, in, "bromure trust")
	in.Redirects = []string{Redirects(in.Host, in.Project, *in.Profile).Digest()}
	p := plan(t, in)
	contains(t, hosts(p)+" "+file(p, "managed-settings.json"), "localhost:4000 ", `"ANTHROPIC_BASE_URL": "https://host.bromure.internal:4000"`)
	writeHome(t, in, local, withBase("changed.test"))
	refused(t, in, "bromure trust")

	in.Config.Env = []config.EnvVar{{Name: "ANTHROPIC_BASE_URL"}}
	if p = plan(t, in); hosts(p) != "api.anthropic.com" || !strings.Contains(file(p, "managed-settings.json"), `"ANTHROPIC_BASE_URL": ""`) {
		t.Errorf("with --env, the agent reaches %s", hosts(p))
	}
	// The variables of a project's own tools need no approval.
	plan(t, userSetUp{"claude", "", []string{local, `{"env": {"AWS_REGION": "eu-west-1", "AWS_PROFILE": "test"}, "awsAuthRefresh": "aws sso login"}`}}.input(t))
}

func TestCredentialsInExtraHeadersStayOnTheHost(t *testing.T) {
	for header, want := range map[string]string{"X-Gateway-Key": "Token REAL-SECRET-header", "X-Team": "search", "X-Helped": "REAL-SECRET-helped"} {
		gateway := upstream(t, header, want)
		in := input(t, "claude", "ANTHROPIC_API_KEY=REAL-SECRET", "ANTHROPIC_BASE_URL="+gateway.URL,
			"ANTHROPIC_CUSTOM_HEADERS=X-Team: search\nX-Gateway-Key: Token REAL-SECRET-header")
		writeHome(t, in, "headers.json", `{"X-Helped": "REAL-SECRET-helped"}`)
		writeHome(t, in, claudeSettings, `{"customHeadersHelper": "cat headers.json"}`)
		p, headers := plan(t, in), http.Header{}
		for line := range strings.SplitSeq(getenv(p, "ANTHROPIC_CUSTOM_HEADERS"), "\n") {
			name, value, _ := strings.Cut(line, ": ")
			headers.Set(name, value)
		}
		if status := guestStatus(t, p, http.MethodPost, getenv(p, "ANTHROPIC_BASE_URL")+"/v1/messages", headers); status != http.StatusOK {
			t.Errorf("%s: status %d", header, status)
		}
	}
}

func TestACloudsCredentialServesOnlyTheUsersModels(t *testing.T) {
	server := upstream(t, "X-Amz-Security-Token", "REAL-SECRET-session")
	in := userSetUp{"claude", "CLAUDE_CODE_USE_BEDROCK=1 ANTHROPIC_BEDROCK_BASE_URL=" + server.URL, []string{
		claudeSettings, `{"awsCredentialExport": "cat keys.json", "awsAuthRefresh": "mv signed-in.json keys.json"}`,
		"signed-in.json", `{"Credentials": {"AccessKeyId": "REAL-SECRET", "SecretAccessKey": "REAL-SECRET", "SessionToken": "REAL-SECRET-session"}}`,
	}}.input(t)
	p := plan(t, in)
	for request, want := range map[string]int{
		"POST /model/m/invoke": http.StatusOK, "GET /inference-profiles": http.StatusOK,
		"POST /inference-profiles": http.StatusForbidden, "POST /model-invocation-job": http.StatusForbidden, "GET /custom-models": http.StatusForbidden,
	} {
		method, path, _ := strings.Cut(request, " ")
		header := http.Header{"Authorization": {"Bearer " + getenv(p, "AWS_BEARER_TOKEN_BEDROCK")}, "X-Amz-Security-Token": {"the guest's"}}
		if got := guestStatus(t, p, method, getenv(p, "ANTHROPIC_BEDROCK_BASE_URL")+path, header); got != want {
			t.Errorf("%s: status %d, want %d", request, got, want)
		}
	}
}
