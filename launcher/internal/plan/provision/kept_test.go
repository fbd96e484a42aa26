package provision

import (
	"bytes"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// A sandbox is a guest's copy of a kept file; "" stands for no file.
type sandbox struct {
	Kept
	file string
}

func (s *sandbox) sync(t *testing.T) {
	t.Helper()
	update, err := s.Sync([]byte(s.file), s.file != "")
	must(t, err)
	if update {
		s.file = string(s.Content)
	}
}

func TestParallelSandboxesShareOneLogin(t *testing.T) {
	store := filepath.Join(t.TempDir(), "logins", "agent")
	a, b := &sandbox{Kept: Kept{HostPath: store}}, &sandbox{Kept: Kept{HostPath: store}}
	for _, step := range []struct{ name, a, b, want string }{
		{"one signs in", "login-1", "", "login-1"},
		{"the other refreshes", "login-1", "login-2", "login-2"},
		{"the first wins a race", "login-3", "emptied", "login-3"},
		{"the second wins a race", "gone", "login-4", "login-4"},
		{"the loser deletes its file", "", "login-5", "login-5"},
		{"one signs out", "login-5", "", ""},
	} {
		a.file, b.file = step.a, step.b
		for _, s := range []*sandbox{a, b, a} {
			s.sync(t)
		}
		if stored, err := a.load(); a.file != step.want || b.file != step.want || string(stored) != step.want {
			t.Fatalf("%s: got %q, %q and stored %q (%v); want %q", step.name, a.file, b.file, stored, err, step.want)
		}
	}
}

func TestKeptFileSurvivesBadContentAndIsPrivate(t *testing.T) {
	s := &sandbox{Kept: Kept{HostPath: filepath.Join(t.TempDir(), "agent")}, file: "login"}
	s.sync(t)
	if _, err := s.Sync(make([]byte, MaxKept+1), true); err == nil {
		t.Error("an oversized file was accepted")
	}
	if update, err := s.Sync(nil, true); update || err != nil {
		t.Errorf("a half-written file: %v, %v", update, err)
	}
	stored, _ := s.load()
	if info, err := os.Stat(s.HostPath); err != nil || info.Mode().Perm() != 0o600 || string(stored) != "login" {
		t.Errorf("stored %q as %v, %v", stored, info, err)
	}
}

func TestKeptFormat(t *testing.T) {
	if got, err := (&Kept{HostPath: "testdata/kept-v1"}).load(); err != nil || !bytes.Equal(got, []byte("any bytes \xff\x00\n")) {
		t.Errorf("got %q, %v", got, err)
	}
	for content, want := range map[string]string{"bromure kept file 2\n": "newer bromure", "": "damaged"} {
		k := Kept{HostPath: filepath.Join(t.TempDir(), "agent")}
		must(t, os.WriteFile(k.HostPath, []byte(content), 0o600))
		if _, err := k.Sync([]byte("login"), true); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("error = %v, want %q", err, want)
		}
	}
}

func TestBrowserOpensOnlyTheSignInPage(t *testing.T) {
	const page, paste = "https://login.example.com/authorize", "https://login.example.com/code"
	browser := Browser{Pages: []string{page}, PasteRedirect: paste}
	to := func(redirect string) string { return "?redirect_uri=" + url.QueryEscape(redirect) }
	callback := to("http://localhost:45945/callback")

	visit, err := browser.Check(page + callback + "&state=$(x)")
	if want := (SignInPage{page + callback + "&state=%24%28x%29", 45945, page + to(paste) + "&state=%24%28x%29"}); err != nil || visit != want {
		t.Errorf("got %+v, %v; want %+v", visit, err, want)
	}
	for _, address := range []string{
		page,
		page + "/../logout" + callback,
		"https://login.example.com.example.org/authorize" + callback,
		"file:///etc/passwd" + callback,
		page + to("https://example.org/callback"),
		page + to("http://localhost:22/callback"),
		page + to("http://localhost:8080@example.org/callback"),
		page + to("http://localhost:8080/admin"),
		page + callback + "&redirect_uri=x",
		page + callback + "&x=" + strings.Repeat("x", 5000),
	} {
		if _, err := browser.Check(address); err == nil {
			t.Errorf("opens %.100s", address)
		}
	}
	if _, err := (Browser{}).Check(page + callback); err == nil {
		t.Error("a run with no sign-in opens a page")
	}
}

func TestALoginServesOneRepository(t *testing.T) {
	first := input(t, "claude")
	first.Terminal = true
	released, err := os.ReadFile("testdata/kept-v1")
	must(t, err)
	writeHome(t, first, "state/logins/claude", string(released))
	other := first
	other.Project.CommonDir = "/another/.git"

	mine, theirs := plan(t, first), plan(t, other)
	if file(mine, ".credentials.json") != "any bytes \xff\x00\n" || file(theirs, ".credentials.json") != "" {
		t.Fatal("the shared login of format 1 did not go to the first repository alone")
	}
	_, err = theirs.Kept[0].Sync([]byte("a much longer login, of another account"), true)
	must(t, err)
	if got := file(plan(t, first), ".credentials.json"); got != "any bytes \xff\x00\n" {
		t.Errorf("the first repository now has %q", got)
	}
}
