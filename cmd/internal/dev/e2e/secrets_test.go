package e2e

import (
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/coder/websocket"

	"bromure/cmd/internal/dev/mockmodel"
	"bromure/launcher/netlog"
)

func TestSecretReachesItsHostAndNeverTheGuest(t *testing.T) {
	w := newWorld(t)
	outside := w.Internet(mockmodel.Options{})
	outside.Sites.HandleFunc("/echo", func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		fmt.Fprintf(w, "header %s, body %s\n", r.Header.Get("Authorization"), body)
	})
	outside.Sites.Handle("/moved", http.RedirectHandler("https://other.example.com/echo", http.StatusFound))
	last := func(host string) mockmodel.Request {
		return append([]mockmodel.Request{{}}, outside.To(host)...)[len(outside.To(host))]
	}
	w.Setenv("TOKEN", realKey)
	guest := w.GuestShell("--secret", "TOKEN@api.example.com", "--allow-read", "other.example.com")
	placeholder := guest.Run(t, `touch work; printf %s "$TOKEN"`).OK().Shows(placeholderMark).Stdout

	t.Run("it is swapped in headers alone, and masked in the reply", func(t *testing.T) {
		guest.Run(t, `curl -sS -H "Authorization: Bearer $TOKEN" -d "$TOKEN" https://api.example.com/echo`).
			OK().Prints("header Bearer " + strings.Repeat("*", len(realKey)) + ", body " + placeholder + "\n")
		if got := last("api.example.com"); got.Key != realKey || string(got.Body) != placeholder {
			t.Errorf("the host got %+v", got)
		}
	})
	t.Run("it is swapped in Basic authentication", func(t *testing.T) {
		encoded := base64.StdEncoding.EncodeToString([]byte("me:" + realKey))
		wantNotIn(t, guest.Run(t, `curl -sS -u "me:$TOKEN" https://api.example.com/echo`).OK().Shows("header Basic").Stdout, encoded)
		if got := last("api.example.com").Header.Get("Authorization"); got != "Basic "+encoded {
			t.Errorf("the host got %q", got)
		}
	})
	t.Run("it follows no redirect and crosses no plain HTTP", func(t *testing.T) {
		guest.Run(t, `curl -sS --location-trusted -H "Authorization: Bearer $TOKEN" https://api.example.com/moved http://api.example.com/echo`).
			OK().Shows("header Bearer "+placeholder, "bromure denied api.example.com")
		if got := last("api.example.com").Path; got != "/moved" || last("other.example.com").Key != placeholder {
			t.Errorf("the last requests were for %s and %+v", got, last("other.example.com"))
		}
	})
	t.Run("events arrive one by one, and a cancel reaches the server", func(t *testing.T) {
		seen, cancelled := newGate(t), make(chan struct{})
		outside.Sites.HandleFunc("/events", func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Type", "text/event-stream")
			for _, event := range []string{"one", "two"} {
				fmt.Fprintf(w, "data: %s\n\n", event)
				_ = http.NewResponseController(w).Flush()
				<-seen.opened
			}
			<-r.Context().Done()
			close(cancelled)
		})
		done := guest.Begin(t, `exec 3< <(exec curl -sSN -H "Authorization: Bearer $TOKEN" https://api.example.com/events)
			while read -r line <&3 && echo "$line" && [ "$line" != "data: two" ]; do :; done; kill $!`)
		guest.Expect(t, "data: one")
		seen.Open()
		done().OK().Shows("data: two")
		w.For(t).Eventually("the cancel", func() bool { return closed(cancelled) })
	})
	t.Run("a WebSocket carries the real key and streams both ways", func(t *testing.T) {
		outside.Sites.HandleFunc("/socket", func(w http.ResponseWriter, r *http.Request) {
			conn, err := websocket.Accept(w, r, nil)
			if err != nil {
				return
			}
			defer func() { _ = conn.CloseNow() }()
			for message := []byte("greetings"); err == nil; _, message, err = conn.Read(r.Context()) {
				_ = conn.Write(r.Context(), websocket.MessageText, append(message, " from the server\n"...))
			}
		})
		guest.Run(t, `coproc openssl s_client -quiet -verify_quiet -connect api.example.com:443
			await() { while read -r line <&"${COPROC[0]}"; do [[ $line != *"$1"* ]] || return 0; done; return 1; }
			printf '%s\r\n' 'GET /socket HTTP/1.1' 'Host: api.example.com' 'Connection: Upgrade' 'Upgrade: websocket' \
				'Sec-WebSocket-Version: 13' 'Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==' "Authorization: Bearer $TOKEN" '' >&"${COPROC[1]}"
			await 'greetings from the server'
			printf '\x81\x84\0\0\0\0echo' >&"${COPROC[1]}"
			await 'echo from the server'
			kill $COPROC_PID`).OK()
		if got := last("api.example.com"); got.Path != "/socket" || got.Key != realKey {
			t.Errorf("the upgrade was %+v", got)
		}
	})

	w.WantKeptFromGuests(placeholder, realKey, proxyPassword)
	guest.Finish().OK()
	w.WantNotStored(realKey, proxyPassword)
	if got := w.Log().Secrets; !slices.Equal(got, []netlog.Secret{{Name: "TOKEN", Host: "api.example.com", Uses: 5, Masked: 2}}) {
		t.Errorf("the secret's uses are logged as %+v", got)
	}
}

func TestEnvRefusesAnAgentsKey(t *testing.T) {
	w := newWorld(t)
	w.Setenv("ANTHROPIC_API_KEY", realKey)
	w.Guest("true", "--env", "ANTHROPIC_API_KEY").Refuses(125, "would put an API key in the VM", "--secret")
	w.Guest("true", "--env", "OTHER="+realKey).Refuses(125, "would put the value of ANTHROPIC_API_KEY in the VM")
	w.WantNotStored(realKey)
}

func closed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

func TestPrivateDependenciesAreReadAfterOneConfirmation(t *testing.T) {
	const npmToken = "invented-npm-71b0a94c"
	w := newWorld(t)
	outside := w.Internet(mockmodel.Options{})
	gitHost, head := w.GitHost()
	outside.Sites.HandleFunc("git.example.com/", func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password == realKey {
			gitHost.ServeHTTP(w, r)
			return
		}
		w.Header().Set("WWW-Authenticate", `Basic realm="git"`)
		w.WriteHeader(http.StatusUnauthorized)
	})
	outside.Text("npm.example.com/", "a private package\n")
	w.Commit("Start")
	w.Git("remote", "add", "origin", "git@git.example.com:team/app.git")
	w.Write(w.Home+"/.git-credentials", "https://me:"+realKey+"@git.example.com\n")
	w.Write(w.Home+"/.npmrc", "@team:registry=https://npm.example.com/\n//npm.example.com/:_authToken="+npmToken+"\n")
	w.Setenv("GOPRIVATE", "git.example.com/team")
	const clone = `git clone -q git@git.example.com:team/lib.git ~/lib; cat ~/lib/lib.txt`

	w.Guest(clone).Fails().Says("not lent")
	outside.WantOnly(t)

	asking := w.Terminal(guestArgs(clone)...)
	asking.Await("[y/N]")
	wantIn(t, asking.Text(), "git https://git.example.com", "npm https://npm.example.com")
	asking.Type("y\r")
	asking.Await("the library")
	asking.Exits(0)

	guest := w.GuestShell()
	guest.Run(t, clone+`; touch work; echo $GOPRIVATE`).OK().Prints("the library\ngit.example.com/team\n")
	guest.Run(t, `cd ~/lib; git commit -q --allow-empty -m Pushed; git push`).Fails().Shows("this is a git push")
	guest.Run(t, `for method in GET PUT; do
			curl -sS -X $method -H "Authorization: Bearer $(sed -n 's/.*_authToken=//p' ~/.npmrc)" https://npm.example.com/@team%2flib
		done`).OK().Shows("a private package", "the host is read-only")
	w.WantKeptFromGuests(placeholderMark, realKey, npmToken)
	guest.Finish().OK()
	w.WantNotStored(realKey, npmToken)
	if got := outside.To("npm.example.com"); len(got) != 2 || got[1].Key != npmToken || head() != "Start the library" {
		t.Errorf("the registry got %+v, and the repository's head is %q", got, head())
	}
}
