package secret

import (
	"bytes"
	"slices"
	"strings"
)

const (
	shortestRandom   = 16
	shortestPassword = 8
)

// A class is a kind of byte in a word.
type class uint8

const (
	outside class = iota
	joiner        // a dash or an underscore
	lower
	upper
	digit
)

var classes = func() (table [256]class) {
	for c := range byte(26) {
		table['a'+c], table['A'+c], table['0'+c%10] = lower, upper, digit
	}
	table['-'], table['_'] = joiner, joiner
	return table
}()

// A texture counts what tells generated text from words and identifiers.
type texture struct {
	length, distinct int
	lowers, digits   int
	switches         int // between lower case, upper case and digits
	longest          int // the longest run of letters and digits
	hasLetter        bool
}

func textureOf(value []byte) texture {
	t := texture{length: len(value)}
	var seen [256]bool
	var last class
	run := 0
	for _, c := range value {
		if !seen[c] {
			seen[c] = true
			t.distinct++
		}
		now := classes[c]
		// A capital that starts a word is no switch.
		if now > joiner && last > joiner && now != last && (last != upper || now != lower) {
			t.switches++
		}
		last = now
		run++
		switch now {
		case lower:
			t.lowers++
			t.hasLetter = true
		case upper:
			t.hasLetter = true
		case digit:
			t.digits++
		case outside, joiner:
			run = 0
		}
		t.longest = max(t.longest, run)
	}
	return t
}

func (t texture) random() bool {
	oneIn := 8
	if t.digits == 0 {
		oneIn = 5
	}
	return t.distinct >= 9 && t.switches*oneIn > t.length
}

// generated is looser than random: it also takes a long run of capitals and
// digits, as in an AWS key, where there may be no switch at all.
func (t texture) generated() bool {
	return t.random() || t.distinct >= 9 && t.lowers == 0 && t.longest >= shortestRandom
}

func isRandom(value []byte) bool {
	return len(value) >= shortestRandom && textureOf(value).random() && !isInvented(value)
}

// Random reports whether word looks generated, as a key does, and not written.
func Random(word string) bool { return isRandom([]byte(word)) }

// isInvented reports whether a value says of itself that it is an example.
func isInvented(value []byte) bool {
	text := strings.ToLower(string(value))
	words := []string{
		"example", "placeholder", "password", "changeme", "change-me", "change_me", "dummy", "redacted", "xxxxx", "abcdefg", Withheld,
		"your-", "your_", "-here", "_here",
	}
	// A long key holds these by chance, or by its issuer's design.
	if len(text) < 40 {
		words = append(words, "your", "1234567", "sample", "fake", "secret", "token")
	}
	return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(text, word) })
}

// isWeakPassword reports whether a value could be a password that a person chose.
func isWeakPassword(value []byte) bool {
	t := textureOf(value)
	mixed := t.digits > 0 || bytes.ContainsAny(value, "!#^&*")
	return t.length >= shortestPassword && t.distinct >= 6 && t.hasLetter && mixed && !isInvented(value) && !isStock(value)
}

// isStock reports a password that guides give for a development database, such as postgres123.
func isStock(value []byte) bool {
	return slices.Contains([]string{
		"postgres", "postgresql", "mysql", "mariadb", "mongo", "redis", "rabbitmq", "minio", "minioadmin", "elastic", "keycloak", "neo4j",
		"root", "admin", "user", "guest", "app", "db", "dev", "devpass", "local", "test", "testpass", "testing", "demo", "pass",
	}, strings.ToLower(strings.TrimRight(string(value), "0123456789!_")))
}
