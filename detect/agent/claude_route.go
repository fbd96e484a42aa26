package agent

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

// skipPreflight is for whoever cannot reach api.anthropic.com, where that check would go.
func skipPreflight() []Setting {
	return []Setting{{File: ".claude/settings.json", JSON: `{"skipWebFetchPreflight": true}`}}
}

func claudeRoute(c Choices, route Route) (Route, error) {
	err := c.refuse(
		"CLAUDE_CODE_USE_ANTHROPIC_AWS", "CLAUDE_CODE_USE_ANTHROPIC_GOOGLE_CLOUD", "CLAUDE_CODE_USE_GATEWAY",
		"ANTHROPIC_UNIX_SOCKET", "ANTHROPIC_PROFILE", "ANTHROPIC_IDENTITY_TOKEN", "ANTHROPIC_IDENTITY_TOKEN_FILE",
		"CLAUDE_CODE_CLIENT_CERT", "CLAUDE_CODE_CUSTOM_OAUTH_URL",
	)
	if err != nil {
		return route, err
	}
	if c.at("policyHelper") != nil || c.at("policyHelpers") != nil {
		return route, errors.New("your company's settings come from a policyHelper, which bromure cannot honour; ask for them as a file")
	}
	if c.Setting("forceLoginMethod") == "gateway" || c.at("forceLoginGatewayUrl") != nil {
		return route, errors.New("forceLoginGatewayUrl asks for a sign-in at your company's gateway, which bromure cannot honour; ask for its ANTHROPIC_BASE_URL and a token")
	}
	route.HeadersHelper = c.shell("customHeadersHelper")
	clouds := slices.DeleteFunc([]string{"BEDROCK", "MANTLE", "VERTEX", "FOUNDRY"}, func(name string) bool {
		return !c.isOn("CLAUDE_CODE_USE_" + name)
	})
	switch strings.Join(clouds, " ") {
	case "":
		return withKeyHelper(c, route), nil
	case "BEDROCK", "MANTLE", "BEDROCK MANTLE":
		route.Logins, err = claudeOnBedrock(c)
	case "VERTEX":
		route.Logins, err = claudeOnVertex(c)
	case "FOUNDRY":
		route.Logins, err = claudeOnFoundry(c)
	default:
		err = fmt.Errorf("CLAUDE_CODE_USE_%s are both set; unset one", strings.Join(clouds[len(clouds)-2:], " and CLAUDE_CODE_USE_"))
	}
	if err != nil {
		return route, err
	}
	route.Gateway, route.Setup = "", Setup{Settings: skipPreflight()}
	if slices.ContainsFunc(clouds, func(name string) bool { return c.isOn("CLAUDE_CODE_SKIP_" + name + "_AUTH") }) {
		return throughCloudGateway(c, route), nil
	}
	return route, nil
}

// withKeyHelper leaves the guest a helper that prints the placeholder, so the agent sends it as it would the key.
func withKeyHelper(c Choices, route Route) Route {
	command := c.shell("apiKeyHelper")
	if command == nil {
		return route
	}
	milliseconds, _ := strconv.Atoi(c.Variable("CLAUDE_CODE_API_KEY_HELPER_TTL_MS")) // unset or malformed, the default applies
	helper := Login{
		Kind: Key, Title: "key of your apiKeyHelper", Endpoints: route.Logins[0].Endpoints,
		Issuer: &Issuer{Kind: Helper, Command: command, Lifetime: time.Duration(milliseconds) * time.Millisecond},
		Setup:  Setup{Settings: []Setting{{File: claudeManaged + "/managed-settings.json", JSON: `{"apiKeyHelper": "echo {key}"}`}}},
	}
	if c.Variable("ANTHROPIC_AUTH_TOKEN") != "" {
		return route
	}
	if c.Variable("ANTHROPIC_API_KEY") != "" {
		route.Also = []Login{helper}
	} else {
		route.Logins = []Login{helper}
	}
	return route
}

// throughCloudGateway is for a gateway that speaks a cloud's API, and has the cloud's credentials itself.
func throughCloudGateway(c Choices, route Route) Route {
	cloud := route.Logins[0]
	env := slices.DeleteFunc(slices.Clone(cloud.Setup.Env), func(variable string) bool { return strings.HasSuffix(variable, "={key}") })
	route.Setup.Env = env
	route.Logins = []Login{
		{Kind: Key, Title: "token", Variable: "ANTHROPIC_AUTH_TOKEN", Endpoints: cloud.Endpoints, Setup: Setup{Env: []string{"ANTHROPIC_AUTH_TOKEN={key}"}}},
		{Kind: Key, Title: "API key", Variable: "ANTHROPIC_API_KEY", Endpoints: cloud.Endpoints, Setup: Setup{Env: []string{"ANTHROPIC_API_KEY={key}"}}},
		{Kind: Keyless, Title: "gateway", Endpoints: cloud.Endpoints},
	}
	if cloud.Variable != "" {
		cloud.Setup.Env = []string{cloud.Variable + "={key}"}
		route.Logins = slices.Insert(route.Logins, 0, cloud)
	}
	return withKeyHelper(c, route)
}

func claudeOnBedrock(c Choices) ([]Login, error) {
	region := awsRegion(c, DefaultAWSRegion)
	regions := slices.Compact([]string{region, cmp.Or(c.Variable("ANTHROPIC_SMALL_FAST_MODEL_AWS_REGION"), region)})
	var endpoints []Endpoint
	for _, region := range regions {
		if c.isOn("CLAUDE_CODE_USE_BEDROCK") {
			endpoints = append(endpoints, bedrockEndpoints(c, region)...)
		}
		if c.isOn("CLAUDE_CODE_USE_MANTLE") {
			mantle := Endpoint{URL: mantleURL(region) + "/anthropic", Paths: []string{"/v1/messages"}, Region: region, Service: "bedrock-mantle"}
			endpoints = append(endpoints, mantle.movedBy(c, "ANTHROPIC_BEDROCK_MANTLE_BASE_URL"))
		}
	}
	issuer := Issuer{Command: c.shell("awsCredentialExport"), SignIn: c.shell("awsAuthRefresh")}
	return bedrockLogins(endpoints, issuer, Setup{Env: []string{"AWS_REGION=" + region}}), checkNames(regions...)
}

func bedrockEndpoints(c Choices, region string) []Endpoint {
	profiles := []string{"/inference-profiles"}
	runtime := Endpoint{URL: bedrockURL(c, "bedrock-runtime", region), Paths: []string{"/model"}, Reads: profiles, Region: region, Service: "bedrock"}
	runtime = runtime.movedBy(c, "ANTHROPIC_BEDROCK_BASE_URL", "AWS_ENDPOINT_URL_BEDROCK_RUNTIME")
	if c.isOn("AWS_USE_FIPS_ENDPOINT") {
		runtime.Variable = "ANTHROPIC_BEDROCK_BASE_URL"
	}
	if runtime.Variable != "" {
		return []Endpoint{runtime}
	}
	return []Endpoint{runtime, {URL: bedrockURL(c, "bedrock", region), Reads: profiles, Region: region, Service: "bedrock"}}
}

func claudeOnVertex(c Choices) ([]Login, error) {
	project := c.first("ANTHROPIC_VERTEX_PROJECT_ID", "GCLOUD_PROJECT", "GOOGLE_CLOUD_PROJECT")
	if project == "" {
		return nil, errors.New("CLAUDE_CODE_USE_VERTEX needs ANTHROPIC_VERTEX_PROJECT_ID; set it to your Google Cloud project")
	}
	locations := append([]string{cmp.Or(c.Variable("CLOUD_ML_REGION"), "us-east5")}, c.Matching("VERTEX_REGION_*")...)
	var endpoints []Endpoint
	for _, location := range locations {
		models := "/projects/" + project + "/locations/" + location + "/publishers/anthropic/models"
		endpoints = append(endpoints, Endpoint{URL: vertexURL(location) + "/v1", Paths: []string{models}}.movedBy(c, "ANTHROPIC_VERTEX_BASE_URL"))
	}
	return []Login{{
		Kind: Key, Title: "Google Cloud credentials", Endpoints: endpoints,
		Issuer: &Issuer{Kind: Google, SignIn: c.shell("gcpAuthRefresh")},
		Setup:  Setup{Env: []string{"ANTHROPIC_VERTEX_PROJECT_ID=" + project, "CLAUDE_CODE_SKIP_VERTEX_AUTH=1", "ANTHROPIC_AUTH_TOKEN={key}"}},
	}}, checkNames(append(locations, project)...)
}

func claudeOnFoundry(c Choices) ([]Login, error) {
	resource := c.Variable("ANTHROPIC_FOUNDRY_RESOURCE")
	endpoint := Endpoint{URL: "https://" + resource + ".services.ai.azure.com/anthropic", Paths: []string{"/v1/messages"}}
	endpoints := []Endpoint{endpoint.movedBy(c, "ANTHROPIC_FOUNDRY_BASE_URL")}
	if resource == "" && endpoints[0].Variable == "" {
		return nil, errors.New("CLAUDE_CODE_USE_FOUNDRY needs ANTHROPIC_FOUNDRY_RESOURCE or ANTHROPIC_FOUNDRY_BASE_URL; set one")
	}
	const key, token = "ANTHROPIC_FOUNDRY_API_KEY", "ANTHROPIC_FOUNDRY_AUTH_TOKEN"
	as := func(variable string) Setup { return Setup{Env: []string{variable + "={key}"}} }
	return []Login{
		{Kind: Key, Title: "Foundry API key", Variable: key, Endpoints: endpoints, Setup: as(key)},
		{Kind: Key, Title: "Foundry token", Variable: token, Endpoints: endpoints, Setup: as(token)},
		{Kind: Key, Title: "Azure credentials", Issuer: &Issuer{Kind: Azure}, Endpoints: endpoints, Setup: as(token)},
	}, checkNames(resource)
}
