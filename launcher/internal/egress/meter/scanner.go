package meter

import (
	"bytes"
	"encoding/json"
	"strconv"
)

const (
	// maxToken bounds a key or a value that is read, with room for its escapes.
	maxToken = 512
	// maxDepth is that of the deepest count: response.usage.iterations[].cache_creation.COUNT.
	maxDepth = 6
	// item stands in a path for any item of an array.
	item = "[]"
)

// A scanner reports the short values in a stream of JSON objects, each with its
// path. It skips whatever lies between objects, so it reads server-sent events,
// JSON arrays and WebSocket messages alike. encoding/json would hold each object
// whole, and an object can be an image; this takes constant memory.
type scanner struct {
	value func(path []string, text token)
	end   func() // of an object

	depth    int
	path     [maxDepth]string
	inString bool
	escaped  bool
	token    token
}

// A token is a value or a key as it was written.
type token []byte

func (t token) text() (text string) {
	if len(t) >= 2 && t[0] == '"' && t[len(t)-1] == '"' && bytes.IndexByte(t, '\\') < 0 {
		return string(t[1 : len(t)-1])
	}
	_ = json.Unmarshal(t, &text) // one of another type counts as absent
	return text
}

// count keeps a reply from refunding a budget or overflowing a sum.
func (t token) count() (n int64, ok bool) {
	number, err := strconv.ParseFloat(string(t), 64)
	return int64(min(max(number, 0), 1<<32)), err == nil && number >= 0
}

func (s *scanner) scan(data []byte) {
	for _, c := range data {
		if s.inString {
			s.stringByte(c)
		} else if s.depth > 0 || c == '{' {
			s.structureByte(c)
		}
	}
}

func (s *scanner) structureByte(c byte) {
	switch c {
	case ' ', '\t', '\r', '\n':
	case '{':
		s.open("")
	case '[':
		s.open(item)
	case ':':
		if s.depth <= maxDepth {
			s.path[s.depth-1] = s.token.text()
		}
		s.token = s.token[:0]
	case ',':
		s.report()
	case '}', ']':
		s.report()
		if s.depth--; s.depth == 0 {
			s.end()
		}
	default:
		s.inString = c == '"'
		s.keep(c)
	}
}

func (s *scanner) stringByte(c byte) {
	s.keep(c)
	switch {
	case s.escaped:
		s.escaped = false
	case c == '\\':
		s.escaped = true
	case c == '"':
		s.inString = false
	case c == '\n':
		s.reset() // not JSON after all
	}
}

func (s *scanner) reset() { *s = scanner{value: s.value, end: s.end, token: s.token[:0]} }

func (s *scanner) open(key string) {
	if s.depth < maxDepth {
		s.path[s.depth] = key
	}
	s.depth++
	s.token = s.token[:0]
}

func (s *scanner) keep(c byte) {
	if len(s.token) < maxToken {
		s.token = append(s.token, c)
	}
}

func (s *scanner) report() {
	if len(s.token) > 0 && s.depth <= maxDepth {
		s.value(s.path[:s.depth], s.token)
	}
	s.token = s.token[:0]
}
