package egress

import (
	"cmp"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"maps"
	"net"
	"net/http"
	"strconv"
	"strings"
	"time"

	"bromure/detect/config"
	"bromure/launcher/netlog"
)

// A refusal is why traffic went no further, in words for the agent and the log.
type refusal struct {
	reason string // holds nothing that varies between requests to one target
	rule   string // what "bromure allow" would need, if it can help
	advice string // the next step otherwise
	status int    // 403 if zero
	failed bool   // the policy had no objection
}

func (r *refusal) Error() string { return r.reason }

func refuseUnlisted(t target, preset config.Preset) *refusal {
	if t.name == HostLoopback {
		return &refusal{reason: "this port of the host's loopback is not allowed", rule: t.rule()}
	}
	return &refusal{reason: fmt.Sprintf("not allowed by the %s network preset or any rule", preset), rule: t.rule()}
}

func refuseByRule(rule config.Rule) *refusal {
	return &refusal{reason: fmt.Sprintf("covered by the deny rule %v", rule), advice: "only removing that rule from the user's config would allow it"}
}

func refuseNarrowed() *refusal {
	return &refusal{reason: "outside the network that the client asked for", advice: "only a sandbox created with other network options could reach it"}
}

func refuseLoopback(t target) *refusal {
	return &refusal{reason: "a loopback address", advice: "the host's loopback is at " + target{HostLoopback, t.port}.String()}
}

func refuseWrite(t target, what string) *refusal {
	return &refusal{reason: "the host is read-only, and this is " + what, rule: t.rule()}
}

func (r *refusal) verdict() netlog.Verdict {
	if r.failed {
		return netlog.Failed
	}
	return netlog.Denied
}

func (r *refusal) entry(t target) netlog.Host {
	return netlog.Host{Name: t.name, Port: t.port, Verdict: r.verdict(), Reason: r.reason, Rule: r.rule, Count: 1}
}

// explain is the one line that the guest is told.
func (p *Proxy) explain(t target, r *refusal) string {
	verb := "denied"
	if r.failed {
		verb = "could not reach"
	}
	where := "this address"
	if _, valid := parseTarget(t.name, t.port); valid {
		where = t.rule()
	}
	// A file's name in the reason must not break the status line.
	text := fmt.Sprintf("bromure %s %s: %s", verb, where, strings.Join(strings.Fields(r.reason), " "))
	switch {
	case r.rule != "" && p.sandbox != "":
		return fmt.Sprintf("%s; to allow it for sandbox %s, the user can run on the host: bromure allow %s", text, p.sandbox, r.rule)
	case r.rule != "":
		return text + "; to allow it, the user can run on the host: bromure allow " + r.rule
	case r.advice != "":
		return text + "; " + r.advice
	}
	return text
}

type apiError struct {
	Type    string `json:"type"`
	Message string `json:"message"`
}

// errorJSON is an error in a form that the clients of all three model APIs
// show, over HTTP or a WebSocket.
func errorJSON(status int, text string) []byte {
	body, _ := json.Marshal(struct { // strings and numbers always marshal
		Type   string   `json:"type"`
		Status int      `json:"status"`
		Error  apiError `json:"error"`
	}{"error", status, apiError{"sandbox_error", text}})
	return body
}

// refusalBody puts the text where the client will show it.
func refusalBody(req *http.Request, isAPI bool, status int, text string) (contentType string, body []byte) {
	switch {
	case isAPI:
		return "application/json", errorJSON(status, text)
	case strings.HasPrefix(req.UserAgent(), "npm/") || strings.Contains(req.Header.Get("Accept"), "json"):
		// npm shows the first field, and git-lfs the second.
		body, _ = json.Marshal(map[string]string{"error": text, "message": text}) // strings always marshal
		return "application/json", body
	}
	return "text/plain; charset=utf-8", []byte(text + "\n")
}

// writeRefusal answers a request and ends its connection, so that the client's
// next try meets the policy as it is by then.
// Its writes fail only if the client has gone.
func writeRefusal(w http.ResponseWriter, req *http.Request, isAPI bool, r *refusal, text string) {
	status := cmp.Or(r.status, http.StatusForbidden)
	contentType, body := refusalBody(req, isAPI, status, text)
	header := http.Header{
		"Content-Type":   {contentType},
		"Content-Length": {strconv.Itoa(len(body))},
		"Connection":     {"close"},
	}
	if strings.HasPrefix(req.Header.Get("Content-Type"), "application/grpc") {
		header.Set("Grpc-Status", "7") // permission denied
		header.Set("Grpc-Message", text)
	}
	if req.Method == http.MethodHead {
		body = nil
	}
	conn, out, err := http.NewResponseController(w).Hijack()
	if err != nil {
		maps.Copy(w.Header(), header)
		w.WriteHeader(status)
		_, _ = w.Write(body) // the client may have gone
		return
	}
	// apt, pip and Java show the status line alone, which net/http would word itself.
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(lingerTime))
	fmt.Fprintf(out, "HTTP/1.1 %d %s\r\n", status, text)
	_ = header.Write(out)
	fmt.Fprintf(out, "\r\n%s", body)
	_ = out.Flush()
}

// writeRawRefusal answers a client that speaks neither HTTP nor TLS.
func writeRawRefusal(conn net.Conn, opening []byte, text string) {
	reply := []byte(text + "\r\n")
	if strings.HasPrefix(string(opening), "SSH-") {
		reply = sshDisconnect(text)
	}
	_ = conn.SetDeadline(time.Now().Add(lingerTime)) // the client may have gone
	_, _ = conn.Write(reply)                         // the client may have gone
}

// sshDisconnect is a banner and a disconnect packet (RFC 4253), whose text ssh prints.
func sshDisconnect(text string) []byte {
	const messageDisconnect, hostNotAllowed = 1, 1
	payload := binary.BigEndian.AppendUint32([]byte{messageDisconnect}, hostNotAllowed)
	payload = append(binary.BigEndian.AppendUint32(payload, uint32(len(text))), text...)
	payload = binary.BigEndian.AppendUint32(payload, 0) // no language tag
	padding := 16 - (5+len(payload))%8
	packet := binary.BigEndian.AppendUint32([]byte("SSH-2.0-bromure\r\n"), uint32(1+len(payload)+padding))
	packet = append(append(packet, byte(padding)), payload...)
	return append(packet, make([]byte, padding)...)
}
