package egress

import (
	"bufio"
	"cmp"
	"io"
	"net"
	"net/http"
	"strings"

	"bromure/launcher/internal/egress/frames"
)

// readsReply reports whether the reply's body is masked or metered.
func (x *exchange) readsReply() bool { return x.meter != nil || !x.secrets.Empty() }

func refuseUnreadable() *refusal {
	return failure("its reply is encoded in a way that cannot be checked for secrets", "")
}

// filterReply wraps the body so that it is counted, metered and masked as it streams.
func (x *exchange) filterReply(res *http.Response) error {
	x.count.received(headerSize(res.Header))
	if x.guardsAPI() {
		dropSessionCookies(res.Header)
	} else if x.route.access == readAccess {
		res.Header.Del("Set-Cookie")
	}
	if x.meter != nil && res.StatusCode >= http.StatusMultipleChoices {
		x.meter.Rejected()
	}
	if res.StatusCode == http.StatusSwitchingProtocols {
		return x.filterWebSocket(res)
	}
	wire := res.Body
	var body io.Reader = &watchedReader{source: wire, see: func(data []byte) { x.count.received(len(data)) }}
	hasBody := x.request.Method != http.MethodHead && res.ContentLength != 0 && res.StatusCode != http.StatusNotModified
	if x.readsReply() && hasBody {
		encoding := contentEncoding(res.Header)
		var ok bool
		if body, ok = decode(body, encoding); !ok {
			return refuseUnreadable()
		}
		if x.meter != nil {
			body = x.metered(res, body)
		}
		body = x.followWorkspace(res, body)
		body = x.secrets.Reader(body)
		if encoding != "" {
			res.ContentLength = -1
			res.Header.Del("Content-Length")
			// A client that did not ask for gzip is fetching a file that is stored so.
			if encoding == "gzip" && !acceptsGzip(x.request.Header) {
				body = newGzipReader(body)
			} else {
				res.Header.Del("Content-Encoding")
			}
		}
	}
	res.Body = struct {
		io.Reader
		io.Closer
	}{body, wire}
	return nil
}

// filterWebSocket puts a relay between the guest and an upgraded connection.
func (x *exchange) filterWebSocket(res *http.Response) error {
	server, ok := res.Body.(io.ReadWriteCloser)
	if !ok || !isWebSocket(x.request.Header) || !isWebSocket(res.Header) {
		return failure("it switched protocols unasked", "")
	}
	x.maskHeader(res.Header)
	server = countedStream{server, x.count}
	res.Body = server
	if !x.readsReply() {
		return nil
	}
	if res.Header.Get("Sec-WebSocket-Extensions") != "" {
		return refuseUnreadable()
	}
	relay := frames.Relay{Secrets: x.secrets, Sent: func([]byte) {}, Received: func([]byte) {}, Refuse: func() []byte { return nil }}
	if x.meter != nil {
		relay.Sent, relay.Received, relay.Refuse = x.meter.Request, x.meter.Reply, x.refuseMessage
	}
	near, far := net.Pipe()
	res.Body = relayEnd{near}
	x.proxy.active.Go(func() {
		defer x.endMeter()
		relay.Run(far, server)
	})
	return nil
}

// A relayEnd discards what the guest sends after the relay has ended. A failed
// write would close the guest's connection before the last frames reach it.
type relayEnd struct{ net.Conn }

func (e relayEnd) Write(p []byte) (int, error) {
	_, _ = e.Conn.Write(p)
	return len(p), nil
}

// refuseMessage applies the budget to a WebSocket, where each message is a model call.
func (x *exchange) refuseMessage() []byte {
	refused := x.proxy.budget.check()
	if refused == nil {
		if x.billed {
			x.meter.Begin()
		}
		return nil
	}
	x.proxy.log.Add(refused.entry(x.route.target))
	return errorJSON(cmp.Or(refused.status, http.StatusForbidden), x.proxy.explain(x.route.target, refused))
}

type countedStream struct {
	io.ReadWriteCloser
	count tally
}

func (s countedStream) Read(p []byte) (int, error) {
	n, err := s.ReadWriteCloser.Read(p)
	s.count.received(n)
	return n, err
}

func (s countedStream) Write(p []byte) (int, error) {
	s.count.sent(len(p))
	return s.ReadWriteCloser.Write(p)
}

func (x *exchange) maskHeader(h http.Header) {
	for name, values := range h {
		if x.secrets.InName(name) {
			delete(h, name)
		}
		for i, value := range values {
			values[i] = x.secrets.String(value)
		}
	}
}

// A replyWriter masks headers as they go out, those of interim replies too.
type replyWriter struct {
	http.ResponseWriter
	exchange *exchange
}

func (w *replyWriter) WriteHeader(status int) {
	w.exchange.maskHeader(w.Header())
	if _, typed := w.Header()["Content-Type"]; !typed && status >= http.StatusOK {
		w.Header()["Content-Type"] = nil // or net/http would guess one
	}
	w.ResponseWriter.WriteHeader(status)
}

// Hijack keeps what the client sent hard on the heels of its upgrade request.
func (w *replyWriter) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	conn, buffered, err := http.NewResponseController(w.ResponseWriter).Hijack()
	if err != nil {
		return nil, nil, err
	}
	early, _ := buffered.Peek(buffered.Reader.Buffered()) // what is buffered can always be read
	return &replayConn{Conn: conn, early: early}, buffered, nil
}

// FlushError leaves the headers of a gRPC reply that has no body unsent, so that
// they end the stream: a client takes them for an error's status only then.
func (w *replyWriter) FlushError() error {
	if w.Header().Get("Grpc-Status") != "" && strings.HasPrefix(w.Header().Get("Content-Type"), "application/grpc") {
		return nil
	}
	return http.NewResponseController(w.ResponseWriter).Flush()
}
