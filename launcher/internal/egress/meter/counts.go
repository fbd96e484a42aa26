package meter

// Usage is what one model call has used. The counts do not overlap.
type Usage struct {
	Model                                string
	Input, Output, CacheRead, CacheWrite int64
	// CacheWriteHour is the part of CacheWrite that is kept for an hour.
	CacheWriteHour int64
	// Estimated is set if the reply did not say, and so the counts are bromure's own.
	Estimated bool
}

func (u Usage) prompt() int64 { return u.Input + u.CacheRead + u.CacheWrite }

// Total is the number of tokens.
func (u Usage) Total() int64 { return u.prompt() + u.Output }

// counts has the figures of every provider's usage object.
type counts struct {
	input, output int64
	// Anthropic and Bedrock count cached tokens beside the input.
	cacheRead, cacheWrite, cacheWriteHour int64
	// OpenAI and Gemini count them within it.
	readWithin, writtenWithin int64
	// Gemini counts these apart, and prices them as input and output.
	toolPrompt, thoughts int64
}

// field returns the figure at a path in a usage object, or nil.
func (c *counts) field(path []string) *int64 {
	if len(path) == 2 {
		switch path[0] + "." + path[1] {
		case "input_tokens_details.cached_tokens", "prompt_tokens_details.cached_tokens":
			return &c.readWithin
		case "input_tokens_details.cache_write_tokens", "prompt_tokens_details.cache_write_tokens":
			return &c.writtenWithin
		case "cache_creation.ephemeral_1h_input_tokens":
			return &c.cacheWriteHour
		}
	}
	if len(path) != 1 {
		return nil
	}
	switch path[0] {
	case "input_tokens", "prompt_tokens", "promptTokenCount", "inputTokens":
		return &c.input
	case "output_tokens", "completion_tokens", "candidatesTokenCount", "outputTokens":
		return &c.output
	case "cache_read_input_tokens", "cacheReadInputTokens":
		return &c.cacheRead
	case "cache_creation_input_tokens", "cacheWriteInputTokens":
		return &c.cacheWrite
	case "cachedContentTokenCount":
		return &c.readWithin
	case "toolUsePromptTokenCount":
		return &c.toolPrompt
	case "thoughtsTokenCount":
		return &c.thoughts
	}
	return nil
}

// atLeast merges two readings of one call. Streams repeat a figure as it grows,
// and gateways repeat it under several providers' names.
func (c counts) atLeast(other counts) counts {
	return counts{
		input: max(c.input, other.input), output: max(c.output, other.output),
		cacheRead: max(c.cacheRead, other.cacheRead), cacheWrite: max(c.cacheWrite, other.cacheWrite),
		cacheWriteHour: max(c.cacheWriteHour, other.cacheWriteHour),
		readWithin:     max(c.readWithin, other.readWithin), writtenWithin: max(c.writtenWithin, other.writtenWithin),
		toolPrompt: max(c.toolPrompt, other.toolPrompt), thoughts: max(c.thoughts, other.thoughts),
	}
}

func (c counts) usage() Usage {
	u := Usage{
		Input:      max(c.input+c.toolPrompt-c.readWithin-c.writtenWithin, 0),
		Output:     c.output + c.thoughts,
		CacheRead:  max(c.cacheRead, c.readWithin),
		CacheWrite: max(c.cacheWrite, c.writtenWithin),
	}
	u.CacheWriteHour = min(c.cacheWriteHour, u.CacheWrite)
	return u
}

// A document is what matters of one JSON object in a stream.
type document struct {
	kind, model string
	// warmsUp is set in a request that asks for no output.
	warmsUp bool
	// running is set if the counts are those so far, as in each of Gemini's chunks.
	running bool
	counts  counts
	// steps sums the steps of a call, such as a compaction, which its own counts leave out.
	steps counts
}

// read takes a value at the top level, or inside "message" or "response".
func (d *document) read(path []string, value token) {
	if len(path) == 1 && path[0] == "type" {
		d.kind = value.text()
	}
	if len(path) > 1 && (path[0] == "message" || path[0] == "response") {
		path = path[1:]
	}
	switch key, rest := path[0], path[1:]; {
	case len(rest) == 0 && (key == "model" || key == "modelVersion"):
		d.model = value.text()
	case len(rest) == 0 && key == "generate":
		d.warmsUp = string(value) == "false"
	case key == "usage" || key == "usageMetadata":
		d.running = key == "usageMetadata"
		d.readCount(rest, value)
	}
}

func (d *document) readCount(path []string, value token) {
	n, ok := value.count()
	if !ok {
		return
	}
	if field := d.counts.field(path); field != nil {
		*field = max(*field, n)
	} else if len(path) > 2 && path[0] == "iterations" {
		if field := d.steps.field(path[2:]); field != nil {
			*field += n
		}
	}
}
