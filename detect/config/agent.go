package config

import (
	"errors"
	"fmt"
	"net/url"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// A Definition describes an agent that bromure has no profile for. Its paths are
// relative to the home folder, but for Pinned, which are to the project's root.
type Definition struct {
	// Package is on npm, with {arch} for x64 or arm64, and Program is the command in it.
	Package, Program string
	// Command, without a Package, is what runs in the guest. The default is the agent's name.
	Command []string
	// API is the address of its model, and Key the variable that holds the key to that.
	API, Key string

	Flags, Env, Continue          []string
	Instructions, Settings, Files []string
	Skills                        string
	Conversations, Pinned         []string
}

func addText(field func(*Config) *[]string) setter {
	return func(c *Config, _, text string) error {
		text, err := parseText(text)
		if err == nil {
			*field(c) = addOnce(*field(c), text)
		}
		return err
	}
}

type parser func(string) (string, error)

func define(parse parser, set func(*Definition, string)) setter {
	return func(c *Config, name, text string) error {
		value, err := parse(text)
		if err == nil {
			d := c.Definitions[name]
			set(&d, value)
			put(&c.Definitions, name, d)
		}
		return err
	}
}

// defines reports whether a setting is part of a Definition.
func (s setting) defines() bool {
	return s.section() == "agents" && s.key.leaf() != "version" && s.key.leaf() != "prompts"
}

// checkAgent judges a setting under [agents.NAME], among all of its file's.
func (f file) checkAgent(s setting, all []setting) error {
	has := func(leaves ...string) bool {
		return slices.ContainsFunc(all, func(other setting) bool {
			return other.defines() && other.name == s.name && slices.Contains(leaves, other.key.leaf())
		})
	}
	known := len(f.opts.Agents) == 0 || slices.Contains(f.opts.Agents, s.name)
	switch {
	case s.defines() && f.author != byUser:
		return errorAt(s.line, "a project cannot define an agent; move %s to your own %s", s.label, UserFile)
	case s.defines() && slices.Contains(f.opts.Agents, s.name):
		return errorAt(s.line, "%s is built in, and takes only version and prompts; define yours under another name", quote(s.name))
	case s.defines() && !isVariableName("_"+strings.ReplaceAll(s.name, "-", "_")):
		return errorAt(s.line, "%s cannot be an agent's name; use its command, in letters, digits, - and _", quote(s.name))
	case has("key") && !has("api"):
		return errorAt(s.line, `agent %s has a key but nowhere to send it; add api = "https://api.example.com"`, quote(s.name))
	case has("package") && has("command"):
		return errorAt(s.line, "agent %s has both package and command; keep one", quote(s.name))
	case known || has("package", "command", "api"):
		return nil
	}
	if fix := nearest(s.name, f.opts.Agents); fix != "" {
		return errorAt(s.line, "unknown agent %s; did you mean %s?", quote(s.name), fix)
	}
	return errorAt(s.line, "unknown agent %s; the agents are %s, and package, command or api defines another", quote(s.name), joinWith(f.opts.Agents, "and"))
}

// withAgentsOf returns the options with the agents that c defines among the known.
func (o Options) withAgentsOf(c Config) Options {
	for name, d := range c.Definitions {
		if len(o.Agents) > 0 {
			o.Agents = append(slices.Clip(o.Agents), name)
		}
		if d.Key != "" {
			o.ProfileVariables = append(slices.Clip(o.ProfileVariables), d.Key)
		}
	}
	return o
}

func parseText(text string) (string, error) {
	if strings.TrimSpace(text) == "" {
		return "", errors.New("the value is empty; give one or remove it")
	}
	return text, nil
}

func parsePackage(text string) (string, error) {
	name := strings.ReplaceAll(strings.TrimPrefix(text, "@"), "{arch}", "x")
	if name == "" || name[0] == '.' || strings.Trim(name, "abcdefghijklmnopqrstuvwxyz0123456789-._/") != "" || strings.Count(name, "/") != strings.Count(text[:1], "@") {
		return "", fmt.Errorf("%s is not the name of an npm package; a version goes in version", quote(text))
	}
	return text, nil
}

func parseAPI(text string) (string, error) {
	if !strings.Contains(text, "://") {
		text = "https://" + text
	}
	if u, err := url.Parse(text); err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" {
		return "", errors.New("it is not an http:// or https:// address")
	}
	return text, nil
}

func parseVariable(text string) (string, error) {
	if text = strings.TrimPrefix(text, "$"); !isVariableName(text) {
		return "", errors.New("name the variable that holds the key, and keep the key itself out of this file")
	}
	return text, nil
}

func parseAssignment(text string) (string, error) {
	if name, _, ok := strings.Cut(text, "="); !ok || !isVariableName(name) {
		return "", errors.New("write each as NAME=VALUE")
	}
	return text, nil
}

func parseRelative(text string) (string, error) {
	if !filepath.IsLocal(text) || path.Clean(text) == "." {
		return "", fmt.Errorf("%s is not a relative path that stays inside", quote(text))
	}
	return path.Clean(text), nil
}

func parseInHome(text string) (string, error) {
	name, err := parseRelative(strings.TrimPrefix(text, "~/"))
	if err != nil || text == "~" {
		return "", fmt.Errorf("%s is not inside the home folder; write it as ~/NAME", quote(text))
	}
	return name, nil
}
