package personal

import (
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"

	"bromure/detect/agent"
	"bromure/detect/secret"
	"bromure/launcher/internal/agent/mask"
)

// A scrubber removes credentials, and remembers them, since one may be repeated anywhere.
type scrubber struct{ hidden mask.Values }

func (s scrubber) from(text string) string { return string(s.fromFile([]byte(text))) }

// fromFile removes the known credentials, and whatever else has the form of one.
func (s scrubber) fromFile(content []byte) []byte { return secret.Redact(s.hidden.From(content)) }

func isVariableName(text string) bool { return strings.Trim(text, "ABCDEFGHIJKLMNOPQRSTUVWXYZ_") == "" }

func holdsVariables(key string) bool {
	return slices.Contains([]string{"env", "environment", "set", "headers", "http_headers", "query_params"}, key)
}

// scrub removes the credentials in a table and returns their keys. Where the keys
// are names of variables or headers, any word of one may give it away.
func (s *scrubber) scrub(value any, variables bool) (removed []string) {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			removed = append(removed, s.scrub(item, false)...)
		}
	case agent.Table:
		for _, key := range sortedKeys(value) {
			changed := false
			switch item := value[key].(type) {
			case string:
				if variables && secret.Variable(key, item) || !variables && secret.Setting(key, item) {
					s.hide(item)
					delete(value, key)
					removed = append(removed, key)
					continue
				}
				value[key] = s.fromAddresses(key, item)
				if key == "command" {
					value[key] = s.fromCommand(stringAt(value, key))
				}
				changed = value[key] != item
			case []any:
				changed = s.scrubList(key, item)
			}
			if changed {
				removed = append(removed, "a credential in "+key)
			}
			removed = append(removed, s.scrub(value[key], holdsVariables(key))...)
		}
	}
	return removed
}

// scrubList deletes nothing, since an item may mean something by its position.
func (s *scrubber) scrubList(key string, items []any) (changed bool) {
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i], _ = item.(string)
	}
	if key == "args" || key == "command" {
		for _, argument := range secret.Arguments(texts) {
			s.hide(argument.Value)
			texts[argument.At] = argument.ReplacedIn(texts, secret.Withheld)
		}
	}
	for i, text := range texts {
		if secret.Setting(key, text) || secret.Setting(strings.TrimSuffix(key, "s"), text) && !isVariableName(text) {
			s.hide(text)
			text = secret.Withheld
		}
		if text = s.fromAddresses(key, text); text != "" && text != items[i] {
			items[i], changed = text, true
		}
	}
	return changed
}

var addresses = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`[a-z][a-z0-9+.-]*://[^\s'"<>()]+`) })

// fromAddresses removes the passwords and keys of the addresses in a setting.
func (s *scrubber) fromAddresses(key, text string) string {
	if !strings.Contains(text, "://") {
		return text
	}
	return addresses().ReplaceAllStringFunc(text, func(address string) string {
		keys := secret.QueryKeys(address)
		// A gateway's path holds an account's id, without which no model answers.
		if key != "base_url" && key != "baseURL" {
			keys = secret.URLKeys(address)
		}
		if password := secret.URLPassword(address); !secret.Inert(password) {
			u, _ := url.Parse(address) // it has a password, so it parses
			s.hidden.Add(password)
			address = u.Scheme + "://" + url.UserPassword(u.User.Username(), secret.Withheld).String() + address[passwordEnd(address):]
		}
		s.hidden.Add(keys...)
		for _, key := range keys {
			if address = strings.ReplaceAll(address, "="+key, "="+secret.Withheld); secret.Key(key) {
				address = strings.ReplaceAll(address, key, secret.Withheld)
			}
		}
		return address
	})
}

// passwordEnd returns the index of the @ before an address's host.
func passwordEnd(address string) int {
	start := strings.Index(address, "://") + len("://")
	return strings.LastIndexByte(address[:start+strings.IndexAny(address[start:]+"/", "/?#")], '@')
}

// fromCommand removes the credentials on a shell's command line.
func (s *scrubber) fromCommand(line string) string {
	for _, words := range shellWords(line) {
		for _, argument := range secret.Arguments(words) {
			if len(argument.Value) < mask.Shortest || strings.Contains(argument.Value, "$") {
				continue
			}
			s.hide(argument.Value)
			after := regexp.MustCompile("(" + regexp.QuoteMeta(argument.Name) + `[=:\s"']*)` + regexp.QuoteMeta(argument.Value))
			line = after.ReplaceAllString(line, "${1}"+secret.Withheld)
		}
	}
	return line
}

// hide remembers a credential, both as it was written and by its parts.
func (s *scrubber) hide(value string) {
	_, token := secret.SplitScheme(value)
	s.hidden.Add(append(secret.URLKeys(value), value, token, secret.URLPassword(value))...)
}
