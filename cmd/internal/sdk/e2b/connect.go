package e2b

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"
)

// Clients use only two corners of the Connect protocol: unary and
// server-streaming calls, in JSON. The library for it would add protobuf's
// start-up work to every run of bromure.
const (
	unaryType  = "application/json"
	streamType = "application/connect+json"

	envelopeHeader = 5
	lastEnvelope   = 2
)

type empty struct{}

func readCall(w http.ResponseWriter, r *http.Request, contentType string) ([]byte, error) {
	if !strings.HasPrefix(r.Header.Get("Content-Type"), contentType) {
		return nil, failf(kind{"unimplemented", http.StatusUnsupportedMediaType}, "this call takes %s", contentType)
	}
	if err := limitBody(w, r, maxCallBody); err != nil {
		return nil, err
	}
	return io.ReadAll(r.Body)
}

func unary[In, Out any](handle func(*call, In) (Out, error)) envdHandler {
	return func(w http.ResponseWriter, r *http.Request, c *call) error {
		body, err := readCall(w, r, unaryType)
		if err != nil {
			return err
		}
		in, err := decode[In](body)
		if err != nil {
			return err
		}
		out, err := handle(c, in)
		if err == nil {
			answer(w, http.StatusOK, out)
		}
		return err
	}
}

func streaming[In any](handle func(*call, In, *eventStream) error) envdHandler {
	return func(w http.ResponseWriter, r *http.Request, c *call) error {
		body, err := readCall(w, r, streamType)
		if err != nil {
			return err
		}
		if len(body) < envelopeHeader || body[0] != 0 || int(binary.BigEndian.Uint32(body[1:])) != len(body)-envelopeHeader {
			return failf(invalid, "the request must be one uncompressed message")
		}
		in, err := decode[In](body[envelopeHeader:])
		if err != nil {
			return err
		}
		interval := 50
		if asked, err := strconv.Atoi(r.Header.Get("Keepalive-Ping-Interval")); err == nil && asked > 0 {
			interval = min(asked, interval)
		}
		quiet := time.NewTicker(time.Duration(interval) * time.Second)
		defer quiet.Stop()
		// A client that has stopped reading must not hold a write up for good.
		defer context.AfterFunc(c.ctx, func() { _ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(5 * time.Second)) })()
		stream := &eventStream{w: w, keepAlive: quiet.C}
		stream.end(handle(c, in, stream))
		return nil
	}
}

// An eventStream is the reply to a streaming call.
type eventStream struct {
	w         http.ResponseWriter
	keepAlive <-chan time.Time
}

func send[V any](s *eventStream, flags byte, message V) error {
	text, err := json.Marshal(message)
	if err != nil {
		return err
	}
	s.w.Header().Set("Content-Type", streamType)
	if _, err := s.w.Write(append(binary.BigEndian.AppendUint32([]byte{flags}, uint32(len(text))), text...)); err != nil {
		return err
	}
	return http.NewResponseController(s.w).Flush()
}

func (s *eventStream) end(err error) {
	var last struct {
		Error *connectError `json:"error,omitempty"`
	}
	if err != nil {
		f := classify(err)
		last.Error = &connectError{f.code, f.message}
	}
	_ = send(s, lastEnvelope, last) // the client may have gone
}
