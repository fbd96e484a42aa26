package egress

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"net/http"
	"syscall"
)

func failure(reason, advice string) *refusal {
	return &refusal{reason: reason, advice: advice, status: http.StatusBadGateway, failed: true}
}

// asRefusal turns an error from upstream into words that hold no secret: such
// errors can quote a URL or a reply.
func asRefusal(err error) *refusal {
	if r, ok := errors.AsType[*refusal](err); ok {
		return r
	}
	if lookup, ok := errors.AsType[*net.DNSError](err); ok {
		if lookup.IsNotFound {
			return failure("no such host", "check the name")
		}
		return failure("the name could not be looked up", "check the host's network")
	}
	if _, ok := errors.AsType[x509.UnknownAuthorityError](err); ok {
		return failure("its certificate is from a CA that the host does not trust", "the user can name the CA in SSL_CERT_FILE on the host")
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return failure("its certificate has expired or is for another name", "")
	}
	if _, ok := errors.AsType[tls.RecordHeaderError](err); ok {
		return failure("it does not speak TLS", "try http://")
	}
	if timeout, ok := errors.AsType[net.Error](err); ok && timeout.Timeout() {
		return failure("the connection timed out", "check the host's network")
	}
	switch {
	case errors.Is(err, syscall.ECONNREFUSED):
		return failure("the connection was refused", "check that the server is running")
	case errors.Is(err, syscall.ENETUNREACH), errors.Is(err, syscall.EHOSTUNREACH):
		return failure("there is no route to it", "check the host's network")
	}
	return failure("the connection broke, or the reply was malformed", "try again")
}
