package provision

import (
	"encoding/base64"
	"encoding/json"
	"net/http"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"bromure/detect/config"
	"bromure/launcher/internal/egress"
)

func chatGPTLogin() string {
	claims := base64.RawURLEncoding.EncodeToString([]byte(
		`{"exp": 1, "sid": "REAL-SECRET", "https://api.openai.com/auth": {"chatgpt_plan_type": "pro"}}`))
	return `{"OPENAI_API_KEY": null, "tokens": {"id_token": "h.` + claims + `.REAL-SECRET", "access_token": "REAL-SECRET-a",
		"refresh_token": "REAL-SECRET-r", "account_id": "account-1"}}`
}

func TestOneLineSaysWhichCredentialIsInUse(t *testing.T) {
	const keyFile = `{"auth_mode": "apikey", "OPENAI_API_KEY": "REAL-SECRET", "tokens": {"access_token": "REAL-SECRET"}}`
	for _, c := range []struct{ command, env, authFile, want string }{
		{"claude", "ANTHROPIC_API_KEY=REAL-SECRET", "", "API key from ANTHROPIC_API_KEY"},
		{"claude", "ANTHROPIC_AUTH_TOKEN=REAL-SECRET ANTHROPIC_API_KEY=REAL-SECRET", "", "from ANTHROPIC_AUTH_TOKEN"},
		{"claude", "CLAUDE_CODE_OAUTH_TOKEN=t", "", "real token is in the VM"},
		{"claude", "CLAUDE_CODE_OAUTH_TOKEN=REAL-SECRET ANTHROPIC_API_KEY=REAL-SECRET", "", "from ANTHROPIC_API_KEY"},
		{"codex", "OPENAI_API_KEY=REAL-SECRET", "", "from OPENAI_API_KEY"},
		{"codex", "", keyFile, "API key from /"},
		{"codex", "", chatGPTLogin(), "ChatGPT login"},
		{"codex", "OPENAI_API_KEY=REAL-SECRET", chatGPTLogin(), "ChatGPT login"},
		{"codex", "CODEX_API_KEY=REAL-SECRET", chatGPTLogin(), "from CODEX_API_KEY"},
		{"codex", "OPENAI_API_KEY=REAL-SECRET OPENAI_BASE_URL=https://u:REAL-SECRET@gw.example.com/v1", chatGPTLogin(), "through gw.example.com"},
	} {
		in := input(t, c.command, strings.Fields(c.env)...)
		if c.authFile != "" {
			writeHome(t, in, ".codex/auth.json", c.authFile)
		}
		if notices := plan(t, in).Notices; len(notices) != 1 || !strings.Contains(notices[0], c.want) {
			t.Errorf("%s with %s: notices = %q, want one with %q", c.command, c.env, notices, c.want)
		}
	}
}

func TestNoCredentialStopsBeforeBootWithTheNextStep(t *testing.T) {
	refused(t, input(t, "codex"), "run `codex login`")
	refused(t, input(t, "claude"), "set ANTHROPIC_API_KEY")
	headless := input(t, "claude -p hi")
	headless.Terminal = true
	refused(t, headless, "set ANTHROPIC_API_KEY")

	for _, command := range []string{"codex --version", "claude --version", "codex mcp list"} {
		if p := plan(t, input(t, command)); len(p.Notices) > 0 || !slices.Equal(p.Args[1:], strings.Fields(command)[1:]) {
			t.Errorf("%s: args %q, notices %q", command, p.Args, p.Notices)
		}
	}
	in := input(t, "codex")
	in.Config.Env = []config.EnvVar{{Name: "OWN_PROVIDER", Value: "1"}}
	writeHome(t, in, ".codex/auth.json", `{"REAL-SECRET`)
	if notices := plan(t, in).Notices; len(notices) != 2 || !strings.Contains(notices[0], "malformed") || !strings.Contains(notices[1], "no credential") {
		t.Errorf("notices = %q", notices)
	}
}

func TestKeyReachesTheGatewayOnItsPathsAlone(t *testing.T) {
	gateway := upstream(t, "X-Api-Key", "REAL-SECRET")
	p := plan(t, input(t, "claude", "ANTHROPIC_API_KEY=REAL-SECRET\n", "ANTHROPIC_BASE_URL="+gateway.URL+"/team/"))
	base, key := getenv(p, "ANTHROPIC_BASE_URL"), getenv(p, "ANTHROPIC_API_KEY")
	contains(t, base, "http://host.bromure.internal:")
	contains(t, file(p, ".claude.json"), `"`+key[len(key)-20:]+`"`)
	for path, want := range map[string]int{
		"/v1/messages": http.StatusOK, "/v1/messages/count_tokens": http.StatusOK,
		"/v1/messages-x": http.StatusForbidden, "/v1/organizations/api_keys": http.StatusForbidden,
	} {
		if got := guestStatus(t, p, http.MethodPost, base+path, http.Header{"X-Api-Key": {key}}); got != want {
			t.Errorf("%s: status %d, want %d", path, got, want)
		}
	}
	if len(p.Egress.APIs) != 1 {
		t.Errorf("a gateway's key also goes elsewhere: %d APIs", len(p.Egress.APIs))
	}
	refused(t, input(t, "claude", "ANTHROPIC_BASE_URL=u:REAL-SECRET@gw"), "ANTHROPIC_BASE_URL is not")
}

func TestChatGPTLoginIsLentAsPlaceholders(t *testing.T) {
	dir := t.TempDir()
	in := input(t, "codex", "CODEX_HOME="+dir)
	writeHome(t, in, filepath.Join("..", filepath.Base(dir), "auth.json"), chatGPTLogin())
	p := plan(t, in)
	var guest chatGPTFile
	must(t, json.Unmarshal([]byte(file(p, ".codex/auth.json")), &guest))
	lent := p.Egress.APIs[0].ChatGPT
	if lent.File != filepath.Join(dir, "auth.json") || guest.Tokens.Access != lent.AccessToken || guest.Tokens.AccountID != "account-1" {
		t.Errorf("guest has %+v, policy %+v", guest, lent)
	}
	contains(t, strings.Join(p.Egress.APIs[1].Unneeded, " "), "/backend-api/wham/settings/user")
	payload, err := base64.RawURLEncoding.DecodeString(strings.Split(guest.Tokens.ID, ".")[1])
	must(t, err)
	if claims := readClaims(guest.Tokens.ID); claims.Account.Plan != "pro" || claims.Expires < 1<<31 || strings.Contains(string(payload), realMark) {
		t.Errorf("claims = %s", payload)
	}
}

func TestClaudeSubscriptionIsNeverHandled(t *testing.T) {
	in := input(t, "claude hello")
	in.Terminal = true
	in.Config.Budget.Tokens = 1000
	writeHome(t, in, ".claude/.credentials.json", `{"claudeAiOauth": {"accessToken": "REAL-SECRET"}}`)
	first := plan(t, in)
	if first.Args[0] != "/bin/sh" || len(first.Browser.Pages) == 0 || file(first, ".credentials.json") != "" {
		t.Errorf("the first run does not sign in: %q", first.Args)
	}
	contains(t, strings.Join(first.Notices, "\n"), "real token is in the VM", "budget cannot count")
	if slices.ContainsFunc(first.Egress.APIs, func(api egress.API) bool { return !api.Tunnel || len(api.Keys) > 0 }) {
		t.Errorf("APIs = %+v", first.Egress.APIs)
	}
	_, err := first.Kept[0].Sync([]byte("not even JSON"), true)
	must(t, err)

	in.Terminal, in.Project.Root = false, "/another/worktree"
	if later := plan(t, in); file(later, ".claude/.credentials.json") != "not even JSON" || later.Args[0] != AgentMount+"/bin/claude" {
		t.Errorf("a later run lacks the login: %q", later.Args)
	}
	in.Environ = append(in.Environ, "ANTHROPIC_API_KEY=REAL-SECRET")
	if keyed := plan(t, in); file(keyed, ".credentials.json") != "" || len(keyed.Kept)+len(keyed.Browser.Pages) > 0 {
		t.Error("a run with an API key also has the subscription")
	}

	if got := getenv(plan(t, input(t, "claude", "CLAUDE_CODE_OAUTH_TOKEN=as-it-is")), "CLAUDE_CODE_OAUTH_TOKEN"); got != "as-it-is" {
		t.Errorf("token = %q", got)
	}
	refused(t, input(t, "claude", "ANTHROPIC_API_KEY=sk-ant-oat01-REAL-SECRET"), "set it as CLAUDE_CODE_OAUTH_TOKEN")
	in = input(t, "bash", "T=REAL-SECRET")
	in.Config.Secrets = []config.Secret{ownSecret(t, "CLAUDE_CODE_OAUTH_TOKEN", "T", "api.anthropic.com")}
	refused(t, in, "does not swap")
}

func TestCommandRunsOnlyAfterSignInWorks(t *testing.T) {
	for program, want := range map[string]string{"echo": "auth login\na  b $HOME\n", "false": ""} {
		args := signInFirst([]string{"auth", "login"}, []string{program, "a  b", "$HOME"})
		if out, err := exec.Command(args[0], args[1:]...).Output(); string(out) != want || (err != nil) != (want == "") {
			t.Errorf("%s: got %q, %v; want %q", program, out, err, want)
		}
	}
}

func TestSecretServesAsTheKeyOnlyForItsHosts(t *testing.T) {
	in := input(t, "codex", "VAULT=REAL-SECRET")
	in.Config.Secrets = []config.Secret{ownSecret(t, "OPENAI_API_KEY", "VAULT", "*.openai.com", "eval.example.com")}
	p := plan(t, in)
	contains(t, file(p, "auth.json"), `"`+getenv(p, "OPENAI_API_KEY")+`"`)
	if apis := p.Egress.APIs; len(apis) != 1 || apis[0].URL != "https://api.openai.com" || apis[0].Keys[0].Value != "REAL-SECRET" {
		t.Errorf("APIs = %+v", apis)
	}
	if hosts := p.Egress.Credentials[0].Hosts; len(hosts) != 1 || hosts[0].Name != "eval.example.com" {
		t.Errorf("the key is swapped on every path of %v", hosts)
	}
	in.Config.Secrets = []config.Secret{ownSecret(t, "OPENAI_API_KEY", "VAULT", "eval.example.com")}
	if apis := plan(t, in).Egress.APIs; len(apis) > 0 {
		t.Errorf("the secret goes to %+v", apis)
	}
}

func TestPromptsCanStayOn(t *testing.T) {
	for command, settings := range map[string][2]string{"claude": {"managed-settings.json", "sandbox"}, "codex": {"config.toml", "approval_policy"}} {
		for _, prompts := range []bool{false, true} {
			in := input(t, command, "ANTHROPIC_API_KEY=REAL-SECRET", "OPENAI_API_KEY=REAL-SECRET")
			in.Config.Agents = map[string]config.Agent{command: {Prompts: prompts}}
			p := plan(t, in)
			if flagged, set := len(p.Args) > 1, strings.Contains(file(p, settings[0]), settings[1]); flagged == prompts || set == prompts {
				t.Errorf("%s, prompts %v: args %q, settings %q", command, prompts, p.Args, file(p, settings[0]))
			}
		}
	}
}

func TestNothingIsWrittenIntoTheProject(t *testing.T) {
	for _, folder := range []string{".claude", ".cargo"} {
		in := input(t, "claude", "ANTHROPIC_API_KEY=REAL-SECRET")
		in.Sources.Cargo.URL = "https://cargo.example.com"
		in.Project.Root = filepath.Join(in.Dirs.Home, folder)
		p := plan(t, in)
		for _, file := range p.Files {
			if strings.HasPrefix(file.Path, in.Project.Root+"/") {
				t.Errorf("writes %s", file.Path)
			}
		}
		if moved := getenv(p, "CLAUDE_CONFIG_DIR"); (moved != "") != (folder == ".claude") || file(p, moved+"/.claude.json") == "" {
			t.Errorf("with the project in %s, the agent's folder is %q", folder, moved)
		}
	}
}
