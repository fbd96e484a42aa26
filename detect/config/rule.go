package config

import (
	"errors"
	"fmt"
	"net/netip"
	"path"
	"strconv"
	"strings"
	"unicode/utf8"

	"golang.org/x/net/idna"
)

// A Rule selects network destinations, by name or by address.
type Rule struct {
	// Name is a host name in lower-case ASCII, or empty in an address rule. A
	// first label of "*" stands for one or more labels; any other "*" stands
	// for characters within its label.
	Name string
	Net  netip.Prefix // a range, or one address; invalid in a name rule
	Port uint16       // 0 stands for any port
}

// ParseRule reads a name, a wildcard, an address or a CIDR range, with an
// optional port. Of a URL, only the host and a port that is written out count.
func ParseRule(text string) (Rule, error) {
	s := strings.TrimSpace(text)
	_, rest, isURL := strings.Cut(s, "://")
	if isURL {
		s = rest
	}
	if end := strings.IndexAny(s, "/?#"); end >= 0 && (isURL || !isRange(s)) {
		s = s[:end]
	}
	if strings.Contains(s, "@") {
		return Rule{}, errUserInfo
	}
	rule, err := parseHostPort(s)
	if err != nil && strings.Contains(text, "@") {
		return Rule{}, errUserInfo
	}
	if err != nil {
		return Rule{}, fmt.Errorf("%s is not a host: %w", quote(text), err)
	}
	return rule, nil
}

// errUserInfo does not repeat the text, which may hold a password.
var errUserInfo = errors.New("a host cannot carry a user name or password; write only what follows the @")

// isRange tells 10.0.0.0/8 from example.com/path.
func isRange(s string) bool {
	addr, _, ok := strings.Cut(strings.TrimPrefix(s, "["), "/")
	_, err := netip.ParseAddr(strings.TrimSuffix(addr, "]"))
	return ok && err == nil
}

func parseHostPort(s string) (rule Rule, err error) {
	host, port, hasPort := s, "", false
	if i := strings.LastIndexByte(s, ':'); i >= 0 {
		before := s[:i]
		bareIPv6 := strings.Contains(before, ":") && !strings.ContainsAny(before, "]/")
		if !bareIPv6 {
			host, port, hasPort = before, s[i+1:], true
		}
	}
	if hasPort && port != "*" {
		n, err := strconv.ParseUint(port, 10, 16)
		if err != nil || n == 0 {
			return Rule{}, errors.New("the port must be a number from 1 to 65535")
		}
		rule.Port = uint16(n)
	}
	if strings.ContainsAny(host, ":/[]") {
		rule.Net, err = parseNet(host)
		return rule, err
	}
	if rule.Name, err = parseName(host); err != nil {
		return Rule{}, err
	}
	if last := rule.Name[strings.LastIndexByte(rule.Name, '.')+1:]; rule.Name != "*" && strings.Trim(last, "0123456789*") == "" {
		if strings.Trim(rule.Name, "0123456789.*") != "" {
			return Rule{}, errors.New("the last part of a name cannot be a wildcard or a number")
		}
		rule.Net, err = parseNet(rule.Name)
		rule.Name = ""
	}
	return rule, err
}

func parseNet(s string) (netip.Prefix, error) {
	if rest, ok := strings.CutPrefix(s, "["); ok && strings.Contains(rest, "]") {
		s = strings.Replace(rest, "]", "", 1)
	}
	prefix, err := netip.ParsePrefix(s)
	if addr, addrErr := netip.ParseAddr(s); addrErr == nil && addr.Zone() == "" {
		prefix, err = netip.PrefixFrom(addr, addr.BitLen()), nil
	}
	if err != nil {
		return netip.Prefix{}, errors.New("write an address as 192.0.2.1 or [2001:db8::1], and a range as 192.0.2.0/24")
	}
	if prefix.Addr().Is4In6() && prefix.Bits() >= 96 {
		prefix = netip.PrefixFrom(prefix.Addr().Unmap(), prefix.Bits()-96)
	}
	return prefix.Masked(), nil
}

func parseName(s string) (string, error) {
	invalid := errors.New("write one name such as example.com, *.example.com or example.com:8443")
	if !utf8.ValidString(s) {
		return "", invalid
	}
	if strings.ContainsFunc(s, func(r rune) bool { return r >= utf8.RuneSelf }) {
		// The strict profile would refuse "*" and "_"; the loop below checks the result.
		ascii, err := idna.New(idna.MapForLookup(), idna.StrictDomainName(false), idna.BidiRule()).ToASCII(s)
		if err != nil {
			return "", invalid
		}
		s = ascii
	}
	s = strings.TrimSuffix(strings.ToLower(s), ".")
	if strings.HasPrefix(s, ".") {
		s = "*" + s // as in NO_PROXY
	}
	if len(s) > 253 {
		return "", errors.New("a name has at most 253 characters")
	}
	for label := range strings.SplitSeq(s, ".") {
		if label == "" || len(label) > 63 || strings.Trim(label, "abcdefghijklmnopqrstuvwxyz0123456789-_*") != "" {
			return "", invalid
		}
	}
	return s, nil
}

// Match reports whether the rule covers host, which is a DNS name in ASCII or
// an address literal. It looks nothing up.
func (r Rule) Match(host string, port uint16) bool {
	if addr, err := netip.ParseAddr(strings.Trim(host, "[]")); err == nil {
		return r.MatchAddr(addr, port) || r.Name == "*" && r.matchPort(port)
	}
	if r.Name == "" || !r.matchPort(port) {
		return false
	}
	host = strings.TrimSuffix(strings.ToLower(host), ".")
	if !strings.Contains(r.Name, "*") {
		return host == r.Name
	}
	want, have := strings.Split(r.Name, "."), strings.Split(host, ".")
	if want[0] == "*" && len(have) > len(want) {
		have = have[len(have)-len(want):]
	}
	if len(have) != len(want) {
		return false
	}
	for i := range want {
		if ok, _ := path.Match(want[i], have[i]); !ok || have[i] == "" { // a malformed pattern matches nothing
			return false
		}
	}
	return true
}

// MatchAddr reports whether an address rule covers addr. A name rule never does.
func (r Rule) MatchAddr(addr netip.Addr, port uint16) bool {
	return r.matchPort(port) && r.Net.Contains(addr.Unmap().WithZone(""))
}

func (r Rule) matchPort(port uint16) bool { return r.Port == 0 || r.Port == port }

// Exact reports whether the rule names one host, not a wildcard or a range.
func (r Rule) Exact() bool {
	if r.Name == "" {
		return r.Net.IsSingleIP()
	}
	return !strings.Contains(r.Name, "*")
}

// String returns the rule in the form that ParseRule reads back.
func (r Rule) String() string {
	host := r.Name
	switch {
	case r.Net.IsSingleIP():
		host = r.Net.Addr().String()
	case r.Net.IsValid():
		host = r.Net.String()
	}
	if r.Port == 0 {
		return host
	}
	if r.Net.Addr().Is6() {
		host = "[" + host + "]"
	}
	return host + ":" + strconv.Itoa(int(r.Port))
}

// MarshalText implements encoding.TextMarshaler.
func (r Rule) MarshalText() ([]byte, error) { return []byte(r.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (r *Rule) UnmarshalText(text []byte) (err error) {
	*r, err = ParseRule(string(text))
	return err
}
