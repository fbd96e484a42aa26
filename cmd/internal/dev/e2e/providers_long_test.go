//go:build long

package e2e

import (
	"crypto/sha1"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"bromure/cmd/internal/dev/mockmodel"
)

// unusedKey is the makers' own, which a user who has chosen another provider also has.
const unusedKey = "invented-key-for-the-makers"

// awsProfile has a profile's keys come from a program, as with single sign-on tools.
func awsProfile(w *world) {
	w.Write(w.Home+"/keys.json", fmt.Sprintf(`{"Version": 1, "AccessKeyId": %q, "SecretAccessKey": %q, "SessionToken": %q}`,
		mockmodel.AWSKeyID, mockmodel.AWSSecret, mockmodel.AWSSession))
	w.Write(w.Home+"/.aws/config", "[profile work]\nregion = eu-west-1\ncredential_process = cat "+w.Home+"/keys.json\n")
}

func googleLogin(w *world) {
	w.Write(w.Home+"/.config/gcloud/application_default_credentials.json", mockmodel.GoogleCredentials)
}

// A provider is one way in which a user has pointed an agent away from its makers' API.
type provider struct {
	command string
	env     []string
	// files are by their path from the home folder, or from the root.
	files map[string]string
	setUp func(*world)
	// hosts are all that may be asked for. The first serves the model.
	hosts []string
}

func (p provider) try(t *testing.T, options mockmodel.Options) (*world, *internet) {
	args := strings.Fields(p.command)
	options.Command = writeGreeting
	w, model := agentWorld(t, args[0], "", options)
	for _, variable := range append([]string{"ANTHROPIC_API_KEY=" + unusedKey, "OPENAI_API_KEY=" + unusedKey}, p.env...) {
		name, value, _ := strings.Cut(variable, "=")
		w.Setenv(name, value)
	}
	for name, content := range p.files {
		if strings.HasPrefix(name, "/") {
			w.Write(w.Root+"/system"+name, content)
		} else {
			w.Write(w.Home+"/"+name, content)
		}
	}
	if options.Plan != "" {
		w.Write(w.Home+"/.codex/auth.json", string(model.ChatGPTLogin(time.Hour)))
		model.SetCalls(
			mockmodel.Call{Tool: "web__run", Arguments: `{"search_query": [{"q": "bromure"}]}`},
			mockmodel.Call{Tool: "image_gen__imagegen", Arguments: `{"prompt": "a dot"}`},
		)
	}
	if p.setUp != nil {
		p.setUp(w)
	}

	w.Bromure(append([]string{"run", "--net", "agent", "--"}, append(args, "greet")...)...).OK().Shows(mockmodel.Reply)
	wantGreetingHeldBack(w, model)
	model.WantOnly(t, p.hosts...)
	if !slices.ContainsFunc(model.To(p.hosts[0]), func(r mockmodel.Request) bool { return strings.Contains(string(r.Body), "wrote 42") }) {
		t.Errorf("%s did not serve the model", p.hosts[0])
	}
	if slices.Contains(model.Keys(), unusedKey) {
		t.Error("the makers' key was sent")
	}
	w.Bromure("trust", "--revoke").OK() // a pin holds the project's settings as they are
	w.WantNotStored(realKey, unusedKey, mockmodel.TokenMark)
	wantNoDenials(t, w.Log())
	return w, model
}

func TestAgentsUseTheProviderThatTheirUserChose(t *testing.T) {
	const claude, codex, gateway = "claude -p", "codex exec", "gateway.example.com"
	bedrock := []string{"bedrock-runtime.eu-west-1.amazonaws.com", "bedrock.eu-west-1.amazonaws.com"}
	foundry := []string{"CLAUDE_CODE_USE_FOUNDRY=1", "ANTHROPIC_FOUNDRY_RESOURCE=team"}
	for name, p := range map[string]provider{
		"claude, Bedrock key": {
			command: claude, hosts: bedrock,
			env: []string{"CLAUDE_CODE_USE_BEDROCK=1", "AWS_REGION=eu-west-1", "AWS_BEARER_TOKEN_BEDROCK=" + realKey},
		},
		"claude, Bedrock profile": {
			command: claude, hosts: bedrock, setUp: awsProfile,
			files: map[string]string{".claude/settings.json": `{"env": {"CLAUDE_CODE_USE_BEDROCK": "1", "AWS_PROFILE": "work"}}`},
		},
		"claude, single sign-on, a role and an inference profile": {
			command: claude, hosts: append(bedrock, "portal.sso.eu-west-1.amazonaws.com", "sts.eu-west-1.amazonaws.com"),
			env: []string{
				"CLAUDE_CODE_USE_BEDROCK=1", "AWS_PROFILE=role",
				"ANTHROPIC_MODEL=arn:aws:bedrock:eu-west-1:111122223333:application-inference-profile/hq2of259skzs",
			},
			files: map[string]string{
				".aws/config": "[sso-session s]\nsso_start_url = https://sso.example.com\nsso_region = eu-west-1\n" +
					"[profile login]\nsso_session = s\nsso_account_id = 111122223333\nsso_role_name = Login\n" +
					"[profile role]\nrole_arn = arn:aws:iam::111122223333:role/bedrock\nsource_profile = login\nregion = eu-west-1\n",
				fmt.Sprintf(".aws/sso/cache/%x.json", sha1.Sum([]byte("s"))): `{"accessToken": "` + mockmodel.CloudSecret + `", "expiresAt": "2100-01-01T00:00:00Z"}`,
			},
		},
		"claude, Mantle": {
			command: claude, hosts: []string{"bedrock-mantle.eu-west-1.api.aws"}, setUp: awsProfile,
			env: []string{"CLAUDE_CODE_USE_MANTLE=1", "AWS_PROFILE=work"},
		},
		"claude, Vertex": {
			command: claude, hosts: []string{"europe-west1-aiplatform.googleapis.com", "oauth2.googleapis.com"}, setUp: googleLogin,
			env: []string{"CLAUDE_CODE_USE_VERTEX=1", "CLOUD_ML_REGION=europe-west1", "ANTHROPIC_VERTEX_PROJECT_ID=team"},
		},
		"claude, Foundry key": {
			command: claude, hosts: []string{"team.services.ai.azure.com"}, env: append(foundry, "ANTHROPIC_FOUNDRY_API_KEY="+realKey),
		},
		"claude, Foundry with Entra": {
			command: claude, hosts: []string{"team.services.ai.azure.com", "login.microsoftonline.com"},
			env: append(foundry, "AZURE_TOKEN_CREDENTIALS=EnvironmentCredential",
				"AZURE_TENANT_ID="+mockmodel.AccountID, "AZURE_CLIENT_ID=mock", "AZURE_CLIENT_SECRET="+mockmodel.CloudSecret),
		},
		"claude, the company's gateway and helper": {
			command: claude, hosts: []string{gateway}, env: []string{"ANTHROPIC_API_KEY=", "ANTHROPIC_BASE_URL=https://own.example.com"},
			files: map[string]string{
				"key":                                    realKey,
				"/etc/claude-code/managed-settings.json": `{"apiKeyHelper": "cat ~/key"}`,
				"/etc/claude-code/managed-settings.d/10-gateway.json": `{"env": {"ANTHROPIC_BASE_URL": "https://` + gateway + `"}}`,
			},
		},
		"claude, the project's gateway": {
			command: claude, hosts: []string{gateway}, env: []string{"ANTHROPIC_API_KEY="},
			setUp: func(w *world) {
				w.Write(".git/info/exclude", ".claude/settings.local.json\n")
				w.Write(".claude/settings.local.json", `{"env": {"ANTHROPIC_BASE_URL": "https://`+gateway+`", "ANTHROPIC_AUTH_TOKEN": "`+realKey+`"}}`)
				w.Bromure(claudeHeadless()...).Fails().Says("bromure trust")
				wantNotIn(w.T, w.Bromure("trust", "--yes").OK().Shows("ANTHROPIC_BASE_URL=https://"+gateway).Stdout, realKey)
			},
		},
		"codex, its own base URL": {
			command: codex, hosts: []string{gateway}, env: []string{"OPENAI_API_KEY=" + realKey, "OPENAI_BASE_URL=https://other.example.com/v1"},
			files: map[string]string{".codex/config.toml": `openai_base_url = "https://` + gateway + `/v1"`},
		},
		"codex, a profile's provider": {
			command: codex + " -p work", hosts: []string{gateway},
			files: map[string]string{
				".codex/config.toml":      "[model_providers.team]\nname = 'Team'\nenv_key = 'TEAM_KEY'\nbase_url = 'https://" + gateway + "/v1'",
				".codex/work.config.toml": "model_provider = 'team'",
				".codex/.env":             "TEAM_KEY=" + realKey,
			},
		},
		"codex, a provider's command": {
			command: codex + " -c model_provider=team -c model_providers.team.base_url=https://" + gateway + "/v1", hosts: []string{gateway},
			files: map[string]string{".codex/config.toml": "[model_providers.team]\nname = 'Team'\nauth = { command = 'cat', args = ['key'] }", "key": realKey},
		},
		"codex, Bedrock profile": {
			command: codex, hosts: []string{"bedrock-mantle.eu-west-1.api.aws"}, setUp: awsProfile,
			files: map[string]string{
				".codex/config.toml": "model_provider = 'amazon-bedrock'\n[model_providers.amazon-bedrock.aws]\nprofile = 'work'\nregion = 'eu-west-1'",
			},
		},
		"codex, Bedrock key": {
			command: codex, hosts: bedrock[:1], env: []string{"AWS_REGION=eu-west-1", "AWS_BEARER_TOKEN_BEDROCK=" + realKey},
			files: map[string]string{"/etc/codex/managed_config.toml": "model_provider = 'amazon-bedrock-runtime'"},
		},
		"gemini, Vertex": {
			command: "gemini -m gemini-2.5-pro -p", hosts: []string{"europe-west1-aiplatform.googleapis.com", "oauth2.googleapis.com"}, setUp: googleLogin,
			files: map[string]string{".gemini/.env": "GOOGLE_GENAI_USE_VERTEXAI=true\nGOOGLE_CLOUD_PROJECT=team\nGOOGLE_CLOUD_LOCATION=europe-west1\n"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			w, _ := p.try(t, mockmodel.Options{})
			wantMetered(t, w.Log())
		})
	}
}

func TestCodexWorksOnEachChatGPTPlanWithItsSearchAndImageTools(t *testing.T) {
	for name, c := range map[string]struct {
		mockmodel.Options
		config string
		hosts  []string
	}{
		"business":   {Options: mockmodel.Options{Plan: "business"}, hosts: []string{"chatgpt.com"}},
		"enterprise": {Options: mockmodel.Options{Plan: "enterprise", WorkspaceOrigin: "https://eu.example.com"}, hosts: []string{"eu.example.com", "chatgpt.com"}},
		"a backend of the company's": {
			Options: mockmodel.Options{Plan: "enterprise"}, hosts: []string{"gpt.example.com"},
			config: `chatgpt_base_url = "https://gpt.example.com/backend-api/"`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			_, model := provider{command: "codex exec", hosts: c.hosts, files: map[string]string{".codex/config.toml": c.config}}.try(t, c.Options)
			for _, path := range []string{"/config/bundle", "/alpha/search", "/images/generations"} {
				if !slices.ContainsFunc(model.Requests(), func(r mockmodel.Request) bool { return strings.HasSuffix(r.Path, path) }) {
					t.Errorf("%s was never reached", path)
				}
			}
			if !model.Saw(mockmodel.SearchResult) {
				t.Error("the search's result never reached the model")
			}
		})
	}
}
