package mockmodel

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"strings"

	"github.com/aws/smithy-go/eventstream"
)

// The AWS keys whose signature the server accepts.
const (
	AWSKeyID   = "ASIAMOCKMOCKMOCKMOCK"
	AWSSecret  = "aws-secret-" + TokenMark
	AWSSession = "aws-session-" + TokenMark
)

var signature = regexp.MustCompile(`^AWS4-HMAC-SHA256 Credential=` + AWSKeyID + `/(\d{8}/([^/]+)/([^/]+)/aws4_request), ?SignedHeaders=([^,]+), ?Signature=(\w+)$`)

// isSigned checks a Signature Version 4 by the specification, and not with the SDK that made it.
func isSigned(r *http.Request, body []byte) bool {
	match := signature.FindStringSubmatch(r.Header.Get("Authorization"))
	if match == nil || r.Header.Get("X-Amz-Security-Token") != AWSSession {
		return false
	}
	scope, region, service, signed, got := match[1], match[2], match[3], match[4], match[5]
	if !strings.Contains(r.Host, "."+region+".") || (service == "bedrock-mantle") != strings.HasPrefix(r.Host, "bedrock-mantle.") {
		return false
	}
	var headers strings.Builder
	for name := range strings.SplitSeq(signed, ";") {
		value := r.Header.Get(name)
		if name == "host" {
			value = r.Host
		}
		headers.WriteString(name + ":" + value + "\n")
	}
	path := strings.NewReplacer("%", "%25", ":", "%3A").Replace(r.URL.EscapedPath())
	canonical := fmt.Sprintf("%s\n%s\n%s\n%s\n%s\n%x", r.Method, path, r.URL.Query().Encode(), &headers, signed, sha256.Sum256(body))
	text := fmt.Sprintf("AWS4-HMAC-SHA256\n%s\n%s\n%x", r.Header.Get("X-Amz-Date"), scope, sha256.Sum256([]byte(canonical)))
	key := []byte("AWS4" + AWSSecret)
	for _, part := range append(strings.Split(scope, "/"), text) {
		mac := hmac.New(sha256.New, key)
		mac.Write([]byte(part))
		key = mac.Sum(nil)
	}
	return got == fmt.Sprintf("%x", key)
}

// sendFrames is sendEvents as Bedrock's InvokeModelWithResponseStream frames them.
func sendFrames(w http.ResponseWriter, events []event) {
	w.Header().Set("Content-Type", "application/vnd.amazon.eventstream")
	for _, e := range events {
		payload, _ := json.Marshal(map[string][]byte{"bytes": []byte(e.data())}) // bytes always marshal
		frame := eventstream.Message{Payload: payload}
		frame.Headers.Set(":message-type", eventstream.StringValue("event"))
		frame.Headers.Set(":event-type", eventstream.StringValue("chunk"))
		frame.Headers.Set(":content-type", eventstream.StringValue("application/json"))
		_ = eventstream.NewEncoder().Encode(w, frame) // the client may have gone
		_ = http.NewResponseController(w).Flush()     // likewise
	}
}

// singleSignOn gives keys that are good only for assuming a role.
func singleSignOn(w http.ResponseWriter, request Request) {
	if request.Header.Get("X-Amz-Sso_bearer_token") != CloudSecret {
		w.WriteHeader(http.StatusUnauthorized)
	}
	sendJSON(w, `{"roleCredentials": {"accessKeyId": "ASIASIGNEDON", "secretAccessKey": "s", "sessionToken": "t", "expiration": 4102444800000}}`)
}

func assumeRole(w http.ResponseWriter, request Request) {
	if !strings.Contains(request.Header.Get("Authorization"), "Credential=ASIASIGNEDON/") {
		w.WriteHeader(http.StatusForbidden)
	}
	fmt.Fprintf(w, `<AssumeRoleResponse><AssumeRoleResult><Credentials><AccessKeyId>%s</AccessKeyId><SecretAccessKey>%s</SecretAccessKey>
		<SessionToken>%s</SessionToken><Expiration>2100-01-01T00:00:00Z</Expiration></Credentials></AssumeRoleResult></AssumeRoleResponse>`,
		AWSKeyID, AWSSecret, AWSSession)
}
