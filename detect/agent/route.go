package agent

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// Choices is what the host's own copy of an agent would go by.
type Choices struct {
	// Variable returns a variable, wherever the user or their company has set it.
	Variable func(name string) string
	// Matching returns the values of the variables whose names match a pattern.
	Matching func(pattern string) []string
	// Settings are the settings files and flags that apply, merged.
	Settings Table
	// Args follow the command's name.
	Args []string
	// Folders are the project's root and the current folder.
	Folders []string
}

func (c Choices) at(path ...string) any {
	var value any = c.Settings
	for _, key := range path {
		table, _ := value.(Table)
		value = table[key]
	}
	return value
}

// Setting returns the text at a path of keys, or "".
func (c Choices) Setting(path ...string) string {
	text, _ := c.at(path...).(string)
	return text
}

// isOn reads a variable as the agents read a switch.
func (c Choices) isOn(name string) bool {
	return slices.Contains([]string{"1", "true", "yes", "on"}, strings.ToLower(c.Variable(name)))
}

// first returns the first of the variables that is set.
func (c Choices) first(names ...string) string {
	for _, name := range names {
		if value := c.Variable(name); value != "" {
			return value
		}
	}
	return ""
}

// shell returns the command of a setting that holds a line for the shell, or nil.
func (c Choices) shell(key string) []string {
	if c.Setting(key) == "" {
		return nil
	}
	return []string{"/bin/sh", "-c", c.Setting(key)}
}

// command returns the command of a table that has "command" and "args", or nil.
func (c Choices) command(path ...string) (args []string) {
	table, _ := c.at(path...).(Table)
	items, _ := table["args"].([]any)
	for _, item := range append([]any{table["command"]}, items...) {
		if text, ok := item.(string); ok {
			args = append(args, text)
		}
	}
	return args
}

// refuse fails if one of the variables is set. Without it, the agent would use another account or address.
func (c Choices) refuse(names ...string) error {
	for _, name := range names {
		if value := strings.ToLower(c.Variable(name)); value != "" && value != "0" && value != "false" {
			return fmt.Errorf("%s is set, which bromure cannot honour; `--env %[1]s=` runs without it", name)
		}
	}
	return nil
}

// A Route says where an agent's model is, and how the agent gets in.
type Route struct {
	// Logins are tried in order, and the first that is available is used.
	Logins []Login
	// Also are keys that are sent beside that one, to the same addresses.
	Also []Login
	// Gateway, unless empty, stands in for the makers' API. GatewayFrom names its setting.
	Gateway, GatewayFrom string
	// HeadersHelper prints more headers for the model's API.
	HeadersHelper []string
	Setup         Setup
}

// UsualRoute is the route that the profile has when no setting says otherwise.
func (p Profile) UsualRoute(c Choices) Route {
	return Route{Logins: p.Logins, Gateway: c.Variable(p.BaseURL.Variable), GatewayFrom: p.BaseURL.Variable}
}

// Route returns the route that the choices call for. It fails for one that bromure cannot honour.
func (p Profile) Route(c Choices) (Route, error) {
	if p.Reroute == nil {
		return p.UsualRoute(c), nil
	}
	return p.Reroute(c, p.UsualRoute(c))
}

// movedBy returns the endpoint at the address in the first of the variables that is set.
// The guest gets that address in the first variable.
func (e Endpoint) movedBy(c Choices, variables ...string) Endpoint {
	if address := c.first(variables...); address != "" {
		e.URL, e.Variable = address, variables[0]
	}
	return e
}

// An IssuerKind says what an [Issuer] gives.
type IssuerKind string

// The clouds' kinds use their SDK's usual chain of credentials, unless there is a command.
const (
	Helper  IssuerKind = "helper"  // a key, which the command prints
	Headers IssuerKind = "headers" // a JSON object of headers, which the command prints
	AWS     IssuerKind = "aws"
	Google  IssuerKind = "google"
	Azure   IssuerKind = "azure"
)

// An Issuer gives a credential that expires. It runs on the host.
type Issuer struct {
	Kind    IssuerKind
	Command []string
	// SignIn is run when there is no credential to be had, before a second try.
	SignIn []string
	// Lifetime is that of a credential which does not state its own.
	Lifetime time.Duration
	// Overrides are NAME=VALUE variables for the issuer alone.
	Overrides []string
}
