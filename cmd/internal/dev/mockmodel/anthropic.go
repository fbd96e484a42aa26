package mockmodel

import (
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
)

var modelInPath = regexp.MustCompile(`claude(-[a-z]+|-\d+)+`)

type tool struct{ Name string }

type messagesRequest struct {
	Model    string
	Stream   bool
	Tools    []tool
	Messages []struct {
		Role    string
		Content json.RawMessage // a string, or blocks
	}
}

// wantsCommand reports whether the model has a shell and has not just heard from it.
func (m messagesRequest) wantsCommand() bool {
	for _, message := range slices.Backward(m.Messages) {
		if message.Role == "assistant" {
			var blocks []struct{ Type string }
			_ = json.Unmarshal(message.Content, &blocks) // a string has no blocks
			if slices.Contains(blocks, struct{ Type string }{"tool_use"}) {
				return false
			}
			break
		}
	}
	return m.shell() != ""
}

func (m messagesRequest) shell() string {
	for _, name := range []string{"Bash", "bash"} {
		if slices.Contains(m.Tools, tool{name}) {
			return name
		}
	}
	return ""
}

// A block is one part of a reply: whole, and as a stream sends it.
type block struct{ whole, start, delta string }

func toolUse(id, name, input string) block {
	call := `{"type":"tool_use","id":"toolu_` + id + `","name":` + quote(name) + `,"input":`
	return block{call + input + `}`, call + `{}}`, `{"type":"input_json_delta","partial_json":` + quote(input) + `}`}
}

func (s *Server) messages(w http.ResponseWriter, request Request) {
	var m messagesRequest
	if err := json.Unmarshal(request.Body, &m); err != nil {
		sendError(w, http.StatusBadRequest, "invalid_request_error", err.Error())
		return
	}
	send := sendEvents
	if strings.HasSuffix(request.Path, "/invoke-with-response-stream") {
		send, m.Stream = sendFrames, true
	}
	if m.Model == "" { // the clouds have it in the path
		m.Model = modelInPath.FindString(request.Path)
	}
	command, id := s.next()
	message := func(content, stop string, output int) string {
		return fmt.Sprintf(`{"id":"msg_%s","type":"message","role":"assistant","model":%s,"content":[%s],"stop_reason":%s,`+
			`"usage":{"input_tokens":%d,"output_tokens":%d}}`, id, quote(m.Model), content, stop, InputTokens, output)
	}

	var blocks []block
	if m.wantsCommand() {
		if command != "" {
			blocks = append(blocks, toolUse(id, m.shell(), `{"command":`+quote(command)+`}`))
		}
		for i, call := range s.scriptedCalls() {
			blocks = append(blocks, toolUse(fmt.Sprint(id, i), call.name(), call.Arguments))
		}
	}
	stop := `"tool_use"`
	if len(blocks) == 0 {
		stop = `"end_turn"`
		blocks = []block{{`{"type":"text","text":` + quote(Reply) + `}`, `{"type":"text","text":""}`, `{"type":"text_delta","text":` + quote(Reply) + `}`}}
	}
	var whole []string
	events := []event{{"message_start", `,"message":` + message("", "null", 1)}}
	for i, b := range blocks {
		index := fmt.Sprintf(`,"index":%d`, i)
		whole = append(whole, b.whole)
		events = append(events,
			event{"content_block_start", index + `,"content_block":` + b.start},
			event{"content_block_delta", index + `,"delta":` + b.delta},
			event{"content_block_stop", index})
	}
	if !m.Stream {
		sendJSON(w, "%s", message(strings.Join(whole, ","), stop, OutputTokens))
		return
	}
	send(w, append(events,
		event{"message_delta", fmt.Sprintf(`,"delta":{"stop_reason":%s},"usage":{"output_tokens":%d}`, stop, OutputTokens)},
		event{"message_stop", ""}))
}
