package mockmodel

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/coder/websocket"
)

type responsesRequest struct {
	Model    string
	Generate *bool // false in the request that warms a WebSocket up
	Tools    []tool
	Text     struct{ Format json.RawMessage } // set when a title is wanted
	Input    []struct{ Type, Role string }
}

// wantsCommand reports whether the user has spoken since the last tool result.
func (r responsesRequest) wantsCommand() bool {
	for _, item := range slices.Backward(r.Input) {
		if strings.HasSuffix(item.Type, "_call_output") {
			return false
		}
		if item.Role == "user" {
			break
		}
	}
	return len(r.Text.Format) == 0 || string(r.Text.Format) == "null"
}

func (s *Server) responses(w http.ResponseWriter, r *http.Request, request Request) {
	if r.Header.Get("Upgrade") == "" {
		events, err := s.respond(request.Body)
		if err != nil {
			sendError(w, http.StatusBadRequest, "invalid_request_error", err.Error())
			return
		}
		sendEvents(w, events)
		return
	}
	if s.options.RefuseWebSocket {
		w.WriteHeader(http.StatusUpgradeRequired)
		return
	}
	conn, err := websocket.Accept(w, r, nil)
	if err != nil {
		return
	}
	defer func() { _ = conn.CloseNow() }() // the client may have closed it
	conn.SetReadLimit(-1)
	request.WebSocket = true
	for {
		if _, request.Body, err = conn.Read(r.Context()); err != nil {
			return
		}
		s.record(request)
		events, err := s.respond(request.Body)
		if err != nil {
			return
		}
		for _, e := range events {
			if conn.Write(r.Context(), websocket.MessageText, []byte(e.data())) != nil {
				return
			}
		}
	}
}

func (s *Server) respond(body []byte) ([]event, error) {
	var r responsesRequest
	if err := json.Unmarshal(body, &r); err != nil {
		return nil, err
	}
	command, id := s.next()
	response := fmt.Sprintf(`,"response":{"id":"resp_%s","model":%s`, id, quote(r.Model))
	if r.Generate != nil && !*r.Generate {
		return []event{{"response.completed", response + `}`}}, nil
	}

	arguments := `{"cmd":` + quote(command) + `,"yield_time_ms":30000}`
	var item string
	switch {
	case command == "" || !r.wantsCommand():
		item = `{"type":"message","role":"assistant","id":"msg_` + id + `","content":[{"type":"output_text","text":` + quote(Reply) + `}]}`
	case slices.Contains(r.Tools, tool{"exec_command"}):
		item = `{"type":"function_call","name":"exec_command","call_id":"call_` + id + `","arguments":` + quote(arguments) + `}`
	default: // the newer models call their tools from JavaScript
		script := "// @exec: {\"yield_time_ms\": 60000}\ntext((await tools.exec_command(" + arguments + ")).output)"
		for _, call := range s.scriptedCalls() {
			script += "\ntext(JSON.stringify(await tools." + call.name() + "(" + call.Arguments + ")))"
		}
		item = `{"type":"custom_tool_call","name":"exec","call_id":"call_` + id + `","input":` + quote(script) + `}`
	}
	usage := fmt.Sprintf(`,"usage":{"input_tokens":%d,"input_tokens_details":{"cached_tokens":0},`+
		`"output_tokens":%d,"output_tokens_details":{"reasoning_tokens":0},"total_tokens":%d}`,
		InputTokens, OutputTokens, InputTokens+OutputTokens)
	return []event{
		{"response.created", response + `}`},
		{"response.output_item.done", `,"item":` + item},
		{"response.completed", response + usage + `}`},
	}, nil
}
