package agent

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"bromure/detect/secret"
)

const (
	codexConfig    = ".codex/config.toml"
	chatGPTBackend = "https://chatgpt.com/backend-api"
)

// codexModelPaths lie below any base URL of Codex's: the model, and its search and image tools.
func codexModelPaths() []string {
	return []string{"/responses", "/alpha/search", "/images/generations", "/images/edits"}
}

func below(prefix string, paths ...string) (joined []string) {
	for _, path := range paths {
		joined = append(joined, prefix+path)
	}
	return joined
}

// chatGPTEndpoints are those of a login whose backend is at that address.
func chatGPTEndpoints(backend string) (model, account Endpoint) {
	origin, isUsual := strings.CutSuffix(strings.TrimRight(backend, "/"), "/backend-api")
	prefix := "/api/codex"
	if isUsual || strings.HasSuffix(origin, "://chatgpt.com") {
		prefix = "/backend-api/wham"
	}
	model = Endpoint{URL: origin, Paths: below("/backend-api/codex", codexModelPaths()...), Reads: []string{"/backend-api/codex/models"}}
	account = Endpoint{
		URL: origin,
		// The bundle holds a workspace's rules, without which Codex does not start.
		Reads: below(prefix, "/accounts/check", "/usage", "/config/bundle", "/config/requirements"),
		Unneeded: append(below(prefix, "/rate-limit-reset-credits", "/security-setup", "/settings/user", "/workspace-messages"),
			"/backend-api/plugins/*", "/backend-api/ps/plugins/*"),
	}
	return model, account
}

func codexRoute(c Choices, route Route) (Route, error) {
	if err := c.refuse("CODEX_ACCESS_TOKEN", "OPENAI_IDENTITY_TOKEN_FILE", "CODEX_EXEC_SERVER_URL"); err != nil {
		return route, err
	}
	if slices.ContainsFunc(c.Folders, func(dir string) bool { return c.Setting("projects", dir, "trust_level") == "untrusted" }) {
		route.Setup.Settings = []Setting{{File: codexConfig, JSON: `{"projects": {
			"{project}": {"trust_level": "untrusted"},
			"{cwd}": {"trust_level": "untrusted"}
		}}`}}
	}
	name := codexProvider(c)
	switch name {
	case "openai":
		return codexOnOpenAI(c, route, c.Setting("openai_base_url"), "openai_base_url")
	case "amazon-bedrock", "amazon-bedrock-runtime":
		return codexOnBedrock(c, route, name)
	case "ollama", "lmstudio":
		port := cmp.Or(c.Variable("CODEX_OSS_PORT"), map[string]string{"ollama": "11434", "lmstudio": "1234"}[name])
		local := Endpoint{URL: "http://localhost:" + port + "/v1", Variable: "CODEX_OSS_BASE_URL"}
		route.Gateway, route.Logins = "", []Login{{Kind: Keyless, Title: "model provider " + name, Endpoints: []Endpoint{local.movedBy(c, local.Variable)}}}
		return route, nil
	}
	return codexOnProvider(c, route, name)
}

// codexProvider names the model provider that Codex would use.
func codexProvider(c Choices) string {
	if HasFlag(c.Args, []string{"--oss"}) {
		return cmp.Or(LastValue(c.Args, "--local-provider"), c.Setting("oss_provider"), "ollama")
	}
	return cmp.Or(c.Setting("model_provider"), "openai")
}

// codexOnOpenAI is the route with OpenAI's own logins. A gateway in the settings
// gets whichever is in use, as on the host. One in the variable takes only a key.
func codexOnOpenAI(c Choices, route Route, gateway, setting string) (Route, error) {
	keyOnly := c.Setting("forced_login_method") == "api" || gateway == "" && route.Gateway != ""
	if gateway != "" {
		route.Gateway, route.GatewayFrom = gateway, setting
	}
	store := c.Setting("cli_auth_credentials_store")
	model, account := chatGPTEndpoints(cmp.Or(c.Setting("chatgpt_base_url"), chatGPTBackend))
	var logins []Login
	for _, login := range route.Logins {
		switch {
		case login.Kind == ChatGPT && keyOnly:
			continue
		case login.Kind == ChatGPT && route.Gateway != "":
			login.Endpoints = []Endpoint{account}
		case login.Kind == ChatGPT:
			login.Endpoints = []Endpoint{model, account}
			if c.Setting("chatgpt_base_url") != "" && !strings.HasSuffix(model.URL, "://chatgpt.com") {
				// Left to itself, Codex would still ask chatgpt.com for images and the list of models.
				base := fmt.Sprintf(`{"openai_base_url": %q}`, secret.WithoutLogins(model.URL)+"/backend-api/codex")
				login.Setup.Settings = append(slices.Clip(login.Setup.Settings), Setting{File: codexConfig, JSON: base})
			}
		case c.Setting("forced_login_method") == "chatgpt":
			continue
		case store == "auto" && login.Variable == "OPENAI_API_KEY":
			continue // the host's Codex may have a login in the keyring, and would not use this key
		default:
			models := Endpoint{URL: model.URL, Reads: model.Reads, Unneeded: account.Unneeded}
			login.Endpoints = []Endpoint{login.Endpoints[0], models}
		}
		logins = append(logins, login)
	}
	if route.Logins = logins; store == "keyring" && c.Variable("CODEX_API_KEY") == "" {
		return route, errors.New(`codex keeps its login in the keyring, which bromure does not read; ` +
			`set CODEX_API_KEY, or set cli_auth_credentials_store = "file" in its config and sign in again`)
	}
	return route, nil
}

func codexOnProvider(c Choices, route Route, name string) (Route, error) {
	at := func(keys ...string) []string { return append([]string{"model_providers", name}, keys...) }
	if c.at(at()...) == nil {
		return route, fmt.Errorf("codex's model_provider is %q, which bromure does not know and no settings define; add [model_providers.%s] with its base_url", name, name)
	}
	for _, key := range []string{"gateway_oauth", "aws", "credential_file", "project_id"} {
		if c.at(at(key)...) != nil {
			return route, fmt.Errorf("the model provider %s signs in with %s, which bromure cannot honour; give it env_key or auth.command", name, key)
		}
	}
	address := c.Setting(at("base_url")...)
	if c.at(at("requires_openai_auth")...) == true && c.at(at("env_key")...) == nil && c.at(at("experimental_bearer_token")...) == nil {
		return codexOnOpenAI(c, route, address, "the base_url of "+name)
	}
	login := Login{Kind: Keyless, Title: "model provider " + name, Endpoints: []Endpoint{{URL: cmp.Or(address, "https://api.openai.com/v1")}}}
	if command := c.command(at("auth")...); command != nil {
		interval, _ := c.at(at("auth", "refresh_interval_ms")...).(int64)
		login.Kind, login.Title = Key, "key of the model provider "+name
		login.Issuer = &Issuer{Kind: Helper, Command: command, Lifetime: time.Duration(interval) * time.Millisecond}
		login.Setup.Settings = []Setting{{File: codexConfig, JSON: `{"model_providers": {"{provider}": {"auth": {"command": "echo", "args": ["{key}"]}}}}`}}
	}
	route.Gateway, route.Logins = "", []Login{login}
	return route, nil
}

func codexOnBedrock(c Choices, route Route, name string) (Route, error) {
	aws := func(key string) []string { return []string{"model_providers", name, "aws", key} }
	region := cmp.Or(c.Setting(aws("region")...), awsRegion(c, ""))
	if region == "" {
		return route, fmt.Errorf("the model provider %s has no region; set AWS_REGION", name)
	}
	endpoint := Endpoint{URL: mantleURL(region) + "/openai/v1", Paths: codexModelPaths(), Reads: []string{"/models"}, Region: region, Service: "bedrock-mantle"}
	if name == "amazon-bedrock-runtime" {
		endpoint.URL, endpoint.Service = "https://bedrock-runtime."+region+".amazonaws.com/openai/v1", "bedrock"
	}
	endpoint.URL = cmp.Or(c.Setting("model_providers", name, "base_url"), endpoint.URL)
	issuer := Issuer{Command: c.command(aws("credential_export")...), SignIn: c.command(aws("auth_refresh")...)}
	route.Gateway, route.Logins = "", bedrockLogins([]Endpoint{endpoint}, issuer, Setup{Env: []string{"AWS_REGION=" + region}})
	if profile := c.Setting(aws("profile")...); profile != "" {
		// The profile that Codex's settings name outranks any key in the environment.
		route.Logins = route.Logins[1:]
		route.Logins[0].Issuer.Overrides = []string{"AWS_PROFILE=" + profile, "AWS_ACCESS_KEY_ID=", "AWS_SECRET_ACCESS_KEY="}
	}
	return route, checkNames(region)
}
