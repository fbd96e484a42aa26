package secret

import (
	"net/url"
	"slices"
	"strings"
)

// shortestKey is the length from which a random word counts as a credential by its looks alone.
const shortestKey = 24

// SplitScheme splits a header's value such as "Bearer x" after its scheme, which may be empty.
func SplitScheme(value string) (scheme, token string) {
	word, rest, _ := strings.Cut(value, " ")
	if rest != "" && slices.Contains([]string{"bearer", "basic", "token", "apikey"}, strings.ToLower(word)) {
		return word + " ", strings.TrimSpace(rest)
	}
	return "", value
}

// Inert reports whether a value is no credential, whatever it is called.
func Inert(value string) bool {
	_, token := SplitScheme(value)
	switch strings.ToLower(token) {
	case "", "0", "1", "true", "false", "yes", "no", "none":
		return true
	}
	// Such as ${NAME:-}, and a plugin's ${user_config.token}.
	if inner, ok := strings.CutPrefix(token, "${"); ok && strings.IndexByte(inner, '}') == len(inner)-1 {
		_, fallback, _ := strings.Cut(strings.TrimSuffix(inner, "}"), ":-")
		return Inert(fallback)
	}
	return IsPlaceholder(token) || ReferencedVariable(token) != ""
}

func isSecretWord(word string) bool { return hintOfWord(word) != saysNothing }

// Setting reports whether a key of a settings file holds a credential. Only the key's last word counts.
func Setting(key, value string) bool {
	name := words(key)
	if len(name) == 0 || Inert(value) {
		return false
	}
	last := name[len(name)-1]
	// A key alone is one on the keyboard, and env_key names a variable.
	if isSecretWord(last) && key != "key" && key != "env_key" {
		return true
	}
	// These look as random as a key does.
	public := []string{
		"id", "uuid", "sha", "hash", "digest", "commit", "ref", "rev", "version", "model", "name", "path", "dir", "file",
		"command", "arg", "tool", "allow", "ask", "deny", "workspace",
	}
	return Key(value) && !strings.ContainsAny(value[:1], "/~.$") && !slices.Contains(public, strings.TrimSuffix(last, "s"))
}

// Variable reports whether a variable or a header holds a credential. Any word of its name may give it away.
func Variable(name, value string) bool {
	if Inert(value) || strings.HasPrefix(value, "/") && strings.Count(value, "/") > 1 && !Key(value) {
		return false
	}
	parts := words(name)
	if namesAccount(parts) {
		return len(Find([]byte(value), Sure)) > 0
	}
	describes := len(parts) > 0 && slices.Contains([]string{"type", "mode", "method", "ms", "provider"}, parts[len(parts)-1])
	return !describes && slices.ContainsFunc(parts, isSecretWord) || Value(value)
}

// namesAccount reports a name such as OPENAI_PROJECT or AZURE_TENANT_ID, whose value is random and opens nothing.
func namesAccount(parts []string) bool {
	if len(parts) > 1 && parts[len(parts)-1] == "id" {
		parts = parts[:len(parts)-1]
	}
	return len(parts) > 0 && !slices.ContainsFunc(parts, isSecretWord) &&
		slices.Contains([]string{"workspace", "project", "organization", "org", "tenant", "resource"}, parts[len(parts)-1])
}

// Value judges a value by its looks alone.
func Value(value string) bool {
	if IsPlaceholder(value) {
		return false
	}
	return Key(value) || URLPassword(value) != "" || len(URLKeys(value)) > 0 || len(Find([]byte(value), Likely)) > 0
}

// Key reports whether word is, as a whole, a random key.
func Key(word string) bool {
	if len(word) < shortestKey || strings.ContainsAny(word, " @:,") || strings.Count(word, "/") > 2 {
		return false
	}
	// Names of models and packages are short words between dashes.
	pieces := strings.FieldsFunc(word, func(r rune) bool { return strings.ContainsRune("-_./", r) })
	return slices.ContainsFunc(pieces, func(piece string) bool { return len(piece) >= 12 }) && Random(word)
}

// URLPassword returns the password of an address, or "".
func URLPassword(text string) string {
	if !strings.Contains(text, "://") {
		return ""
	}
	u, err := url.Parse(text)
	if err != nil {
		return ""
	}
	password, _ := u.User.Password()
	return password
}

// URLKeys returns the credentials in the path and query of an address.
func URLKeys(text string) (keys []string) {
	u, err := url.Parse(text)
	if err != nil || u.Host == "" {
		return nil
	}
	for segment := range strings.SplitSeq(u.EscapedPath(), "/") {
		if Key(segment) {
			keys = append(keys, segment)
		}
	}
	return append(keys, QueryKeys(text)...)
}

// QueryKeys returns the credentials in the query of an address.
func QueryKeys(text string) (keys []string) {
	u, err := url.Parse(text)
	if err != nil || u.Host == "" {
		return nil
	}
	for pair := range strings.SplitSeq(u.RawQuery, "&") {
		if name, value, _ := strings.Cut(pair, "="); Variable(name, value) {
			keys = append(keys, value)
		}
	}
	return keys
}

// An Argument is a credential that ends the argument at that index. Its name may be empty.
type Argument struct {
	At          int
	Name, Value string
}

// ReplacedIn returns its argument with stand in place of the credential.
func (a Argument) ReplacedIn(args []string, stand string) string {
	return args[a.At][:strings.LastIndex(args[a.At], a.Value)] + stand
}

// Arguments returns the credentials on a command line.
func Arguments(args []string) (found []Argument) {
	for i, arg := range args {
		name, value := "", arg
		if before, after, ok := strings.Cut(arg, "="); ok && !strings.ContainsAny(before, ":/ ") {
			name, value = before, after
		} else if before, after, ok := strings.Cut(arg, ":"); ok && !strings.ContainsAny(before, "/ @") && !strings.HasPrefix(after, "//") {
			name, value = before, strings.TrimSpace(after)
		} else if i > 0 && strings.HasPrefix(args[i-1], "--") && !strings.Contains(args[i-1], "=") && !strings.HasPrefix(arg, "-") {
			name = args[i-1]
		}
		if Variable(name, value) {
			found = append(found, Argument{i, name, value})
		}
	}
	return found
}

// ReferencedVariable returns the variable that text stands for, if that is all that it is.
func ReferencedVariable(text string) string {
	for _, form := range [][2]string{{"${", "}"}, {"{env:", "}"}, {"$", ""}} {
		if rest, ok := strings.CutPrefix(text, form[0]); ok {
			name, closed := strings.CutSuffix(rest, form[1])
			if closed && strings.Trim(strings.ToUpper(name), "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_") == "" && (form[1] != "" || name == strings.ToUpper(name)) {
				return name
			}
		}
	}
	return ""
}
