package config

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
)

// A file is one of the two config files, with the rights of its author.
type file struct {
	opts   Options
	path   string
	author author
}

type author uint8

const (
	byUser author = iota
	byTrustedProject
	byStranger
)

// apply merges content into c, and returns the keys that lacked the trust.
func (f file) apply(c *Config, content []byte) (ignored []string, err error) {
	if len(content) == 0 {
		return nil, nil
	}
	settings, err := f.parse(content)
	if err != nil {
		return nil, fmt.Errorf("%s:%w", f.path, err)
	}
	// A secret or a price is replaced whole, so that one file's hosts never
	// join another file's credential.
	var own Config
	for _, s := range settings {
		for _, v := range s.values {
			var alone Config
			if err := s.key.set(&alone, s.name, v.text); err != nil {
				return nil, fmt.Errorf("%s:%w", f.path, errorAt(v.line, "%s: %w", s.label, err))
			}
			allowed := f.author != byStranger || s.key.tightens != nil && s.key.tightens(c, &alone, s.name)
			if !allowed {
				ignored = addOnce(ignored, s.ignoredAs())
				continue
			}
			if name := f.profileVariable(&alone); name != "" {
				return nil, fmt.Errorf("%s:%w", f.path, errorAt(v.line, "a project cannot use %s, which belongs to an agent's sign-in; remove it from this file", name))
			}
			if s.key.Path == "capabilities" {
				v.text = f.absolute(v.text)
			}
			target := c
			if s.section() == "secrets" || s.section() == "prices" {
				target = &own
			}
			if err := s.key.set(target, s.name, v.text); err != nil {
				return nil, err
			}
		}
	}
	if f.author == byStranger {
		return ignored, nil
	}
	if err := f.mergeSecrets(c, &own, settings); err != nil {
		return nil, fmt.Errorf("%s:%w", f.path, err)
	}
	if err := mergePrices(c, &own, settings); err != nil {
		return nil, fmt.Errorf("%s:%w", f.path, err)
	}
	return nil, nil
}

func (f file) parse(content []byte) ([]setting, error) {
	entries, err := parseDocument(content)
	if err != nil {
		return nil, err
	}
	if entries, err = takeVersion(entries); err != nil {
		return nil, err
	}
	settings, err := resolve(entries)
	if err != nil {
		return nil, err
	}
	for _, s := range settings {
		switch {
		case s.section() == "secrets" && !isVariableName(s.name):
			return nil, errorAt(s.line, "%s: %w", s.label, errNotVariable)
		case s.section() == "agents":
			if err := f.checkAgent(s, settings); err != nil {
				return nil, err
			}
		}
	}
	return settings, nil
}

// ignoredAs names a setting in the notice, with one name for a whole table.
func (s setting) ignoredAs() string {
	switch s.section() {
	case "secrets", "prices":
		return label([]string{s.section(), s.name})
	case "hide":
		return "negated hide patterns"
	}
	return s.label
}

// profileVariable returns the agent's variable that a project's setting names.
func (f file) profileVariable(setting *Config) string {
	if f.author == byUser {
		return ""
	}
	var names []string
	for _, v := range setting.Env {
		names = append(names, v.Name)
	}
	for _, s := range setting.Secrets {
		names = append(names, s.Name, s.Env)
	}
	for _, name := range names {
		if slices.Contains(f.opts.ProfileVariables, name) {
			return name
		}
	}
	return ""
}

func (f file) mergeSecrets(c, own *Config, settings []setting) error {
	for _, s := range settings {
		if s.section() != "secrets" {
			continue
		}
		secret := *own.secret(s.name)
		switch {
		case len(secret.Hosts) == 0:
			return errorAt(s.line, `secret %s has no hosts; add hosts = ["api.example.com"]`, clip(s.name))
		case secret.sources() > 1:
			return errorAt(s.line, "secret %s has more than one of env, file and command; keep one", clip(s.name))
		case s.key.shape == command && len(s.values) == 0:
			return errorAt(s.line, "%s is empty; name a program", s.label)
		case secret.sources() == 0:
			secret.Env = secret.Name
		case secret.File != "":
			secret.File = f.absolute(secret.File)
		case len(secret.Command) > 0 && strings.Contains(secret.Command[0], "/"):
			secret.Command = append([]string{f.absolute(secret.Command[0])}, secret.Command[1:]...)
		}
		*c.secret(s.name) = secret
	}
	return nil
}

func (f file) absolute(path string) string {
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		return filepath.Join(f.opts.Home, rest)
	}
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(filepath.Dir(f.path), path)
}

func mergePrices(c, own *Config, settings []setting) error {
	type field struct{ model, key string }
	given := map[field]bool{}
	for _, s := range settings {
		given[field{s.name, s.key.Path}] = true
	}
	for _, s := range settings {
		if s.section() != "prices" {
			continue
		}
		has := func(key string) bool { return given[field{s.name, "prices.*." + key}] }
		if !has("input") || !has("output") {
			return errorAt(s.line, "the price of %s is incomplete; give both input and output", quote(s.name))
		}
		price := own.Prices[s.name]
		if !has("cache_read") {
			price.CacheRead = price.Input
		}
		if !has("cache_write") {
			price.CacheWrite = price.Input
		}
		put(&c.Prices, s.name, price)
	}
	return nil
}
