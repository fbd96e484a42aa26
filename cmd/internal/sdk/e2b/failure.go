package e2b

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/dustin/go-humanize"

	"bromure/cmd/internal/sdk"
	"bromure/guest/wire"
	"bromure/launcher"
)

// A kind of failure has a code for Connect calls, and a status for all others.
type kind struct {
	code   string
	status int
}

var (
	invalid         = kind{"invalid_argument", http.StatusBadRequest}
	unauthenticated = kind{"unauthenticated", http.StatusUnauthorized}
	forbidden       = kind{"permission_denied", http.StatusForbidden}
	notFound        = kind{"not_found", http.StatusNotFound}
	conflict        = kind{"already_exists", http.StatusConflict}
	tooLarge        = kind{"invalid_argument", http.StatusRequestEntityTooLarge}
	tooMany         = kind{"resource_exhausted", http.StatusTooManyRequests}
	internal        = kind{"internal", http.StatusInternalServerError}
	unimplemented   = kind{"unimplemented", http.StatusNotImplemented}
	notRunning      = kind{"unavailable", http.StatusBadGateway}
	timedOut        = kind{"deadline_exceeded", http.StatusGatewayTimeout}
	diskFull        = kind{"internal", http.StatusInsufficientStorage}
)

type failure struct {
	kind
	message string
}

func (f *failure) Error() string { return f.message }

func failf(k kind, format string, args ...any) error {
	return &failure{k, fmt.Sprintf(format, args...)}
}

func classify(err error) *failure {
	if known, ok := errors.AsType[*failure](err); ok {
		return known
	}
	if excess, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return &failure{tooLarge, "the request's body is larger than " + humanize.IBytes(uint64(excess.Limit))}
	}
	k := internal
	if fault, ok := errors.AsType[*sdk.FileError](err); ok {
		kinds := map[wire.Fault]kind{
			wire.FaultMissing: notFound, wire.FaultExists: conflict, wire.FaultDenied: forbidden, wire.FaultInvalid: invalid, wire.FaultFull: diskFull,
		}
		if known, found := kinds[fault.Fault]; found {
			k = known
		}
	}
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		k = timedOut
	case errors.Is(err, sdk.ErrStopped):
		k = notRunning
	case errors.As(err, new(*launcher.CommandError)):
		k = invalid
	}
	return &failure{k, err.Error()}
}

type connectError struct {
	Code    string `json:"code"`
	Message string `json:"message"`
}

// refuse answers in the form that the request's part of the protocol has for errors.
func refuse(w http.ResponseWriter, r *http.Request, err error) {
	f := classify(err)
	switch {
	case strings.HasPrefix(r.Header.Get("Content-Type"), streamType):
		(&eventStream{w: w}).end(f)
	case strings.HasPrefix(r.URL.Path, processService), strings.HasPrefix(r.URL.Path, filesystemService):
		answer(w, f.status, connectError{f.code, f.message})
	default:
		answer(w, f.status, struct {
			Code    int    `json:"code"`
			Message string `json:"message"`
		}{f.status, f.message})
	}
}

func answer[V any](w http.ResponseWriter, status int, value V) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(value) // the client may have gone
}

// decode takes an empty body for an empty object.
func decode[V any](body []byte) (value V, err error) {
	if len(body) > 0 {
		if err := json.Unmarshal(body, &value); err != nil {
			return value, failf(invalid, "the request's body is not the JSON that was expected: %v", err)
		}
	}
	return value, nil
}
