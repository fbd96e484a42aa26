package provision

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"strings"

	"bromure/detect/agent"
	"bromure/launcher/internal/egress"
)

// chatGPTFile is the part of the host's auth.json that placeholders are modelled on.
type chatGPTFile struct {
	Mode   string `json:"auth_mode"`
	Tokens struct {
		ID        string `json:"id_token"`
		Access    string `json:"access_token"`
		AccountID string `json:"account_id"`
	} `json:"tokens"`
}

// chatGPTClaims are the claims that the agent needs. They identify the account and grant nothing.
type chatGPTClaims struct {
	Email   string `json:"email,omitempty"`
	Expires int64  `json:"exp"`
	Account struct {
		Plan   string `json:"chatgpt_plan_type,omitempty"`
		ID     string `json:"chatgpt_account_id,omitempty"`
		UserID string `json:"chatgpt_user_id,omitempty"`
	} `json:"https://api.openai.com/auth"`
}

func (p *provisioner) useChatGPT(login agent.Login, apis []egress.API, fields agent.Fields) string {
	file := p.hostFile(login.File)
	var saved chatGPTFile
	if !p.readJSON(file, &saved) || saved.Tokens.Access == "" || saved.Mode == "apikey" {
		return ""
	}
	claims := readClaims(saved.Tokens.ID)
	claims.Account.ID = cmp.Or(saved.Tokens.AccountID, claims.Account.ID)
	claims.Expires = 4102444800 // in 2100, so that the guest never sees a need to refresh

	lent := &egress.ChatGPTLogin{
		File:         file,
		TokenURL:     p.Getenv(login.RefreshVariable),
		AccessToken:  claims.token(p.placeholder("chatgpt access")),
		IDToken:      claims.token(p.placeholder("chatgpt id")),
		RefreshToken: p.placeholder("chatgpt refresh"),
	}
	fields["key"] = lent.AccessToken
	fields["id_token"] = lent.IDToken
	fields["refresh_token"] = lent.RefreshToken
	fields["account_id"] = claims.Account.ID
	for _, api := range apis {
		api.ChatGPT = lent
		p.result.Egress.APIs = append(p.result.Egress.APIs, api)
	}
	return fmt.Sprintf("uses the %s from %s (kept on the host)", login.Title, file)
}

// readClaims returns what it can of a JWT's claims. The provider judges the token, not bromure.
func readClaims(token string) (claims chatGPTClaims) {
	if parts := strings.Split(token, "."); len(parts) == 3 {
		payload, _ := base64.RawURLEncoding.DecodeString(strings.TrimRight(parts[1], "=")) // what cannot be decoded has no claims
		_ = json.Unmarshal(payload, &claims)                                               // likewise
	}
	return claims
}

// token returns the claims in the shape of a JWT, with placeholder for a signature.
func (c chatGPTClaims) token(placeholder string) string {
	payload, _ := json.Marshal(c) // strings and numbers always marshal
	encode := base64.RawURLEncoding.EncodeToString
	return encode([]byte(`{"alg":"none","typ":"JWT"}`)) + "." + encode(payload) + "." + placeholder
}
