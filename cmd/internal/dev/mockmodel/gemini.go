package mockmodel

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
)

const geminiShell = "run_shell_command"

type geminiRequest struct {
	Contents []struct {
		Parts []struct{ FunctionResponse json.RawMessage }
	}
	Tools []struct{ FunctionDeclarations []tool }
}

// wantsCommand reports whether the model has a shell and has not just heard from it.
func (r geminiRequest) wantsCommand() bool {
	for _, content := range r.Contents[max(0, len(r.Contents)-1):] {
		for _, part := range content.Parts {
			if part.FunctionResponse != nil {
				return false
			}
		}
	}
	for _, group := range r.Tools {
		if slices.Contains(group.FunctionDeclarations, tool{geminiShell}) {
			return true
		}
	}
	return false
}

func (s *Server) generateContent(w http.ResponseWriter, request Request) {
	var r geminiRequest
	if err := json.Unmarshal(request.Body, &r); err != nil {
		sendError(w, http.StatusBadRequest, "invalid_request_error", err.Error())
		return
	}
	part := `{"text":` + quote(Reply) + `}`
	if command, _ := s.next(); command != "" && r.wantsCommand() {
		part = `{"functionCall":{"name":"` + geminiShell + `","args":{"command":` + quote(command) + `}}}`
	}
	reply := fmt.Sprintf(`{"candidates":[{"content":{"role":"model","parts":[%s]},"finishReason":"STOP"}],`+
		`"usageMetadata":{"promptTokenCount":%d,"candidatesTokenCount":%d,"totalTokenCount":%d}}`,
		part, InputTokens, OutputTokens, InputTokens+OutputTokens)
	if strings.HasSuffix(request.Path, ":generateContent") {
		sendJSON(w, "%s", reply)
		return
	}
	w.Header().Set("Content-Type", "text/event-stream")
	fmt.Fprintf(w, "data: %s\n\n", reply)
}
