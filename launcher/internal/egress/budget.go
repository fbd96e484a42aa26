package egress

import (
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"

	"bromure/detect/config"
	"bromure/launcher/internal/egress/meter"
	"bromure/launcher/netlog"
)

// A budget logs what model calls use, and says when there may be no more.
type budget struct {
	limit  config.Budget
	prices map[string]config.Price
	log    *netlog.Writer

	mu       sync.Mutex
	tokens   int64
	dollars  float64
	unpriced bool
}

func newBudget(limit config.Budget, prices map[string]config.Price, log *netlog.Writer) *budget {
	b := &budget{limit: limit, prices: prices, log: log}
	for _, m := range log.Summary().Models {
		b.tokens += m.Total()
		if m.Cost != nil {
			b.dollars += *m.Cost
		} else {
			b.dollars += meter.Cautious().Cost(meter.Usage{Input: m.Input, Output: m.Output, CacheRead: m.CacheRead, CacheWrite: m.CacheWrite})
			b.unpriced = true
		}
	}
	return b
}

// spend counts the growth of one call's usage.
func (b *budget) spend(before, after meter.Usage) {
	entry := netlog.Model{Name: after.Model, Tokens: netlog.Tokens{
		Input: after.Input - before.Input, Output: after.Output - before.Output,
		CacheRead: after.CacheRead - before.CacheRead, CacheWrite: after.CacheWrite - before.CacheWrite,
	}}
	if before == (meter.Usage{}) {
		entry.Calls = 1
	}
	if after.Estimated {
		entry.Estimated = 1
	}
	rate, priced := meter.Lookup(after.Model, b.prices)
	if !priced {
		rate = meter.Cautious()
	}
	cost := rate.Cost(after) - rate.Cost(before)
	if priced {
		entry.Cost, entry.PricedOn = &cost, rate.PricedOn
	}
	b.log.Add(entry)

	b.mu.Lock()
	defer b.mu.Unlock()
	b.tokens += entry.Total()
	b.dollars += cost
	b.unpriced = b.unpriced || !priced
}

// check refuses once a limit has been reached.
func (b *budget) check() *refusal {
	b.mu.Lock()
	defer b.mu.Unlock()
	var reason string
	switch {
	case b.limit.Tokens > 0 && b.tokens >= b.limit.Tokens:
		reason = fmt.Sprintf("the budget of %v is spent", config.Budget{Tokens: b.limit.Tokens})
	case b.limit.Dollars > 0 && b.dollars >= b.limit.Dollars:
		reason = fmt.Sprintf("the budget of %v is spent", config.Budget{Dollars: b.limit.Dollars})
		if b.unpriced {
			reason += " (a model with no price in the config counts at a high rate)"
		}
	default:
		return nil
	}
	return &refusal{reason: reason, advice: "the work so far is kept, and going on needs a larger --budget", status: http.StatusPaymentRequired}
}

// startMeter applies the budget to what may be a model call, and has its reply read.
func (x *exchange) startMeter() *refusal {
	req, path := x.request, x.request.URL.Path
	if isRead(req) {
		return nil
	}
	servesModel := func(a *apiEndpoint) bool { return !a.Tool }
	isModelAPI := slices.ContainsFunc(x.apis, servesModel)
	hasSecret := len(x.apis)+len(x.route.secrets) > 0
	mayBeModelCall := isModelAPI || hasSecret && meter.IsModelPath(path)
	if !mayBeModelCall {
		return nil
	}
	if refused := x.proxy.budget.check(); refused != nil {
		return refused
	}
	x.meter = meter.New(meter.ModelInPath(path), x.proxy.budget.spend)
	covered := slices.ContainsFunc(x.apis, func(a *apiEndpoint) bool { return a.covers(req) })
	x.billed = (covered || meter.IsModelPath(path)) && !meter.IsFreePath(path)
	return nil
}

func (x *exchange) endMeter() {
	if x.meter != nil {
		x.meter.End()
	}
}

// metered shows a reply's decoded body to the meter.
func (x *exchange) metered(res *http.Response, body io.Reader) io.Reader {
	see := x.meter.Reply
	if strings.HasPrefix(res.Header.Get("Content-Type"), meter.EventStreamType) {
		see = x.meter.EventStream()
	}
	return &watchedReader{source: body, see: see, atEnd: x.meter.Complete}
}
