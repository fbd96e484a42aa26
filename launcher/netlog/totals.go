package netlog

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// The guest chooses host names and can steer model names, so both are capped.
// Each verdict has its own cap: a flood of denials cannot hide an allowed host.
const (
	maxHostsPerVerdict = 1000
	maxSecretRows      = 1000
	maxModels          = 100
	maxText            = 260
)

type hostKey struct {
	name    string
	port    uint16
	verdict Verdict
	reason  string
}

type secretKey struct{ name, host string }

// A model that gains a price between two runs keeps its unpriced calls apart.
type modelKey struct {
	name   string
	priced bool
}

// totals is a bounded sum of entries.
type totals struct {
	hosts        map[hostKey]Host
	perVerdict   map[Verdict]int
	secrets      map[secretKey]Secret
	capabilities []Capability
	models       map[modelKey]Model
}

func newTotals() *totals {
	return &totals{
		hosts:      map[hostKey]Host{},
		perVerdict: map[Verdict]int{},
		secrets:    map[secretKey]Secret{},
		models:     map[modelKey]Model{},
	}
}

func (h Host) key() hostKey     { return hostKey{h.Name, h.Port, h.Verdict, h.Reason} }
func (s Secret) key() secretKey { return secretKey{s.Name, s.Host} }
func (m Model) key() modelKey   { return modelKey{m.Name, m.Cost != nil} }

// admit returns the entry as it will be counted: printable, and renamed to
// Others when it would be one row too many.
func (t *totals) admit(entry Entry) Entry {
	switch e := entry.(type) {
	case Host:
		e.Name, e.Reason, e.Rule, e.Request = printable(e.Name), printable(e.Reason), printable(e.Rule), printable(e.Request)
		if _, known := t.hosts[e.key()]; !known && t.perVerdict[e.Verdict] >= maxHostsPerVerdict {
			e.Name, e.Port, e.Reason, e.Rule, e.Request = Others, 0, "", "", ""
		}
		return e
	case Secret:
		e.Name, e.Host = printable(e.Name), printable(e.Host)
		if _, known := t.secrets[e.key()]; !known && len(t.secrets) >= maxSecretRows {
			e.Host = Others
		}
		return e
	case Model:
		e.Name = printable(e.Name)
		if _, known := t.models[e.key()]; !known && len(t.models) >= maxModels {
			e.Name = Others
		}
		return e
	}
	return entry
}

func (h Host) addTo(t *totals) {
	sum, known := t.hosts[h.key()]
	if !known {
		t.hosts[h.key()] = h
		t.perVerdict[h.Verdict]++
		return
	}
	sum.Count += h.Count
	sum.Sent += h.Sent
	sum.Received += h.Received
	sum.Request = cmp.Or(sum.Request, h.Request)
	if h.Last.After(sum.Last) {
		sum.Last = h.Last
	}
	t.hosts[h.key()] = sum
}

func (s Secret) addTo(t *totals) {
	sum := t.secrets[s.key()]
	s.Uses += sum.Uses
	s.Masked += sum.Masked
	t.secrets[s.key()] = s
}

func (c Capability) addTo(t *totals) {
	if !slices.Contains(t.capabilities, c) {
		t.capabilities = append(t.capabilities, c)
	}
}

func (m Model) addTo(t *totals) {
	sum := t.models[m.key()]
	m.Calls += sum.Calls
	m.Estimated += sum.Estimated
	m.Input += sum.Input
	m.Output += sum.Output
	m.CacheRead += sum.CacheRead
	m.CacheWrite += sum.CacheWrite
	if sum.Cost != nil {
		m.Cost = new(*m.Cost + *sum.Cost)
	}
	t.models[m.key()] = m
}

func (t *totals) summary() Summary {
	order := []Verdict{Denied, Failed, Allowed, ReadOnly}
	return Summary{
		Hosts: slices.SortedFunc(maps.Values(t.hosts), func(a, b Host) int {
			return cmp.Or(
				cmp.Compare(slices.Index(order, a.Verdict), slices.Index(order, b.Verdict)),
				cmp.Compare(a.Name, b.Name), cmp.Compare(a.Port, b.Port), cmp.Compare(a.Reason, b.Reason))
		}),
		Secrets: slices.SortedFunc(maps.Values(t.secrets), func(a, b Secret) int {
			return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Host, b.Host))
		}),
		Capabilities: slices.Clone(t.capabilities),
		Models: slices.SortedFunc(maps.Values(t.models), func(a, b Model) int {
			return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.PricedOn, b.PricedOn))
		}),
	}
}

// printable shortens s and writes each byte outside printable ASCII as \xNN.
func printable(s string) string {
	if len(s) <= maxText && !strings.ContainsFunc(s, func(r rune) bool { return r < ' ' || r > '~' }) {
		return s
	}
	var b strings.Builder
	for i := 0; i < len(s) && b.Len() <= maxText; i++ {
		if c := s[i]; c < ' ' || c > '~' {
			fmt.Fprintf(&b, `\x%02x`, c)
		} else {
			b.WriteByte(c)
		}
	}
	if b.Len() > maxText {
		return b.String()[:maxText-3] + "..."
	}
	return b.String()
}
