package secret

import (
	"bytes"
	"slices"
	"strings"
	"unicode"
)

// words splits snake_case, kebab-case and camelCase, into lower case.
func words(name string) []string {
	var spaced strings.Builder
	var last rune
	for _, r := range name {
		if unicode.IsUpper(r) && unicode.IsLower(last) {
			spaced.WriteByte(' ')
		}
		spaced.WriteRune(unicode.ToLower(r))
		last = r
	}
	return strings.FieldsFunc(spaced.String(), func(r rune) bool { return !unicode.IsLetter(r) })
}

// A nameHint is how much a name says about its value.
type nameHint uint8

const (
	saysNothing  nameHint = iota
	suggests              // a credential, if the value looks random
	saysPassword          // a credential, even if a person chose it
)

func hintOfWord(word string) nameHint {
	switch word {
	case "pass", "pwd":
		return saysPassword
	case "key", "pat", "auth", "authorization", "bearer", "cookie", "credential", "credentials", "dsn", "webhook", "headers", "jwt":
		return suggests
	}
	for _, end := range [...]string{"token", "secret", "password", "passwd", "passphrase", "apikey", "accesskey", "secretkey", "privatekey"} {
		if strings.HasSuffix(word, end) {
			return saysPassword
		}
	}
	return saysNothing
}

// hintOf judges a name in running text by its last words.
func hintOf(name []byte) nameHint {
	parts := words(string(name))
	// As in SECRET_KEY_BASE, client-key-data and API_TOKEN_PROD.
	for len(parts) > 1 && slices.Contains([]string{"base", "data", "value", "prod", "production", "live", "staging", "dev"}, parts[len(parts)-1]) {
		parts = parts[:len(parts)-1]
	}
	if len(parts) == 0 {
		return saysNothing
	}
	last, before := parts[len(parts)-1], ""
	if len(parts) > 1 {
		before = parts[len(parts)-2]
	}
	switch {
	case slices.Contains([]string{"public", "pub", "publishable", "page", "next", "continuation", "idempotency", "csrf", "sync"}, before):
		return saysNothing
	case last != "key":
		return hintOfWord(last)
	case slices.Contains([]string{"api", "secret", "private", "access"}, before):
		return saysPassword
	case slices.Contains([]string{"account", "auth", "app", "client", "license", "master", "encryption", "signing", "service", "subscription", "admin", "role"}, before):
		return suggests
	case before != "" && isUpper(name) && !slices.Contains([]string{"cache", "gpg", "storage", "site"}, before):
		return suggests // code has keys of every sort, but a variable's is mostly a service's
	}
	return saysNothing
}

func isUpper(name []byte) bool {
	return !slices.ContainsFunc(name, func(c byte) bool { return classes[c] == lower })
}

// named finds the value that follows a telling name, in any of the forms
// name=value, "name": "value", --name value, <name>value, ('name', 'value'),
// Bearer value, and a name and a value that are two fields of one record.
func (s *search) named(start, end int) {
	name := s.text[start:end]
	gap, at := s.gap(end)
	if len(name) < 3 || len(gap) == 0 || len(name) > 80 {
		return
	}
	if rest := s.text[at:]; len(rest) > len("value") && bytes.EqualFold(rest[:len("value")], []byte("value")) && classes[rest[len("value")]] == outside {
		gap, at = s.gap(at + len("value"))
	}
	if len(gap) == 0 || bytes.IndexByte(gap, '\n') >= 0 {
		return
	}
	quoted := strings.IndexByte("\"'`", gap[len(gap)-1]) >= 0
	assigned := bytes.ContainsAny(gap, "=:>|") && bytes.IndexByte(gap, ',') < 0
	scheme := string(name) == "Bearer" || string(name) == "Basic"
	spaced := len(bytes.Trim(gap, " \t\"'\\")) == 0 && (name[0] == '-' || scheme || quoted || string(name) == "password" || string(name) == "token")
	listed := quoted && bytes.IndexByte(gap, ',') > 0 && (isUpper(name) || name[0] == '-')
	if !assigned && !spaced && !listed {
		return
	}
	isVariable := isUpper(name) && len(bytes.Trim(gap, `"'`)) == 1 && gap[0] == '='
	value := s.value(at, quoted, start > 0 && (s.text[start-1] == '?' || s.text[start-1] == '&'))
	chosen := value == nil && (isVariable || assigned && quoted)
	if chosen {
		value = s.password(at)
	}
	if value == nil {
		return
	}
	tells := suggests
	if !scheme && (string(name) != "sig" || gap[0] != '=') {
		tells = hintOf(s.text[s.phraseStart(start, name):end])
	}
	const what = "a password or key"
	switch {
	case tells == saysNothing, chosen && !isPasswordName(name):
	case chosen:
		s.add(at, at+len(value), what, Possible)
	case isRandom(value):
		s.add(at, at+len(value), what, Likely)
	case isVariable && isPasswordName(name) && !isInvented(value) && !isStock(value) && !isUpper(value):
		s.add(at, at+len(value), what, Possible)
	case tells != saysPassword || !isWeakPassword(value):
	case assigned && quoted || string(gap) == "=" && (isUpper(name) || name[0] == '-'):
		s.add(at, at+len(value), what, Possible)
	default:
		s.add(at, at+len(value), what, Faint)
	}
}

// phraseStart takes the word before a bare "key" too, as in "API key".
func (s *search) phraseStart(start int, name []byte) int {
	if !bytes.EqualFold(name, []byte("key")) || start == 0 || s.text[start-1] != ' ' {
		return start
	}
	for start--; start > 0 && classes[s.text[start-1]] > joiner; {
		start--
	}
	return start
}

func isPasswordName(name []byte) bool {
	parts := words(string(name))
	return len(parts) > 0 && slices.ContainsFunc([]string{"password", "passwd", "passphrase"}, func(end string) bool {
		return strings.HasSuffix(parts[len(parts)-1], end)
	})
}

// password is value for one with any punctuation in it, which must then have digits and both cases.
func (s *search) password(from int) []byte {
	value := s.text[from:min(len(s.text), from+128)]
	if end := bytes.IndexAny(value, " \t\r\n\"'`\\"); end >= 0 {
		value = value[:end]
	}
	t := textureOf(value)
	isTemplate := bytes.HasPrefix(value, []byte("$")) || bytes.ContainsAny(value, "{}<>/") || bytes.Contains(value, []byte("%("))
	if isTemplate || !isWeakPassword(value) || t.digits == 0 || t.lowers == 0 || bytes.Equal(value, bytes.ToLower(value)) {
		return nil
	}
	return value
}

// passwordFlags are the short flags with which a few programs take a password.
var passwordFlags = map[string]string{"mysql": " -p", "mysqldump": " -p", "mariadb": " -p", "sshpass": " -p", "redis-cli": " -a", "mongosh": " -p"}

// flagged finds the password on such a program's command line, which starts at from.
func (s *search) flagged(from int, flag string) {
	line, _, _ := bytes.Cut(s.text[from:min(len(s.text), from+200)], []byte("\n"))
	at := bytes.Index(line, []byte(flag))
	if at < 0 {
		return
	}
	at += len(flag)
	at += len(line[at:]) - len(bytes.TrimLeft(line[at:], ` "'`))
	value := line[at:]
	if end := bytes.IndexAny(value, " \"'`\\):"); end >= 0 {
		value = value[:end]
	}
	if isWeakPassword(value) && value[0] != '$' && !bytes.ContainsAny(value, "_-=") || isRandom(value) {
		s.add(from+at, from+at+len(value), "a password or key", Possible)
	}
}

// gap returns the punctuation and space that start at from, and where they end.
func (s *search) gap(from int) (gap []byte, end int) {
	const longest = 40
	for end = from; end < min(len(s.text), from+longest); end++ {
		switch s.text[end] {
		case ' ', '\t', '\r', '\n', '"', '\'', '`', '=', ':', '>', ']', ',', '*', '|':
		case '\\': // before a quote, in a string that holds code or JSON
			if end+1 == len(s.text) || s.text[end+1] != '"' && s.text[end+1] != '\\' {
				return s.text[from:end], end
			}
		default:
			return s.text[from:end], end
		}
	}
	return s.text[from:end], end
}

// value returns the literal that starts at from, or nil if it is code, a template, a path or prose.
func (s *search) value(from int, quoted, inQuery bool) []byte {
	const longest = 8 << 10
	text := s.text[from:min(len(s.text), from+longest)]
	end := slices.IndexFunc(text, func(c byte) bool {
		return classes[c] == outside && (c <= ' ' || c > '~' || strings.IndexByte("\"'`\\", c) >= 0 ||
			!quoted && (c == ',' || c == ';' || c == '<' || c == '&' && inQuery))
	})
	if end < 0 {
		end = len(text)
	}
	value := text[:end]
	if end < shortestPassword || strings.IndexByte("$%@~./-{<[(*&#", value[0]) >= 0 && (value[0] != '/' && value[0] != '-' || !Key(string(value))) {
		return nil
	}
	if quoted && end < len(text) && text[end] == ' ' {
		return nil
	}
	// Generators such as Django's use brackets too, but code seldom has as many other marks.
	generated := quoted && end >= 32 && bytes.ContainsAny(value, "!#^@") && !bytes.ContainsAny(value, "{}[]|")
	if !generated && bytes.ContainsAny(value, "(){}[]<>") || bytes.Contains(value, []byte("://")) || bytes.Contains(value, []byte("::")) {
		return nil
	}
	// Dots and colons between short words make a member, a host or a file's name.
	if bytes.ContainsAny(value, ".:/") && !generated && !slices.ContainsFunc(bytes.FieldsFunc(value, func(r rune) bool { return r == '.' || r == ':' }), isKeyPart) {
		return nil
	}
	return value
}

func isKeyPart(part []byte) bool {
	t := textureOf(part)
	return t.length >= shortestRandom && t.switches*4 > t.length
}
