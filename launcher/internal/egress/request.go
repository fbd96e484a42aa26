package egress

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptrace"
	"net/http/httputil"
	"net/url"
	"strings"
)

// rewrite turns the guest's request into the one that goes out.
func (x *exchange) rewrite(pr *httputil.ProxyRequest) {
	in, out, r := pr.In, pr.Out, x.route
	out.URL = &url.URL{
		Scheme: "http", Host: r.String(),
		Path: in.URL.Path, RawPath: keepEscapes(in.URL.RawPath),
		RawQuery: in.URL.RawQuery, ForceQuery: in.URL.ForceQuery,
	}
	if in.TLS != nil {
		out.URL.Scheme = "https"
	}
	switch {
	case r.name == HostLoopback && len(r.apis) > 0:
		// A local model server may answer only to its own name.
		out.Host = target{r.origin, r.port}.String()
	case in.TLS == nil && r.port != 80:
		// A company proxy takes the port from here.
		out.Host = r.String()
	}
	if len(r.apis) > 0 || r.access == readAccess {
		out.Trailer = nil // they would be headers that nothing has checked
	}
	if x.readsReply() {
		narrowEncodings(out.Header)
	}
	if x.body != nil {
		out.ContentLength, out.TransferEncoding = int64(len(x.body)), nil
		out.Header.Del("Expect")
		out.GetBody = func() (io.ReadCloser, error) { return x.watchRequest(bytes.NewReader(x.body)), nil }
		out.Body, _ = out.GetBody() // it cannot fail
		if len(x.body) == 0 {
			out.Body, out.GetBody = nil, nil
		}
	} else if out.Body != nil {
		out.Body = x.watchRequest(out.Body)
	}
}

// keepEscapes escapes the bytes that net/url will not send bare. It would
// otherwise encode the whole path anew, and turn %2f into a slash.
func keepEscapes(rawPath string) string {
	var b strings.Builder
	for i := range len(rawPath) {
		if c := rawPath[i : i+1]; c[0] > '~' || strings.Contains(" \"#<>\\^`{|}", c) {
			b.WriteString(url.PathEscape(c))
		} else {
			b.WriteString(c)
		}
	}
	return b.String()
}

func (x *exchange) watchRequest(body io.Reader) io.ReadCloser {
	packed := x.request.Header.Get("Content-Encoding") != ""
	return io.NopCloser(&watchedReader{source: body, see: func(data []byte) {
		x.count.sent(len(data))
		if x.meter != nil && packed {
			x.meter.PackedRequest(data)
		} else if x.meter != nil {
			x.meter.Request(data)
		}
	}})
}

// A watchedReader shows what it reads to a function. It also remembers the end:
// a transport reads once more after the last byte, by when the server may have
// closed the body, and that error would cut the reply short.
type watchedReader struct {
	source io.Reader
	see    func([]byte)
	atEnd  func() // may be nil
	ended  bool
}

func (r *watchedReader) Read(p []byte) (int, error) {
	if r.ended {
		return 0, io.EOF
	}
	n, err := r.source.Read(p)
	if n > 0 {
		r.see(p[:n])
	}
	if r.ended = err == io.EOF; r.ended && r.atEnd != nil {
		r.atEnd()
	}
	return n, err
}

// whenSent has sent called once the request has a connection to go out on.
func whenSent(req *http.Request, sent func()) *http.Request {
	trace := &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { sent() }}
	return req.WithContext(httptrace.WithClientTrace(req.Context(), trace))
}
