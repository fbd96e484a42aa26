package agent

import (
	"cmp"
	"errors"
	"fmt"
	"path"
)

const (
	geminiSettings = ".gemini/settings.json"
	geminiAuthType = "GEMINI_DEFAULT_AUTH_TYPE"
)

func geminiRoute(c Choices, route Route) (Route, error) {
	if geminiDistrusts(c) {
		route.Setup.Env = []string{"GEMINI_CLI_TRUST_WORKSPACE=false"}
	}
	selected := cmp.Or(
		c.Setting("security", "auth", "enforcedType"), c.Variable(geminiAuthType),
		c.Setting("security", "auth", "selectedType"), c.Setting("selectedAuthType"),
	)
	if selected == "" && c.isOn("GOOGLE_GENAI_USE_GCA") {
		selected = "oauth-personal"
	} else if selected == "" && c.isOn("GOOGLE_GENAI_USE_VERTEXAI") {
		selected = "vertex-ai"
	}
	switch selected {
	case "", "gemini-api-key", "gateway":
		return route, nil
	case "vertex-ai":
		return geminiOnVertex(c, route)
	}
	// A key has other terms for the code that it is sent.
	return route, fmt.Errorf("gemini is set to sign in with %s, which Google's terms keep from other software; "+
		"`--env %s=gemini-api-key` uses GEMINI_API_KEY instead", selected, geminiAuthType)
}

// geminiDistrusts goes by the nearest folder that trustedFolders.json lists.
func geminiDistrusts(c Choices) bool {
	if trust := c.Variable("GEMINI_CLI_TRUST_WORKSPACE"); trust != "" {
		return trust == "false"
	}
	dir := c.Folders[len(c.Folders)-1]
	for c.Setting(dir) == "" && dir != path.Dir(dir) {
		dir = path.Dir(dir)
	}
	return c.Setting(dir) == "DO_NOT_TRUST"
}

func geminiOnVertex(c Choices, route Route) (Route, error) {
	const key, address = "GOOGLE_API_KEY", "GOOGLE_VERTEX_BASE_URL"
	project, location := c.first("GOOGLE_CLOUD_PROJECT", "GOOGLE_CLOUD_PROJECT_ID"), c.Variable("GOOGLE_CLOUD_LOCATION")
	version := cmp.Or(c.Variable("GOOGLE_GENAI_API_VERSION"), "v1beta1")
	login := Login{Kind: Key, Title: "Vertex AI key", Variable: key}
	switch {
	case c.Variable(key) != "":
		if location != "us" && location != "eu" {
			location = "global"
		}
	case project == "" || location == "":
		return route, errors.New("gemini is set to use Vertex AI; set GOOGLE_CLOUD_PROJECT and GOOGLE_CLOUD_LOCATION, or GOOGLE_API_KEY")
	default:
		// With a key, which the placeholder is to it, the agent leaves the project out of its paths.
		version += "/projects/" + project + "/locations/" + location
		login = Login{Kind: Key, Title: "Google Cloud credentials", Issuer: &Issuer{Kind: Google}}
	}
	endpoint := Endpoint{URL: vertexURL(location), Variable: address, Paths: []string{"/" + version + "/publishers/google/models"}}
	login.Endpoints = []Endpoint{endpoint.movedBy(c, address)}
	login.Setup = Setup{
		Env:      []string{key + "={key}", "GOOGLE_GENAI_API_VERSION=" + version},
		Settings: []Setting{{File: geminiSettings, JSON: `{"security": {"auth": {"selectedType": "vertex-ai"}}}`}},
	}
	route.Gateway, route.Logins = "", []Login{login}
	return route, checkNames(project, location)
}
