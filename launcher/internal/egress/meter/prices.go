package meter

import (
	"strings"
	"time"

	"bromure/detect/config"
)

// PriceDate is when the table below was last checked, against the makers' price
// pages or, for the newest models, against resellers that quote them.
const PriceDate = "2026-12-25"

// A Rate is a model's list price, in dollars a million tokens.
type Rate struct {
	config.Price
	// CacheWriteHour is the price of Anthropic's one-hour cache.
	CacheWriteHour float64
	// A call whose prompt is over LongAbove tokens pays LongInput times the
	// input and cache prices, and LongOutput times the output price.
	LongAbove             int64
	LongInput, LongOutput float64
	// PricedOn is PriceDate, or "config" for a price of the user's.
	PricedOn string
}

// Cost is the price of one call in dollars.
func (r Rate) Cost(u Usage) float64 {
	input := float64(u.Input)*r.Input + float64(u.CacheRead)*r.CacheRead +
		float64(u.CacheWrite-u.CacheWriteHour)*r.CacheWrite + float64(u.CacheWriteHour)*max(r.CacheWrite, r.CacheWriteHour)
	output := float64(u.Output) * r.Output
	if r.LongAbove > 0 && u.prompt() > r.LongAbove {
		input, output = input*r.LongInput, output*r.LongOutput
	}
	return (input + output) / 1e6
}

// Cautious is what a dollar budget charges for a model of unknown price, so
// that the budget still ends. No agent's default model costs more.
func Cautious() Rate { return anthropic(15, 75, 1.5) }

// Lookup finds a model's price, among the user's first. A provider's prefix and
// a snapshot's date are ignored, but nothing is guessed from a similar name.
func Lookup(model string, overrides map[string]config.Price) (Rate, bool) {
	base := baseName(model)
	for _, name := range []string{model, base} {
		if price, ok := overrides[name]; ok {
			return Rate{Price: price, PricedOn: "config"}, true
		}
	}
	rate := listed(base)
	rate.PricedOn = PriceDate
	return rate, rate.Output > 0
}

func baseName(model string) string {
	model = strings.ToLower(model[strings.LastIndexByte(model, '/')+1:])
	// Bedrock writes eu.anthropic.NAME-v1:0.
	for _, maker := range []string{"anthropic.", "openai."} {
		if _, name, found := strings.Cut(model, maker); found {
			model = strings.TrimSuffix(strings.TrimSuffix(name, ":0"), "-v1")
		}
	}
	for _, layout := range []string{"-20060102", "@20060102", "-2006-01-02"} {
		if cut := len(model) - len(layout); cut > 0 {
			if _, err := time.Parse(layout, model[cut:]); err == nil {
				return model[:cut]
			}
		}
	}
	return model
}

// listed holds the standard rates: no batch discount and no fast-mode premium.
func listed(model string) Rate {
	switch model {
	case "claude-fable-5-2":
		return anthropic(8, 40, 0.20)
	case "claude-fable-5-1":
		return anthropic(10, 50, 0.25)
	case "claude-fable-5":
		return anthropic(10, 50, 1)
	case "claude-opus-5-6", "claude-opus-5-5":
		return anthropic(4, 20, 0.20)
	case "claude-opus-5", "claude-opus-4-8", "claude-opus-4-7", "claude-opus-4-6", "claude-opus-4-5":
		return anthropic(5, 25, 0.50)
	case "claude-opus-4-1", "claude-opus-4":
		return anthropic(15, 75, 1.50)
	case "claude-sonnet-5-5":
		return anthropic(2, 10, 0.10)
	case "claude-sonnet-5":
		return anthropic(2, 10, 0.20)
	case "claude-sonnet-4-6", "claude-sonnet-4-5", "claude-sonnet-4":
		return anthropic(3, 15, 0.30)
	case "claude-haiku-5-5":
		return anthropic(0.10, 0.50, 0.01).long(100_000, 5, 5)
	case "claude-haiku-4-5":
		return anthropic(1, 5, 0.10)

	case "gpt-6.3-astra", "gpt-6.2-astra":
		return flat(8, 40, 0.40, 10).long(272_000, 2, 1.5)
	case "gpt-6-astra":
		return flat(10, 50, 1, 12.50).long(272_000, 2, 1.5)
	case "gpt-6.2-sol", "gpt-6.1-sol":
		return flat(2, 10, 0.10, 2.50).long(272_000, 2, 1.5)
	case "gpt-6.1-terra":
		return flat(1, 5, 0.05, 1.25).long(272_000, 2, 1.5)
	case "gpt-6-luna":
		return flat(0.10, 0.50, 0.01, 0.125).long(272_000, 2, 1.5)
	case "gpt-5.5":
		return flat(5, 30, 0.50, 5).long(272_000, 2, 1.5)
	case "gpt-5.4":
		return flat(2.50, 15, 0.25, 2.50)
	case "gpt-5.4-mini":
		return flat(0.75, 4.50, 0.075, 0.75)
	case "gpt-5.4-nano":
		return flat(0.20, 1.25, 0.02, 0.20)
	case "gpt-5.2":
		return flat(1.75, 14, 0.175, 1.75)
	case "gpt-5":
		return flat(1.25, 10, 0.125, 1.25)
	}
	return Rate{}
}

func flat(input, output, cacheRead, cacheWrite float64) Rate {
	return Rate{Price: config.Price{Input: input, Output: output, CacheRead: cacheRead, CacheWrite: cacheWrite}}
}

func anthropic(input, output, cacheRead float64) Rate {
	rate := flat(input, output, cacheRead, 1.25*input)
	rate.CacheWriteHour = 2 * input
	return rate
}

func (r Rate) long(above int64, input, output float64) Rate {
	r.LongAbove, r.LongInput, r.LongOutput = above, input, output
	return r
}
