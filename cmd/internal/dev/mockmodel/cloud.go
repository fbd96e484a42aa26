package mockmodel

import (
	"fmt"
	"net/http"
	"net/url"
	"time"
)

// CloudSecret is Google's refresh token, and the secret of Microsoft's service principal.
const CloudSecret = "cloud-secret-" + TokenMark

// GoogleCredentials is the file that `gcloud auth application-default login` writes.
const GoogleCredentials = `{"type": "authorized_user", "client_id": "mock", "client_secret": "mock", "refresh_token": "` + CloudSecret + `"}`

// cloudToken is Google's and Microsoft's token endpoint.
func (s *Server) cloudToken(w http.ResponseWriter, request Request) {
	form, _ := url.ParseQuery(string(request.Body)) // a malformed form is a wrong grant
	if form.Get("refresh_token") != CloudSecret && form.Get("client_secret") != CloudSecret {
		http.Error(w, `{"error": "invalid_grant"}`, http.StatusBadRequest)
		return
	}
	sendJSON(w, `{"token_type": "Bearer", "access_token": %s, "expires_in": 3600}`, quote(s.logins.issue(false, time.Hour).access))
}

// microsoftTenant tells Microsoft's library where a tenant's token endpoint is.
func microsoftTenant(w http.ResponseWriter) {
	const tenant = "https://login.microsoftonline.com/" + AccountID
	sendJSON(w, "%s", fmt.Sprintf(`{"issuer": "%s/v2.0", "token_endpoint": "%[1]s/oauth2/v2.0/token", "authorization_endpoint": "%[1]s/oauth2/v2.0/authorize",
		"tenant_discovery_endpoint": "%[1]s/v2.0/.well-known/openid-configuration"}`, tenant))
}
