package config

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"golang.org/x/mod/semver"
)

// A setter parses one value, or one item of a list, into c.
type setter func(c *Config, name, text string) error

type shape uint8

const (
	scalar  shape = iota // a string, a number or a boolean, parsed from its text
	list                 // strings; one alone needs no brackets
	command              // a list of arguments, or a string for the shell
)

// Set applies one flag, named without its dashes. A flag for a list adds to it.
func (c *Config) Set(flag, text string) error {
	k, known := KeyOf(flag)
	if !known {
		return fmt.Errorf("--%s is not a setting", flag)
	}
	if err := k.set(c, "", text); err != nil {
		return fmt.Errorf("--%s: %w", flag, err)
	}
	return nil
}

func assign[T any](parse func(string) (T, error), field func(*Config) *T) setter {
	return func(c *Config, _, text string) error {
		v, err := parse(text)
		if err == nil {
			*field(c) = v
		}
		return err
	}
}

// setBudget keeps a cap in the other unit, so that both can be set.
func setBudget(c *Config, _, text string) error {
	b, err := ParseBudget(text)
	if err != nil {
		return err
	}
	if b != (Budget{}) {
		b = Budget{cmp.Or(b.Tokens, c.Budget.Tokens), cmp.Or(b.Dollars, c.Budget.Dollars)}
	}
	c.Budget = b
	return nil
}

func addPattern(field func(*Config) *[]string) setter {
	return func(c *Config, _, text string) error {
		if strings.TrimSpace(text) == "" || strings.ContainsFunc(text, unicode.IsControl) {
			return fmt.Errorf("%s is not a pattern; write it as a line of .gitignore", quote(text))
		}
		*field(c) = append(*field(c), text)
		return nil
	}
}

func addRules(field func(*Config) *[]Rule) setter {
	return func(c *Config, _, text string) error {
		items := strings.Split(strings.TrimSuffix(strings.TrimSpace(text), ","), ",")
		if strings.ContainsAny(text, "?#@") {
			items = []string{text} // a comma there belongs to the URL
		}
		for _, item := range items {
			rule, err := ParseRule(item)
			if err != nil {
				return err
			}
			*field(c) = addOnce(*field(c), rule)
		}
		return nil
	}
}

func addOnce[T comparable](items []T, item T) []T {
	if slices.Contains(items, item) {
		return items
	}
	return append(items, item)
}

func setEnv(c *Config, _, text string) error {
	v, err := parseEnvVar(text)
	if err == nil {
		c.Env = append(slices.DeleteFunc(c.Env, func(old EnvVar) bool { return old.Name == v.Name }), v)
	}
	return err
}

func setNamedEnv(c *Config, name, text string) error {
	if !isVariableName(name) {
		return errNotVariable
	}
	return setEnv(c, "", name+"="+text)
}

var errNotVariable = errors.New("a variable's name has only letters, digits and _, and no digit first")

// secret returns the secret of that name, adding it if it is new.
func (c *Config) secret(name string) *Secret {
	i := slices.IndexFunc(c.Secrets, func(s Secret) bool { return s.Name == name })
	if i < 0 {
		i, c.Secrets = len(c.Secrets), append(c.Secrets, Secret{Name: name})
	}
	return &c.Secrets[i]
}

func addSecret(c *Config, _, text string) error {
	name, host, err := parseSecret(text)
	if err != nil {
		return err
	}
	s := c.secret(name)
	s.Hosts = addOnce(s.Hosts, host)
	if s.sources() == 0 {
		s.Env = name
	}
	return nil
}

func (s *Secret) sources() int {
	return min(len(s.Env), 1) + min(len(s.File), 1) + min(len(s.Command), 1)
}

func addSecretHost(c *Config, name, text string) error {
	host, err := parseSecretHost(text)
	if err == nil {
		s := c.secret(name)
		s.Hosts = addOnce(s.Hosts, host)
	}
	return err
}

func setSecretEnv(c *Config, name, text string) error {
	if text = strings.TrimPrefix(strings.TrimSpace(text), "$"); !isVariableName(text) {
		return errNotVariable
	}
	c.secret(name).Env = text
	return nil
}

func setSecretFile(c *Config, name, text string) error {
	if text == "" {
		return errors.New("the path is empty; name the file that holds the secret")
	}
	c.secret(name).File = text
	return nil
}

func addSecretArgument(c *Config, name, text string) error {
	s := c.secret(name)
	s.Command = append(s.Command, text)
	return nil
}

func put[T any](m *map[string]T, name string, v T) {
	if *m == nil {
		*m = map[string]T{}
	}
	(*m)[name] = v
}

func setAgentVersion(c *Config, name, text string) error {
	version := strings.TrimPrefix(strings.TrimSpace(text), "v")
	if version != "latest" && semver.Canonical("v"+version) != "v"+version {
		return fmt.Errorf(`%s is not an exact version; write one such as "1.2.3", or "latest"`, quote(text))
	}
	agent := c.Agents[name]
	agent.Version = version
	put(&c.Agents, name, agent)
	return nil
}

func setAgentPrompts(c *Config, name, text string) error {
	choice, err := parseChoice(text, "a boolean", []string{"true", "false"})
	if err == nil {
		agent := c.Agents[name]
		agent.Prompts = choice == "true"
		put(&c.Agents, name, agent)
	}
	return err
}

func setPrice(field func(*Price) *float64) setter {
	return func(c *Config, name, text string) error {
		dollars, err := strconv.ParseFloat(strings.TrimPrefix(strings.TrimSpace(text), "$"), 64)
		if valid := err == nil && dollars >= 0 && dollars < 1e6; !valid {
			return fmt.Errorf("%s is not a price; write dollars a million tokens, such as 3.75", quote(text))
		}
		price := c.Prices[name]
		*field(&price) = dollars
		put(&c.Prices, name, price)
		return nil
	}
}
