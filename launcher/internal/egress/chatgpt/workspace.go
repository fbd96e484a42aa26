package chatgpt

import (
	"encoding/json"
	"strings"
)

// WorkspaceOrigins returns the backends that a reply to the account check names.
func WorkspaceOrigins(reply []byte) (origins []string) {
	type account struct {
		Origin string `json:"workspace_backend_origin"`
	}
	// The accounts come as a list, or by id.
	var listed struct{ Accounts []account }
	var keyed struct {
		Accounts map[string]struct{ Account account }
	}
	if json.Unmarshal(reply, &listed) != nil && json.Unmarshal(reply, &keyed) == nil {
		for _, entry := range keyed.Accounts {
			listed.Accounts = append(listed.Accounts, entry.Account)
		}
	}
	for _, a := range listed.Accounts {
		if strings.HasPrefix(a.Origin, "https://") {
			origins = append(origins, a.Origin)
		}
	}
	return origins
}
