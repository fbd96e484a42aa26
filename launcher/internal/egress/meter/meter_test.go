package meter

import (
	"math"
	"slices"
	"strings"
	"testing"

	"bromure/detect/config"
)

const anthropicStream = `event: message_start
data: {"type":"message_start","message":{"model":"claude","content":[],"usage":{"input_tokens":10,"cache_creation_input_tokens":30,"cache_read_input_tokens":20,"cache_creation":{"ephemeral_1h_input_tokens":5},"output_tokens":1}}}

event: content_block_start
data: {"type":"content_block_start","content_block":{"type":"tool_use","input":{"usage":{"input_tokens":999},"model":"fake"}}}

event: content_block_delta
data: {"type":"content_block_delta","delta":{"text":"}\"usage\":{\"output_tokens\":999}\\"}}

event: message_delta
data: {"type":"message_delta","delta":{"stop_reason":"end_turn"},"usage":{"input_tokens":null,"output_tokens":40}}

`

func TestUsageOfEachProvider(t *testing.T) {
	completed := `{"type":"response.completed","response":{"output":[{"type":"message","usage":{"input_tokens":999}}],"model":"gpt",` +
		`"usage":{"input_tokens":30,"input_tokens_details":{"cached_tokens":20},"output_tokens":40,"output_tokens_details":{"reasoning_tokens":7}}}}`
	gpt := Usage{Model: "gpt", Input: 10, CacheRead: 20, Output: 40}
	gemini := `{"usageMetadata":{"promptTokenCount":30,"cachedContentTokenCount":20,"candidatesTokenCount":33,"thoughtsTokenCount":7}}`
	for name, c := range map[string]struct {
		reply string
		want  []Usage
	}{
		"Anthropic events":    {anthropicStream, []Usage{{Model: "claude", Input: 10, Output: 40, CacheRead: 20, CacheWrite: 30, CacheWriteHour: 5}}},
		"Anthropic JSON":      {"{\n \"usage\" : {\"input_tokens\": 1,\n\"output_tokens\": 2},\n \"model\" : \"claude\"\n}", []Usage{{Model: "claude", Input: 1, Output: 2}}},
		"Responses events":    {`data: {"type":"response.created","response":{"usage":null}}` + "\n\ndata: " + completed + "\n\n", []Usage{gpt}},
		"Responses WebSocket": {`{"type":"response.completed","response":{"usage":{"input_tokens":0}}}` + completed + completed, []Usage{gpt, gpt}},
		"Chat Completions":    {`data: {"model":"gpt","usage":{"prompt_tokens":30,"completion_tokens":40,"prompt_tokens_details":{"cached_tokens":20}}}` + "\n\ndata: [DONE]\n\n", []Usage{gpt}},
		"Gemini array":        {`[{"modelVersion":"gemini","usageMetadata":{"promptTokenCount":30}},` + gemini + `]`, []Usage{{Model: "gemini", Input: 10, CacheRead: 20, Output: 40}}},
		"Gemini nested":       {`data: {"response":` + gemini + `}`, []Usage{{Model: "asked", Input: 10, CacheRead: 20, Output: 40}}},
		"after a huge value":  {`{"image":"` + strings.Repeat("A", 100_000) + `","usage":{"output_tokens":2}}`, []Usage{{Model: "asked", Output: 2}}},
		"after a broken line": {": {\"oops\n\n" + completed, []Usage{gpt}},
		"absurd numbers":      {`{"usage":{"input_tokens":-5,"output_tokens":9223372036854775807,"prompt_tokens":"x"}}`, []Usage{{Model: "asked", Output: 1 << 32}}},
		"a huge usage": {
			`{"usage":{"attribution":{"items":[` + strings.Repeat(`{"input_tokens":7},`, 5000) + `{}]},"input_tokens":1,"output_tokens":2}}`,
			[]Usage{{Model: "asked", Input: 1, Output: 2}},
		},
		"a compaction": {
			`{"usage":{"input_tokens":1,"output_tokens":2,"iterations":[{"input_tokens":900,"output_tokens":30},{"input_tokens":1,"output_tokens":2}]}}`,
			[]Usage{{Model: "asked", Input: 901, Output: 32}},
		},
		"an error": {`{"type":"error","error":{"message":"no"}} <html>}}</html>`, nil},
	} {
		for _, pieceSize := range []int{1, 7, len(c.reply)} {
			var got []Usage
			m := New("from the path", func(before, after Usage) {
				if before == (Usage{}) {
					got = append(got, after)
				} else {
					got[len(got)-1] = after
				}
			})
			m.Request([]byte(`{"messages":[{"model":"fake"}],"model":"asked"}`))
			for piece := range slices.Chunk([]byte(c.reply), pieceSize) {
				m.Reply(piece)
			}
			if !slices.Equal(got, c.want) {
				t.Errorf("%s in pieces of %d: got %+v, want %+v", name, pieceSize, got, c.want)
			}
		}
	}
}

func TestScannerHoldsLittle(t *testing.T) {
	m := New("", func(_, _ Usage) {})
	m.Reply([]byte(`{"usage":{"x":"` + strings.Repeat("A", 1<<20)))
	if held := cap(m.reply.token); held > 2*maxToken {
		t.Errorf("holds %d bytes", held)
	}
}

func TestModelInPath(t *testing.T) {
	const path = "/v1beta/models/gemini-2.5-pro:streamGenerateContent"
	if got := ModelInPath(path); got != "gemini-2.5-pro" || !IsModelPath(path) {
		t.Errorf("got %q", got)
	}
}

func TestPrices(t *testing.T) {
	overrides := map[string]config.Price{"gpt-5": {Input: 1, Output: 1, CacheRead: 1, CacheWrite: 1}, "free": {}}
	small := Usage{Input: 1000, Output: 2000, CacheRead: 3000, CacheWrite: 4000, CacheWriteHour: 1000}
	for _, c := range []struct {
		model string
		usage Usage
		want  float64
	}{
		{"claude-sonnet-4-5", small, 0.003 + 0.030 + 0.0009 + 0.01125 + 0.006},
		{"anthropic/Claude-Sonnet-4-5-20250929", Usage{Output: 1e6}, 15},
		{"eu.anthropic.claude-sonnet-4-5-20250929-v1:0", Usage{Output: 1e6}, 15},
		{"gpt-6.2-sol", Usage{Input: 272_000, Output: 100_000}, 0.544 + 1},
		{"gpt-6.2-sol", Usage{Input: 300_000, Output: 100_000}, 1.2 + 1.5},
		{"gpt-5-2025-08-07", small, 0.01},
		{"free", small, 0},
	} {
		if rate, ok := Lookup(c.model, overrides); !ok || math.Abs(rate.Cost(c.usage)-c.want) > 1e-9 {
			t.Errorf("%s: got %v, want %v", c.model, rate.Cost(c.usage), c.want)
		}
	}
	for _, model := range []string{"", "claude-opus-4-99", "gpt-5-pro-max", "claude-opus-4-5-fast"} {
		if rate, ok := Lookup(model, overrides); ok {
			t.Errorf("%q has the price %+v", model, rate)
		}
	}
}
