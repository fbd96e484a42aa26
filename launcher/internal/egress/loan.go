package egress

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"net/http"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"

	"bromure/detect/agent"
	"bromure/launcher/internal/egress/issuer"
)

const (
	// A request up to this size is kept, to be sent again with a renewed credential.
	maxReplayedBody = 2 << 20
	// A signature covers the whole body. Bedrock takes 25 MB.
	maxSignedBody = 32 << 20
)

// A loan is a credential that expires, as one request has it.
type loan struct {
	// sign, unless nil, finishes the request as it is about to go out.
	sign func(*http.Request) error
	// renew puts a newer credential in place of one that was rejected.
	renew func(*http.Request) error
}

func (x *exchange) borrow(l loan) {
	x.loans = append(x.loans, l)
	size := x.request.ContentLength
	replayable := x.body == nil && size > 0 && size <= maxReplayedBody
	if !replayable {
		return
	}
	if x.proxy.heldBytes.TryAcquire(size) {
		x.held += size
		x.holdBody(size)
	}
}

// borrowIssued puts an issuer's credential in the request.
func (x *exchange) borrowIssued(s swap) *refusal {
	// Not the request's context: a sign-in that is dropped halfway helps no later request.
	ctx, cache := x.proxy.stopping, x.proxy.issued[s.Placeholder]
	explain := func(err error) error { return fmt.Errorf("the host could not renew its %s: %w", s.Name, err) }
	credential, err := cache.Current(ctx)
	if err != nil {
		return refuseLogin(explain(err))
	}
	authorize := func(req *http.Request) {
		x.maskIssued(s.Secret, credential)
		s = s.withIssued(req.Header, credential)
	}
	authorize(x.request)
	lent := loan{renew: func(req *http.Request) error {
		if credential, err = cache.Renewed(ctx); err != nil {
			return explain(err)
		}
		authorize(req)
		return nil
	}}
	if s.Issuer.Kind == agent.AWS {
		if refused := x.holdSignedBody(); refused != nil {
			return refused
		}
		lent.sign = func(req *http.Request) error { return signForAWS(req, x.body, s.api, credential) }
	}
	x.borrow(lent)
	return nil
}

// withIssued puts a credential in place of the placeholder, and returns the swap that would replace it in turn.
func (s swap) withIssued(header http.Header, credential issuer.Credential) swap {
	if s.Issuer.Kind == agent.Helper || s.Issuer.Kind == agent.Headers {
		s.Value = cmp.Or(credential.Value(s.Header), s.Placeholder)
		s.apply(header)
		s.Placeholder = s.Value
		return s
	}
	// A cloud takes its own header, wherever the agent put the placeholder.
	for name, values := range header {
		if s.in(http.Header{name: values}) || strings.HasPrefix(name, "X-Amz-") {
			delete(header, name)
		}
	}
	if credential.Token != "" {
		header.Set("Authorization", "Bearer "+credential.Token)
	}
	for name, value := range credential.Headers {
		header.Set(name, value)
	}
	return s
}

func (x *exchange) maskIssued(s Secret, credential issuer.Credential) {
	for _, value := range []string{credential.Value(s.Header), credential.AccessKeyID, credential.SecretAccessKey, credential.SessionToken} {
		if len(value) >= minMaskedAPIKey {
			x.secrets.Add(s.Name, value)
		}
	}
}

func (x *exchange) holdSignedBody() *refusal {
	size := x.request.ContentLength
	if size < 0 {
		size = maxSignedBody
	}
	if size <= maxSignedBody && x.proxy.heldBytes.Acquire(x.request.Context(), size) == nil {
		x.held += size
		if x.body != nil || x.holdBody(size) {
			return nil
		}
	}
	return &refusal{reason: fmt.Sprintf("a request to be signed can hold %d MiB at most", maxSignedBody>>20), status: http.StatusRequestEntityTooLarge}
}

// signForAWS signs only the headers that no proxy on the way will change.
func signForAWS(req *http.Request, body []byte, api *apiEndpoint, credential issuer.Credential) error {
	signed := &http.Request{Method: req.Method, URL: req.URL, Host: cmp.Or(req.Host, req.URL.Host), Header: http.Header{}}
	keys := aws.Credentials{AccessKeyID: credential.AccessKeyID, SecretAccessKey: credential.SecretAccessKey, SessionToken: credential.SessionToken}
	sum := sha256.Sum256(body)
	err := v4.NewSigner().SignHTTP(req.Context(), keys, signed, hex.EncodeToString(sum[:]), api.Service, api.Region, time.Now())
	req.Host = signed.Host
	maps.Copy(req.Header, signed.Header)
	return err
}

// send makes the request. If a credential is rejected it gets a newer one, and
// tries again where the body allows. Otherwise the guest's own retry has it.
func (x *exchange) send(req *http.Request) (*http.Response, error) {
	res, err := x.sendSigned(req)
	if err != nil || len(x.loans) == 0 || !rejectsCredential(res) {
		return res, err
	}
	again := req.Clone(req.Context())
	for _, l := range x.loans {
		if err := l.renew(again); err != nil {
			res.Body.Close()
			return nil, refuseLogin(err)
		}
	}
	if req.Body != nil && req.GetBody == nil {
		return res, nil
	}
	res.Body.Close()
	if req.GetBody != nil {
		again.Body, _ = req.GetBody() // ours, which cannot fail
	}
	return x.sendSigned(again)
}

func (x *exchange) sendSigned(req *http.Request) (*http.Response, error) {
	for _, l := range x.loans {
		if l.sign == nil {
			continue
		}
		if err := l.sign(req); err != nil {
			return nil, err
		}
	}
	return x.proxy.upstream.roundTrip(x.route, req)
}

func rejectsCredential(res *http.Response) bool {
	return res.StatusCode == http.StatusUnauthorized || strings.HasPrefix(res.Header.Get("X-Amzn-Errortype"), "ExpiredToken")
}
