package project

import (
	"slices"
	"strings"

	"bromure/detect/project/internal/gitconfig"
	"bromure/detect/secret"
)

// withoutCredentials returns e without its credentials, or false if the
// whole entry is a credential.
func withoutCredentials(e gitconfig.Entry) (gitconfig.Entry, bool) {
	holds := func(text string, words ...string) bool {
		return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(text, word) })
	}
	name := strings.ReplaceAll(e.Name, "-", "")
	secretName := holds(name, "token", "passw", "passphrase", "secret", "apikey", "accesskey", "privatekey", "extraheader") ||
		strings.HasSuffix(name, "pass") || name == "key" || name == "pat" || name == "auth"
	secretValue := holds(strings.ToLower(e.Value), "authorization:", "password=", "private-token:") && !strings.Contains(e.Name, "url")
	if secretValue || secretName && e.Section != "alias" {
		return gitconfig.Entry{}, false
	}
	e.Subsection, e.Value = redact(e.Subsection), redact(e.Value)
	// A random value counts only under a telling name, which the line supplies.
	if secret.InLine([]byte(e.Name+"="+e.Value)) != "" {
		return gitconfig.Entry{}, false
	}
	return e, true
}

func redact(text string) string { return string(secret.Redact([]byte(secret.WithoutLogins(text)))) }
