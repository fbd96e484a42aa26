package download

import (
	"context"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

const content = "0123456789abcdefghij"

func TestMain(m *testing.M) {
	retryDelays = []time.Duration{0, 0, 0}
	os.Exit(m.Run())
}

func whole(w http.ResponseWriter, r *http.Request) {
	http.ServeContent(w, r, "", time.Time{}, strings.NewReader(content))
}

func half(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Length", fmt.Sprint(len(content)))
	_, _ = io.WriteString(w, content[:10])
}

func text(body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, body) }
}

func status(code int) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(code) }
}

// serve answers with each handler in turn, repeating the last. The function that
// it returns gives each request's Range header, "all" standing for none.
func serve(t *testing.T, handlers ...http.HandlerFunc) (File, func() string) {
	var mu sync.Mutex
	var ranges []string
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		handler := handlers[min(len(ranges), len(handlers)-1)]
		ranges = append(ranges, append(r.Header.Values("Range"), "all")[0])
		mu.Unlock()
		handler(w, r)
	}))
	t.Cleanup(server.Close)
	digest, err := SHA256(fmt.Sprintf("%x", sha256.Sum256([]byte(content))))
	if err != nil {
		t.Fatal(err)
	}
	return File{URL: server.URL + "/file?token=invented", Digest: digest, Size: int64(len(content))}, func() string {
		mu.Lock()
		defer mu.Unlock()
		return strings.Join(ranges, " ")
	}
}

func TestFetch(t *testing.T) {
	type replies = []http.HandlerFunc
	endless := func(w http.ResponseWriter, _ *http.Request) {
		for err := error(nil); err == nil; {
			_, err = io.WriteString(w, content)
		}
	}
	labelledGzip := func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Encoding", "gzip")
		_, _ = io.WriteString(w, content)
	}
	for name, c := range map[string]struct {
		existing, partial string
		replies           replies
		requests, failure string
	}{
		"plain":                   {replies: replies{whole}, requests: "all"},
		"already there":           {existing: content, replies: replies{whole}},
		"there but damaged":       {existing: "damaged", replies: replies{whole}, requests: "all"},
		"broken off":              {replies: replies{half, whole}, requests: "all bytes=10-"},
		"server without ranges":   {replies: replies{half, text(content)}, requests: "all bytes=10-"},
		"left by an earlier run":  {partial: content[:4], replies: replies{whole}, requests: "bytes=4-"},
		"left whole":              {partial: content, replies: replies{whole}, requests: "bytes=20-"},
		"left damaged":            {partial: "xxxx", replies: replies{whole}, requests: "bytes=4- all"},
		"labelled as gzip":        {replies: replies{labelledGzip}, requests: "all"},
		"busy server":             {replies: replies{status(503), status(429), whole}, requests: "all all all"},
		"server that stays down":  {replies: replies{status(500)}, requests: "all all all all", failure: "try again later"},
		"missing":                 {replies: replies{status(404)}, requests: "all", failure: "404 not found"},
		"refused":                 {replies: replies{status(403)}, requests: "all", failure: "credentials"},
		"wrong content":           {replies: replies{text(strings.ToUpper(content))}, requests: "all", failure: "published hash"},
		"content that never ends": {replies: replies{endless}, requests: "all", failure: "published hash"},
	} {
		t.Run(name, func(t *testing.T) {
			file, requests := serve(t, c.replies...)
			path := filepath.Join(t.TempDir(), "file")
			if err := errors.Join(os.WriteFile(path, []byte(c.existing), 0o644), os.WriteFile(path+".part", []byte(c.partial), 0o644)); err != nil {
				t.Fatal(err)
			}
			err := file.To(t.Context(), http.DefaultClient, path)
			got, readErr := os.ReadFile(path)
			if requests() != c.requests {
				t.Errorf("the requests were %q, want %q", requests(), c.requests)
			}
			if c.failure == "" && (err != nil || string(got) != content) {
				t.Errorf("got %q, %v", got, err)
			}
			if c.failure != "" && (err == nil || !strings.Contains(err.Error(), c.failure) || strings.Contains(err.Error(), "invented") || readErr == nil) {
				t.Errorf("got %q, %v; want no file, and an error with %q and no token", got, err, c.failure)
			}
		})
	}
}

func TestProgressLearnsTheSizeFromTheServer(t *testing.T) {
	file, _ := serve(t, half, whole)
	var last [2]int64
	file.Size, file.Progress = 0, func(done, total int64) { last = [2]int64{done, total} }
	if err := file.To(t.Context(), http.DefaultClient, filepath.Join(t.TempDir(), "file")); err != nil || last != [2]int64{20, 20} {
		t.Errorf("got %v, %v", last, err)
	}
}

func TestASilentServerIsGivenUp(t *testing.T) {
	defer func(limit time.Duration) { stallLimit = limit }(stallLimit)
	stallLimit = 20 * time.Millisecond
	file, _ := serve(t, func(w http.ResponseWriter, r *http.Request) {
		w.(http.Flusher).Flush()
		<-r.Context().Done()
	})
	if _, err := Bytes(t.Context(), http.DefaultClient, file.URL, nil, 100); !errors.Is(err, errStalled) {
		t.Errorf("got %v", err)
	}
}

func TestBytesIsBounded(t *testing.T) {
	file, _ := serve(t, half, whole)
	if got, err := Bytes(t.Context(), http.DefaultClient, file.URL, nil, 20); err != nil || string(got) != content {
		t.Errorf("got %q, %v", got, err)
	}
	if _, err := Bytes(t.Context(), http.DefaultClient, file.URL, nil, 19); err == nil {
		t.Error("a document past the limit was accepted")
	}
}

func TestAnUnknownCANamesTheSetting(t *testing.T) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(whole))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	if _, err := Bytes(t.Context(), http.DefaultClient, server.URL, nil, 100); err == nil || !strings.Contains(err.Error(), "SSL_CERT_FILE") {
		t.Errorf("got %v", err)
	}
}

func TestIntegrityTakesTheStrongestHash(t *testing.T) {
	strong, weaker := sha512.Sum512([]byte(content)), sha256.Sum256([]byte(content))
	encode := base64.StdEncoding.EncodeToString
	digest, err := Integrity("sha256-" + encode(weaker[:]) + " sha512-" + encode(strong[:]))
	if err != nil || !slices.Equal(digest.sum, strong[:]) {
		t.Errorf("got %v, %v", digest, err)
	}
	for _, bad := range []string{"", "sha1-" + encode(weaker[:20]), "sha512-" + encode(weaker[:]), encode(strong[:])} {
		if _, err := Integrity(bad); err == nil {
			t.Errorf("%q was accepted", bad)
		}
	}
}

func TestLockWaitsForItsHolder(t *testing.T) {
	path := filepath.Join(t.TempDir(), "new", "lock")
	unlock, err := Lock(t.Context(), path, func() { t.Error("waited for a free lock") })
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	if _, err := Lock(ctx, path, cancel); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v while the lock was held", err)
	}
	if unlock, err = Lock(t.Context(), path, unlock); err != nil {
		t.Fatal(err)
	}
	unlock()
}
