package secret

import (
	"bytes"
	"encoding/base64"
	"strings"
)

const privateKey = "a private key"

// A search is one pass over a text, word by word. Regular expressions see only
// the surroundings of a random-looking word, which most text has none of.
type search struct {
	text  []byte
	least Confidence
	found []Finding
	// forFile is set if a finding costs the whole file, and not just the value.
	forFile bool

	ruledTo int  // the rule set has seen the text up to here
	decoded bool // the text was base64, and is not decoded again
}

func (s *search) add(start, end int, what string, confidence Confidence) {
	if confidence >= s.least && start < end {
		s.found = append(s.found, Finding{start, end, what, confidence})
	}
}

// nextWord returns the first word at or after from. An escape such as \n is no part of one.
func nextWord(text []byte, from int) (start, end int) {
	for start = from; start < len(text) && classes[text[start]] == outside; start++ {
		if text[start] == '\\' {
			start += escapeLength(text[start:]) - 1
		}
	}
	for end = start; end < len(text) && classes[text[end]] != outside; {
		end++
	}
	return start, end
}

func escapeLength(text []byte) int {
	switch {
	case len(text) >= 6 && text[1] == 'u' && len(bytes.Trim(text[2:6], "0123456789abcdefABCDEF")) == 0:
		return 6
	case len(text) >= 2 && strings.IndexByte("nrtbf", text[1]) >= 0:
		return 2
	}
	return 1
}

func (s *search) run() {
	for start, end := nextWord(s.text, 0); start < end; start, end = nextWord(s.text, end) {
		word := s.text[start:end]
		if len(word) >= shortestRandom && textureOf(word).generated() {
			s.generatedWord(start, end)
		}
		if len(s.text)-end < shortestPassword {
			continue
		}
		switch {
		case bytes.HasPrefix(s.text[end:], []byte("://")):
			s.address(end + len("://"))
		case word[0] == '-' && bytes.HasSuffix(word, []byte("--BEGIN")):
			s.armoredKey(start)
		case s.text[end] == ' ' && passwordFlags[string(word)] != "":
			s.flagged(end, passwordFlags[string(word)])
		case string(word) == "Private-Lines": // PuTTY's format
			s.keyLines(end, []byte("Private-MAC"))
		default:
			s.named(start, end)
		}
	}
}

// extend returns the end of the run of word bytes and of others that starts at from.
func (s *search) extend(from int, others string) int {
	for from < len(s.text) && (classes[s.text[from]] != outside || strings.IndexByte(others, s.text[from]) >= 0) {
		from++
	}
	return from
}

func (s *search) generatedWord(start, end int) {
	word := s.text[start:end]
	if bytes.HasPrefix(word, []byte("eyJ")) && bytes.HasPrefix(s.text[end:], []byte(".eyJ")) {
		token := bytes.TrimRight(s.text[start:s.extend(end, ".")], ".")
		s.add(start, start+len(token), "a JSON web token", Likely)
	}
	if what := looseFormat(word); what != "" {
		s.add(start, end, what, Sure)
	}
	if start < s.ruledTo {
		return
	}
	s.ruledTo = s.extend(end, "+/=.~%:@|")
	// What ends a sentence or a field is no part of the key.
	s.byRules(start, start+len(bytes.TrimRight(s.text[start:s.ruledTo], ".:|")))
	if s.ruledTo > end {
		s.byRules(start, end)
	}
	s.encoded(start)
}

// encoded finds a credential inside base64, as Kubernetes and CI systems keep them.
func (s *search) encoded(start int) {
	const probe, longest = 16, 64 << 10
	var head [probe]byte
	n, err := base64.StdEncoding.Decode(head[:], s.text[start:start+probe])
	if err != nil || s.decoded || bytes.ContainsFunc(head[:n], func(r rune) bool { return r > '~' || r < '\t' }) {
		return
	}
	end := s.extend(start, "+/=")
	plain, _ := base64.StdEncoding.AppendDecode(nil, s.text[start:min(end, start+longest)]) // the part before a fault will do
	inner := search{text: plain, least: max(s.least, Likely), decoded: true}
	inner.run()
	for _, f := range inner.found {
		s.add(start, end, f.What, f.Confidence)
	}
}

// privateKeyHeader reports whether line starts the armor of a private key.
func privateKeyHeader(line []byte) bool {
	_, rest, _ := bytes.Cut(line, []byte("-BEGIN "))
	kind, _, closed := bytes.Cut(rest, []byte("--"))
	return closed && bytes.Contains(kind, []byte("PRIVATE KEY"))
}

func (s *search) armoredKey(start int) {
	const longestHeader = 64
	if privateKeyHeader(s.text[start:min(len(s.text), start+longestHeader)]) {
		s.keyLines(start, []byte("--END"))
	}
}

// keyLines finds each line of a key by itself, since a transcript or a string
// in code has line numbers, quotes or escapes between them.
func (s *search) keyLines(from int, last []byte) {
	const longestGap, shortestFirst = 256, 32
	lines := 0
	for start, end := nextWord(s.text, from); start < end && start-from < longestGap; start, end = nextWord(s.text, end) {
		end = s.extend(end, "+/=")
		line, _, closed := bytes.Cut(s.text[start:end], last)
		line = bytes.Trim(line, "-")
		if lines > 0 && len(line) >= shortestPassword || len(line) >= shortestFirst && textureOf(line).random() {
			start += bytes.Index(s.text[start:end], line)
			s.add(start, start+len(line), privateKey, Likely)
			lines, from = lines+1, end
		}
		// A key that was cut short ends at the first line that is not base64.
		if closed || lines > 0 && from != end && classes[s.text[start]] != digit && len(line) > 1 {
			return
		}
	}
}

// address finds the login in what follows "://".
func (s *search) address(start int) {
	const longest = 512
	authority := s.text[start:min(len(s.text), start+longest)]
	if end := bytes.IndexAny(authority, "/ \t\r\n\"'`\\\x00"); end >= 0 {
		authority = authority[:end]
	}
	end := bytes.LastIndexByte(authority, '@')
	if end < 0 {
		return
	}
	user, password, _ := bytes.Cut(authority[:end], []byte(":"))
	if isRandom(user) && !bytes.ContainsAny(user, "${}<>%") {
		s.add(start, start+len(user), "a token in a URL", Likely)
	}
	if len(password) < shortestPassword || bytes.Equal(user, password) || password[0] == '$' || password[0] == '%' ||
		bytes.ContainsAny(password, "{}<>[]()*,") || isInvented(password) || isStock(password) {
		return
	}
	// A host without a dot is this machine, or a container on it.
	host, _, _ := bytes.Cut(authority[end+1:], []byte(":"))
	if isLocal := !bytes.Contains(host, []byte(".")) || string(host) == "127.0.0.1"; s.forFile && isLocal && !isRandom(password) {
		return
	}
	confidence := Possible
	if isWeakPassword(password) || isRandom(password) {
		confidence = Likely
	}
	s.add(start+end-len(password), start+end, "a password in a URL", confidence)
}
