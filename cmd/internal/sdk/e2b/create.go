package e2b

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"time"

	"bromure/cmd/internal/sdk"
	"bromure/detect/config"
)

const (
	baseTemplate   = "base"
	defaultTimeout = 5 * time.Minute
	longestTimeout = 30 * 24 * time.Hour
)

// newSandbox is the body of a create call.
type newSandbox struct {
	TemplateID      string            `json:"templateID"`
	Timeout         *float64          `json:"timeout"`
	Metadata        map[string]string `json:"metadata"`
	EnvVars         map[string]string `json:"envVars"`
	Internet        *bool             `json:"allow_internet_access"`
	Network         *network          `json:"network"`
	AutoPause       bool              `json:"autoPause"`
	AutoPauseMemory *bool             `json:"autoPauseMemory"`
	AutoResume      struct {
		Enabled bool `json:"enabled"`
	} `json:"autoResume"`

	MCP          json.RawMessage `json:"mcp"`
	IAM          json.RawMessage `json:"iam"`
	VolumeMounts json.RawMessage `json:"volumeMounts"`
}

type network struct {
	AllowOut []string `json:"allowOut,omitempty"`
	DenyOut  []string `json:"denyOut,omitempty"`

	Rules       json.RawMessage `json:"rules,omitempty"`
	EgressProxy json.RawMessage `json:"egressProxy,omitempty"`
}

func lifetime(seconds *float64) (time.Duration, error) {
	if seconds == nil {
		return defaultTimeout, nil
	}
	if *seconds < 0 || *seconds > longestTimeout.Seconds() {
		return 0, failf(invalid, "the timeout must be from 0 to %.0f seconds", longestTimeout.Seconds())
	}
	return time.Duration(*seconds * float64(time.Second)), nil
}

// spec refuses what it cannot honour, since a client may be relying on it.
func (n newSandbox) spec() (spec sdk.Spec, err error) {
	if n.TemplateID != "" && n.TemplateID != baseTemplate {
		return spec, failf(invalid, "bromure has no template %q; use %q, and choose the VM's image and packages in bromure's config", n.TemplateID, baseTemplate)
	}
	asked := network{}
	if n.Network != nil {
		asked = *n.Network
	}
	for name, value := range map[string]json.RawMessage{
		"mcp": n.MCP, "iam": n.IAM, "volumeMounts": n.VolumeMounts, "network.rules": asked.Rules, "network.egressProxy": asked.EgressProxy,
	} {
		if !slices.Contains([]string{"", "null", "{}", "[]"}, string(value)) {
			return spec, failf(unimplemented, "bromure does not serve the option %s; leave it out", name)
		}
	}
	if spec.Env, err = variables(n.EnvVars); err != nil {
		return spec, err
	}
	if spec.Only, err = parseRules(asked.AllowOut); err != nil {
		return spec, err
	}
	denied, err := parseRules(asked.DenyOut)
	// "All traffic" is how E2B says that the allowed hosts are the only ones.
	spec.Deny = slices.DeleteFunc(slices.Clone(denied), isAllTraffic)
	spec.Narrowed = !isNotFalse(n.Internet) || len(spec.Only) > 0 || len(spec.Deny) < len(denied)
	if slices.ContainsFunc(spec.Only, isAllTraffic) {
		spec.Narrowed, spec.Only = false, nil
	}
	return spec, err
}

func isAllTraffic(rule config.Rule) bool {
	return rule.Net.IsValid() && rule.Net.Bits() == 0 && rule.Port == 0
}

func parseRules(texts []string) (rules []config.Rule, err error) {
	for _, text := range texts {
		rule, err := config.ParseRule(text)
		if err != nil {
			return nil, failf(invalid, "%v", err)
		}
		rules = append(rules, rule)
	}
	return rules, nil
}

func variables(values map[string]string) (env []string, err error) {
	for _, name := range slices.Sorted(maps.Keys(values)) {
		if name == "" || strings.ContainsAny(name, "=\x00") || strings.Contains(values[name], "\x00") {
			return nil, failf(invalid, "%q cannot be set: a name holds no equals sign, and neither it nor its value a null byte", name)
		}
		env = append(env, name+"="+values[name])
	}
	return env, nil
}
