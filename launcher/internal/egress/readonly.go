package egress

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
)

// maxReadBody bounds the POST that a read may need. A git fetch of 100,000 refs fits.
const maxReadBody = 8 << 20

// write describes how a request is more than a read, or returns "" for a read.
// It may take the body into memory to check it.
func (x *exchange) write() string {
	req := x.request
	for name := range req.Header {
		// Some servers read an underscore in a header's name as a hyphen.
		if name = strings.ReplaceAll(strings.ToLower(name), "_", "-"); name == "x-http-method" || strings.HasSuffix(name, "method-override") {
			return "a method override"
		}
	}
	query := queryNames(req.URL.RawQuery)
	switch {
	case slices.Contains(query, "_method"), slices.Contains(query, "$httpmethod"):
		return "a method override"
	case isWebSocket(req.Header):
		return "a WebSocket"
	case req.URL.Query().Get("service") == "git-receive-pack", strings.HasSuffix(req.URL.Path, "/git-receive-pack"):
		return "a git push"
	case req.Method == http.MethodGet, req.Method == http.MethodHead:
		// HTTP/2 may leave the length open, and then send nothing.
		hasBody := req.ContentLength > 0
		if req.ContentLength < 0 {
			hasBody = !x.holdBody(0)
		}
		if hasBody {
			return "a request with a body"
		}
		return ""
	case req.Method == http.MethodPost:
		plainAddress := req.URL.RawQuery == "" && unambiguous(req.URL.Path) && !strings.Contains(req.URL.Path, ";")
		if plainAddress && x.postReads() {
			return ""
		}
	}
	return "a write or an upload"
}

// postReads knows the POSTs that installs need. The path alone proves little,
// since a server may take any last segment as a file's name, so the body has to
// be what the path says.
func (x *exchange) postReads() bool {
	path, contentType := x.request.URL.Path, x.request.Header.Get("Content-Type")
	var valid func(body []byte) bool
	switch {
	case strings.HasSuffix(path, "/git-upload-pack") && contentType == "application/x-git-upload-pack-request":
		valid = isGitFetch
	case strings.HasSuffix(path, "/objects/batch") && strings.HasPrefix(contentType, "application/vnd.git-lfs+json"):
		valid = x.isLFSDownload
	case x.isNpmAudit(path) && strings.HasPrefix(contentType, "application/json"):
		valid = json.Valid
	default:
		return false
	}
	// Checking takes room for the body both packed and unpacked, and sending
	// only for what is kept.
	const room = 2 * maxReadBody
	if x.request.ContentLength > maxReadBody || x.proxy.heldBytes.Acquire(x.request.Context(), room) != nil {
		return false
	}
	defer func() {
		kept := min(int64(len(x.body)), room)
		x.held += kept
		x.proxy.heldBytes.Release(room - kept)
	}()
	if !x.holdBody(maxReadBody) {
		return false
	}
	// The server must see the type that was checked, and no other.
	x.request.Header.Set("Content-Type", contentType)
	x.request.Header.Del("Connection")
	switch strings.Join(x.request.Header.Values("Content-Encoding"), ",") {
	case "":
		return valid(x.body)
	case "gzip":
		plain, err := gunzip(x.body)
		return err == nil && len(plain) <= maxReadBody && valid(plain)
	}
	return false
}

func gunzip(body []byte) ([]byte, error) {
	r, err := gzip.NewReader(bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	return io.ReadAll(io.LimitReader(r, maxReadBody+1))
}

// isNpmAudit wants the call at the top of a registry. Any JSON passes as an
// audit, and deeper down a code host would take the path for a file to commit.
func (x *exchange) isNpmAudit(path string) bool {
	base, call, _ := strings.Cut(path, "/-/npm/v1/security/")
	registry := base == "" || slices.ContainsFunc(x.route.sources, func(s sourceEndpoint) bool { return s.path == base })
	return registry && (call == "advisories/bulk" || call == "audits" || call == "audits/quick")
}

// isGitFetch accepts packet lines of git's fetch protocols, versions 0 to 2.
func isGitFetch(body []byte) bool {
	keywords := strings.Fields(`command agent object-format session-id server-option promisor-remote
		want want-ref have done shallow deepen deepen-since deepen-not deepen-relative filter
		thin-pack no-progress include-tag ofs-delta sideband-all wait-for-done packfile-uris
		peel symrefs unborn ref-prefix size oid`)
	for len(body) >= 4 {
		length, err := strconv.ParseUint(string(body[:4]), 16, 16)
		if err != nil || int(length) > len(body) {
			return false
		}
		if length <= 4 { // a flush or a delimiter
			body = body[4:]
			continue
		}
		line := body[4:length]
		if end := bytes.IndexAny(line, " =\n"); end >= 0 {
			line = line[:end]
		}
		if !slices.Contains(keywords, string(line)) {
			return false
		}
		body = body[length:]
	}
	return len(body) == 0
}

type lfsBatch struct {
	Operation string   `json:"operation"`
	Transfers []string `json:"transfers,omitempty"`
	Ref       *struct {
		Name string `json:"name"`
	} `json:"ref,omitempty"`
	Objects []struct {
		OID  string `json:"oid"`
		Size int64  `json:"size"`
	} `json:"objects"`
	HashAlgorithm string `json:"hash_algo,omitempty"`
}

// isLFSDownload also writes the body anew, so that a repeated or oddly spelt key
// cannot mean "upload" to the server.
func (x *exchange) isLFSDownload(body []byte) bool {
	var batch lfsBatch
	if json.Unmarshal(body, &batch) != nil || batch.Operation != "download" {
		return false
	}
	clean, err := json.Marshal(batch)
	x.body = clean
	x.request.Header.Del("Content-Encoding")
	return err == nil
}
