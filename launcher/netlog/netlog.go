// Package netlog keeps the log of one sandbox: the hosts that it reached or
// was denied, the uses of each secret, the capability folders that it was
// given, and the tokens that it spent.
//
// The log is a file of JSON lines in the sandbox's folder. Its first line
// gives the format's version, and every later line is an [Entry] that adds to
// the totals. It holds no secret, no header and no query string. Host names,
// requests and model names come from the guest or from a server, so they are
// stored short and as printable ASCII.
package netlog

import (
	"slices"
	"time"
)

// A Verdict says what the policy did with traffic to a host.
type Verdict string

// The verdicts.
const (
	Allowed  Verdict = "allowed"
	ReadOnly Verdict = "read-only"
	Denied   Verdict = "denied"
	// Failed traffic was allowed, but the host could not be reached.
	Failed Verdict = "failed"
)

// Others stands for the hosts or models that were past the log's limits.
const Others = "(others)"

// A Host totals the traffic to one host and port that got one verdict for one
// reason. A read-only host that also refused an upload therefore has two.
type Host struct {
	Name    string  `json:"host"`
	Port    uint16  `json:"port"`
	Verdict Verdict `json:"verdict"`
	// Reason says why traffic was denied or failed.
	Reason string `json:"reason,omitempty"`
	// Rule is the argument of "bromure allow" that would lift a denial. It is
	// empty when no rule would.
	Rule string `json:"rule,omitempty"`
	// Request is the method and path of the first request that was denied.
	Request string `json:"request,omitempty"`
	// Count is of requests where the traffic was read, else of connections.
	Count int64 `json:"count"`
	// Sent and Received are bytes from and to the guest.
	Sent     int64     `json:"sent"`
	Received int64     `json:"received"`
	First    time.Time `json:"first"`
	Last     time.Time `json:"last"`
}

// A Secret totals the uses of one secret at one host.
type Secret struct {
	Name string `json:"name"`
	Host string `json:"host"`
	// Uses counts the requests that held the real value.
	Uses int64 `json:"uses"`
	// Masked counts the times that a reply held the value and it was removed.
	Masked int64 `json:"masked,omitempty"`
}

// A Capability is a folder of skills, hooks or plugins as the run saw it.
type Capability struct {
	Path string `json:"path"`
	Hash string `json:"hash"`
}

// Unreviewed is the Hash of a Capability that a resumed sandbox had changed itself.
const Unreviewed = "unreviewed"

// Tokens counts tokens by how they are priced. The four do not overlap.
type Tokens struct {
	Input      int64 `json:"input_tokens"`
	Output     int64 `json:"output_tokens"`
	CacheRead  int64 `json:"cache_read_tokens"`
	CacheWrite int64 `json:"cache_write_tokens"`
}

// Total is the sum of the four counts.
func (t Tokens) Total() int64 { return t.Input + t.Output + t.CacheRead + t.CacheWrite }

// A Model totals the calls to one model.
type Model struct {
	Name  string `json:"model"`
	Calls int64  `json:"calls"`
	Tokens
	// Cost is an estimate in US dollars, and nil when the price is not known.
	Cost *float64 `json:"cost_usd,omitempty"`
	// PricedOn is the date of the price table, or "config" for the user's price.
	PricedOn string `json:"priced_on,omitempty"`
	// Estimated counts the calls whose reply gave no final count.
	Estimated int64 `json:"estimated_calls,omitempty"`
}

// A Summary is a sandbox's totals.
type Summary struct {
	Hosts        []Host // denials first, then failures, then by name
	Secrets      []Secret
	Capabilities []Capability
	Models       []Model
}

// Tokens is the number of tokens over all models.
func (s Summary) Tokens() int64 {
	var total int64
	for _, m := range s.Models {
		total += m.Total()
	}
	return total
}

// Cost is the estimated cost in US dollars of the models whose price is known,
// and whether that is all of them.
func (s Summary) Cost() (dollars float64, complete bool) {
	complete = true
	for _, m := range s.Models {
		if m.Cost == nil {
			complete = false
		} else {
			dollars += *m.Cost
		}
	}
	return dollars, complete
}

// Entries lists the totals in order, for printing as one JSON object a line.
func (s Summary) Entries() []Entry {
	return slices.Concat(asEntries(s.Hosts), asEntries(s.Secrets), asEntries(s.Capabilities), asEntries(s.Models))
}

func asEntries[E Entry](list []E) (entries []Entry) {
	for _, entry := range list {
		entries = append(entries, entry)
	}
	return entries
}
