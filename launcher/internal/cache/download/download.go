// Package download fills the cache: it fetches files with a hash check, progress
// and retries, locks a cache entry against a second process, and words the
// failures that a user can do something about.
package download

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// maxSize bounds a file whose size is not known beforehand.
const maxSize = 4 << 30

// Variables, so that tests need not wait.
var (
	retryDelays = []time.Duration{250 * time.Millisecond, time.Second, 3 * time.Second}
	stallLimit  = 60 * time.Second
)

// A File is something to fetch whose hash is known.
type File struct {
	URL    string
	Digest Digest
	Size   int64 // zero if unknown
	// Progress, if set, gets the bytes so far and the total, zero if unknown.
	Progress func(done, total int64)
}

// To leaves the file at path, or nothing there. If path already has the right
// content, the network is not used. A broken transfer continues where it
// stopped, in a later call too. The caller holds the lock that covers path.
func (f File) To(ctx context.Context, client *http.Client, path string) error {
	return Explain(f.fetch(ctx, client, path), filepath.Dir(path))
}

func (f File) fetch(ctx context.Context, client *http.Client, path string) error {
	if f.Progress == nil {
		f.Progress = func(int64, int64) {}
	}
	if size, ok := f.Digest.matchesFile(path); ok {
		f.Progress(size, size)
		return nil
	}
	if err := os.Remove(path); err != nil && !errors.Is(err, os.ErrNotExist) {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	partial, err := os.OpenFile(path+".part", os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	if err != nil {
		return err
	}
	defer partial.Close()

	for {
		resumed := false
		err := retry(ctx, func() (err error) {
			resumed, err = f.continueInto(ctx, client, partial)
			return err
		})
		if err != nil {
			return err
		}
		// The hash is checked on every use, so the file needs no sync.
		if _, ok := f.Digest.matchesFile(partial.Name()); ok {
			return os.Rename(partial.Name(), path)
		}
		if !resumed {
			os.Remove(partial.Name())
			return mismatch(f.URL)
		}
		// The earlier part may be what is wrong.
		if err := partial.Truncate(0); err != nil {
			return err
		}
	}
}

// continueInto appends the rest of the file, or replaces what is there if the
// server sends it whole.
func (f File) continueInto(ctx context.Context, client *http.Client, partial *os.File) (resumed bool, err error) {
	offset, err := partial.Seek(0, io.SeekEnd)
	if err != nil {
		return false, err
	}
	// Without "identity", Go would unpack a .tgz that a server labels as gzip.
	header := http.Header{"Accept-Encoding": {"identity"}}
	if offset > 0 {
		header.Set("Range", fmt.Sprintf("bytes=%d-", offset))
	}
	body, err := get(ctx, client, f.URL, header)
	var status *StatusError
	if offset > 0 && errors.As(err, &status) && status.Code == http.StatusRequestedRangeNotSatisfiable {
		return true, nil
	} else if err != nil {
		return false, err
	}
	defer body.Close()
	if !body.partial {
		offset = 0
		if err := partial.Truncate(0); err != nil {
			return false, err
		}
	}
	total, limit := f.Size, f.Size
	if f.Size == 0 {
		limit = maxSize
		if body.length > 0 {
			total = offset + body.length
		}
	}
	done := offset
	body.progress = func(n int) {
		done += int64(n)
		f.Progress(done, total)
	}
	// One byte too many is enough to fail the hash.
	_, err = io.Copy(partial, io.LimitReader(body, limit-offset+1))
	return offset > 0, err
}

// Bytes fetches a document of at most limit bytes that the caller checks in its
// own way. The header may be nil.
func Bytes(ctx context.Context, client *http.Client, address string, header http.Header, limit int64) ([]byte, error) {
	var data bytes.Buffer
	err := retry(ctx, func() error {
		body, err := get(ctx, client, address, header)
		if err != nil {
			return err
		}
		defer body.Close()
		data.Reset()
		_, err = data.ReadFrom(io.LimitReader(body, limit+1))
		return err
	})
	if err != nil {
		return nil, err
	}
	if int64(data.Len()) > limit {
		return nil, fmt.Errorf("%s is larger than %d bytes; check that the package source is right", display(address), limit)
	}
	return data.Bytes(), nil
}

func retry(ctx context.Context, attempt func() error) error {
	for tries := 0; ; tries++ {
		err := attempt()
		if err != nil && ctx.Err() != nil {
			return ctx.Err()
		}
		if tries == len(retryDelays) || !mayPass(err) {
			return err
		}
		select {
		case <-time.After(retryDelays[tries]):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// A body is a reply that fails when the server goes quiet.
type body struct {
	io.ReadCloser
	ctx      context.Context
	host     string
	length   int64
	partial  bool
	progress func(n int)
	watchdog *time.Timer
	cancel   context.CancelCauseFunc
}

func get(ctx context.Context, client *http.Client, address string, header http.Header) (*body, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		cancel(nil)
		return nil, fmt.Errorf("%s is not a valid address; check the package source", display(address))
	}
	if header != nil {
		request.Header = header.Clone()
	}
	request.Header.Set("User-Agent", "bromure")
	b := &body{ctx: ctx, cancel: cancel, host: request.URL.Host, ReadCloser: http.NoBody}
	b.watchdog = time.AfterFunc(stallLimit, func() { cancel(errStalled) })
	response, err := client.Do(request)
	if err != nil {
		defer b.Close()
		return nil, b.failure(err)
	}
	b.ReadCloser, b.length, b.partial = response.Body, response.ContentLength, response.StatusCode == http.StatusPartialContent
	if response.StatusCode != http.StatusOK && !b.partial {
		b.Close()
		return nil, &StatusError{URL: display(address), Code: response.StatusCode}
	}
	return b, nil
}

func (b *body) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	b.watchdog.Reset(stallLimit)
	if n > 0 && b.progress != nil {
		b.progress(n)
	}
	if err != nil && !errors.Is(err, io.EOF) {
		err = b.failure(err)
	}
	return n, err
}

func (b *body) failure(err error) error {
	if errors.Is(context.Cause(b.ctx), errStalled) {
		err = errStalled
	}
	return &NetworkError{Host: b.host, Err: err}
}

func (b *body) Close() error {
	b.watchdog.Stop()
	defer b.cancel(nil)
	return b.ReadCloser.Close()
}

// display drops the parts of an address that can hold a secret.
func display(address string) string {
	u, err := url.Parse(address)
	if err != nil {
		return "the address"
	}
	u.User = nil
	text, _, _ := strings.Cut(u.String(), "?")
	return text
}
