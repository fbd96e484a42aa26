package secret

import (
	"bytes"
	"math"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/pelletier/go-toml/v2"
	gitleaks "github.com/zricethezav/gitleaks/v8/config"
)

// looseFormats are the prefixes whose keys count at any length from the one
// given: those that gitleaks lacks, and those whose issuers change the length.
// A longer prefix comes before any that it extends.
var looseFormats = [...]struct {
	prefixes []string
	length   int
	what     string
}{
	{[]string{"sk-ant-"}, 32, "an Anthropic key"},
	{[]string{"sk-", "gsk_", "xai-", "r8_", "tvly-", "sb_secret_", "sbp_", "nvapi-"}, 32, "an API key"},
	{[]string{"ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_"}, 36, "a GitHub token"},
	{[]string{"GOCSPX-"}, 30, "a Google client secret"},
	{[]string{"xoxb-", "xoxp-", "xapp-"}, 30, "a Slack token"},
	{[]string{"whsec_"}, 30, "a webhook secret"},
	{[]string{"dckr_pat_"}, 30, "a Docker token"},
	{[]string{"tskey-"}, 30, "a Tailscale key"},
	{[]string{"pypi-AgE"}, 50, "a PyPI token"},
	{[]string{"hf_"}, 37, "a Hugging Face token"},
	{[]string{"AGE-SECRET-KEY-"}, 60, "an age key"},
}

func looseFormat(word []byte) string {
	// Their digits run from 2 to 7 today, which is all that gitleaks takes.
	if len(word) == 20 && bytes.HasPrefix(word, []byte("AKIA")) && textureOf(word).longest == 20 && isUpper(word) && !isInvented(word) {
		return "an AWS access key"
	}
	for _, format := range looseFormats {
		for _, prefix := range format.prefixes {
			if len(word) >= format.length && bytes.HasPrefix(word, []byte(prefix)) && isRandom(word[len(prefix):]) {
				return format.what
			}
		}
	}
	return ""
}

// A rule is one of gitleaks', in the fields of its config file.
type rule struct {
	ID, Regex, Path string
	Entropy         float64
	SecretGroup     int
	Keywords        []string
	Allowlists      []struct{ Regexes []string }

	compile sync.Once
	pattern *regexp.Regexp
	allowed []*regexp.Regexp
}

// wanted passes over the rules for values that are public, those that need a
// file's name, and those that a search does itself with fewer false alarms.
func (r *rule) wanted() bool {
	public := strings.HasSuffix(r.ID, "-client-id") || strings.Contains(r.ID, "-pub")
	return r.Regex != "" && r.Path == "" && !public && !slices.Contains([]string{"generic-api-key", "private-key", "jwt", "jwt-base64"}, r.ID)
}

type keyword struct {
	text []byte
	rule *rule
}

// keywords holds the rules by the first two bytes of their keywords.
var keywords = sync.OnceValue(func() *keywordIndex {
	var config struct{ Rules []*rule }
	if err := toml.Unmarshal([]byte(gitleaks.DefaultConfig), &config); err != nil {
		panic(err) // it is built in, and a test reads it
	}
	index := &keywordIndex{lists: make([][]keyword, 1)}
	for _, r := range config.Rules {
		for _, text := range r.Keywords {
			if r.wanted() {
				index.add(keyword{bytes.ToLower([]byte(text)), r})
			}
		}
	}
	return index
})

type keywordIndex struct {
	places [128][128]uint16 // in lists, whose first is empty
	lists  [][]keyword
}

func (x *keywordIndex) add(k keyword) {
	place := &x.places[k.text[0]&0x7f][k.text[1]&0x7f]
	if *place == 0 {
		*place, x.lists = uint16(len(x.lists)), append(x.lists, nil)
	}
	x.lists[*place] = append(x.lists[*place], k)
}

// rulesFor returns the rules that have a keyword in text.
func (x *keywordIndex) rulesFor(text []byte) (rules []*rule) {
	text = bytes.ToLower(text)
	for i := range len(text) - 1 {
		for _, k := range x.lists[x.places[text[i]&0x7f][text[i+1]&0x7f]] {
			if bytes.HasPrefix(text[i:], k.text) && !slices.Contains(rules, k.rule) {
				rules = append(rules, k.rule)
			}
		}
	}
	return rules
}

// byRules tries the rule set on text[start:end] and what precedes it on its line.
func (s *search) byRules(start, end int) {
	const before, longest = 160, 2 << 10
	if end-start > longest {
		return // an image or the like: no issuer's key is as long
	}
	from := max(0, start-before)
	from += bytes.LastIndexAny(s.text[from:start], "\n\x00") + 1
	// The rules know nothing of escapes, so these become spaces. One more gives a key the end that they expect.
	window := append(bytes.Clone(s.text[from:end]), ' ')
	for i := 0; i < len(window); i++ {
		if window[i] == '\\' {
			copy(window[i:], "      "[:escapeLength(window[i:])])
		}
	}
	for _, r := range keywords().rulesFor(window) {
		r.compile.Do(func() {
			r.pattern = regexp.MustCompile(r.Regex)
			for _, list := range r.Allowlists {
				for _, expression := range list.Regexes {
					r.allowed = append(r.allowed, regexp.MustCompile(expression))
				}
			}
		})
		for _, match := range r.pattern.FindAllSubmatchIndex(window, -1) {
			first, last := r.secretIn(match)
			if inWord := first > 0 && classes[window[first-1]] > joiner; !inWord && r.accepts(window[first:last]) {
				s.add(from+first, min(from+last, end), "a credential ("+r.ID+")", r.confidence(window[first:last]))
			}
		}
	}
}

// secretIn returns the rule's own group, or else the first that matched, or else the whole match.
func (r *rule) secretIn(match []int) (start, end int) {
	for group := max(r.SecretGroup, 1); 2*group < len(match); group++ {
		// A short group is only a part of the pattern.
		if match[2*group+1]-match[2*group] >= shortestPassword {
			return match[2*group], match[2*group+1]
		}
	}
	return match[0], match[1]
}

func (r *rule) accepts(value []byte) bool {
	if entropy(value) <= r.Entropy || !textureOf(value).generated() || isInvented(value) {
		return false
	}
	return !slices.ContainsFunc(r.allowed, func(allowed *regexp.Regexp) bool { return allowed.Match(value) })
}

// confidence is Sure for a key that names its issuer. Others have only the name nearby.
func (r *rule) confidence(value []byte) Confidence {
	text := strings.ToLower(string(value))
	// AWS's temporary keys last hours, so one in a test's source is an example.
	if bytes.HasPrefix(value, []byte("ASIA")) {
		return Likely
	}
	if slices.ContainsFunc(r.Keywords, func(keyword string) bool { return len(keyword) > 2 && strings.Contains(text, keyword) }) {
		return Sure
	}
	return Likely
}

// entropy is Shannon's, in bits a byte.
func entropy(value []byte) (bits float64) {
	var counts [256]int
	for _, c := range value {
		counts[c]++
	}
	for _, count := range counts {
		if count > 0 {
			share := float64(count) / float64(len(value))
			bits -= share * math.Log2(share)
		}
	}
	return bits
}
