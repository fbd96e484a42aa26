package download

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"strings"
	"syscall"
)

var (
	// ErrNotFound matches a StatusError for a file that the server lacks.
	ErrNotFound = errors.New("not found")
	// ErrMismatch matches the error for a file with the wrong hash.
	ErrMismatch = errors.New("does not match its published hash")

	errStalled = errors.New("the server stopped answering")
)

func mismatch(address string) error {
	return fmt.Errorf("%s %w; try again later, or use another mirror", display(address), ErrMismatch)
}

// A StatusError is a server's refusal.
type StatusError struct {
	URL  string
	Code int
}

func (e *StatusError) Error() string {
	next := "try again later"
	switch {
	case e.Is(ErrNotFound):
		next = "check that the package source carries it"
	case e.Code == http.StatusUnauthorized || e.Code == http.StatusForbidden:
		next = "check your credentials for this package source"
	case e.Code == http.StatusProxyAuthRequired:
		next = "check the credentials in your proxy settings"
	}
	return fmt.Sprintf("cannot download %s (%d %s); %s", e.URL, e.Code, strings.ToLower(http.StatusText(e.Code)), next)
}

// Is makes a missing file match ErrNotFound.
func (e *StatusError) Is(target error) bool {
	return target == ErrNotFound && (e.Code == http.StatusNotFound || e.Code == http.StatusGone)
}

// A NetworkError means that the server could not be reached, or the transfer broke.
type NetworkError struct {
	Host string
	Err  error
}

func (e *NetworkError) Error() string {
	if e.untrusted() {
		return fmt.Sprintf("cannot trust the certificate of %s (%v); if your company has its own CA, name its file in SSL_CERT_FILE", e.Host, e.reason())
	}
	return fmt.Sprintf("cannot download from %s (%v); check the network or set HTTPS_PROXY and HTTP_PROXY, then run again", e.Host, e.reason())
}

func (e *NetworkError) Unwrap() error { return e.Err }

func (e *NetworkError) untrusted() bool {
	var certificate *tls.CertificateVerificationError
	return errors.As(e.Err, &certificate)
}

// reason is the innermost error: the outer ones repeat the address.
func (e *NetworkError) reason() error {
	var lookup *net.DNSError
	if errors.As(e.Err, &lookup) {
		return fmt.Errorf("cannot look up %s", lookup.Name)
	}
	err := e.Err
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return err
}

// mayPass reports whether trying again soon could help.
func mayPass(err error) bool {
	var status *StatusError
	if errors.As(err, &status) {
		return status.Code >= 500 || status.Code == http.StatusTooManyRequests || status.Code == http.StatusRequestTimeout
	}
	var network *NetworkError
	var lookup *net.DNSError
	if !errors.As(err, &network) || network.untrusted() {
		return false
	}
	return !errors.As(err, &lookup) || !lookup.IsNotFound
}

type cacheError struct {
	text string
	err  error
}

func (e *cacheError) Error() string { return e.text }
func (e *cacheError) Unwrap() error { return e.err }

// Explain rewords a failure to write in the folder dir, if the disk is
// full or the folder is not writable. It returns any other error unchanged.
func Explain(err error, dir string) error {
	var explained *cacheError
	var failed *fs.PathError
	switch {
	case errors.As(err, &explained):
		return explained
	case errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT):
		return &cacheError{fmt.Sprintf("the disk that holds %s is full; free some space, then run again", dir), err}
	case !errors.As(err, &failed) || (!strings.HasPrefix(failed.Path, dir) && !strings.HasPrefix(dir, failed.Path)):
		return err
	case errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.EROFS) || errors.Is(err, syscall.ENOTDIR):
		return &cacheError{fmt.Sprintf("cannot write to %s (%v); make that a folder that you can write to", dir, failed.Err), err}
	}
	return err
}
