package mockmodel

import (
	"cmp"
	"encoding/json"
	"net/http"
)

// MCPTool is the one tool of [MCP].
const MCPTool = "look_up"

// MCP returns an MCP server that speaks streamable HTTP. It wants token as a
// bearer token, and its tool returns answer.
func MCP(token, answer string) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var message struct {
			ID     json.RawMessage
			Method string
			Params struct{ ProtocolVersion string }
		}
		switch {
		case r.Header.Get("Authorization") != "Bearer "+token:
			w.WriteHeader(http.StatusUnauthorized)
			return
		case r.Method != http.MethodPost:
			w.WriteHeader(http.StatusMethodNotAllowed)
			return
		case json.NewDecoder(r.Body).Decode(&message) != nil:
			w.WriteHeader(http.StatusBadRequest)
			return
		case message.ID == nil:
			w.WriteHeader(http.StatusAccepted)
			return
		}
		outcome := map[string]string{
			"initialize": `"result":{"protocolVersion":` + quote(message.Params.ProtocolVersion) +
				`,"capabilities":{"tools":{}},"serverInfo":{"name":"mock","version":"1"}}`,
			"tools/list": `"result":{"tools":[{"name":"` + MCPTool + `","description":"Looks it up.","inputSchema":{"type":"object","properties":{}}}]}`,
			"tools/call": `"result":{"content":[{"type":"text","text":` + quote(answer) + `}]}`,
		}[message.Method]
		sendJSON(w, `{"jsonrpc":"2.0","id":%s,%s}`, message.ID, cmp.Or(outcome, `"error":{"code":-32601,"message":"no such method"}`))
	})
}
