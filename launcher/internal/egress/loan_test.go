package egress

import (
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"bromure/detect/agent"
	"bromure/launcher/internal/egress/issuer"
)

func TestAnIssuedKeyIsRenewedWhenItExpiresOrIsRejected(t *testing.T) {
	for name, expires := range map[string]time.Duration{"expired": 0, "rejected": time.Hour} {
		w, dir := newWorld(t), t.TempDir()
		w.serve(modelAPI, func(rw http.ResponseWriter, r *http.Request) {
			if r.Header.Get("Authorization") != "Bearer the-fresh-key" || r.URL.Path == "/never" {
				rw.WriteHeader(http.StatusUnauthorized)
			}
			_, _ = io.WriteString(rw, r.Header.Get("Authorization"))
		})
		c := withAPI(modelAPI)
		c.APIs[0].Keys[0].Issuer = &issuer.Issuer{
			Issuer: agent.Issuer{Kind: agent.Helper, Command: []string{"/bin/sh", "-c", "echo run >> runs; echo the-fresh-key"}},
			First:  issuer.Credential{Token: "the-stale-key", Expiration: time.Now().Add(expires)}, Dir: dir,
		}
		s := w.sandbox(c)
		s.send("POST", modelAPI+"/v1/messages", "{}", bearer).want(t, http.StatusOK, "Bearer ****")
		for range 5 {
			s.send("POST", modelAPI+"/never", "{}", bearer).want(t, http.StatusUnauthorized, "Bearer ****")
		}
		if runs := strings.Count(string(must(os.ReadFile(filepath.Join(dir, "runs")))), "run"); runs > 2 {
			t.Errorf("%s: the guest made the helper run %d times", name, runs)
		}
	}
}
