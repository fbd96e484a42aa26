package review

import (
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/charmbracelet/colorprofile"
	"github.com/google/go-cmp/cmp"

	"bromure/launcher/netlog"
	"bromure/sync/apply"
	"bromure/sync/history"
)

func (s *sandbox) git(t testing.TB, root string, args ...string) string {
	t.Helper()
	command := exec.Command("git", append([]string{"-c", "user.name=Test User", "-c", "user.email=test@example.com"}, args...)...)
	command.Dir = s.path(root)
	out, err := command.CombinedOutput()
	if err != nil {
		t.Fatalf("git %v: %v\n%s", args, err, out)
	}
	return strings.TrimSpace(string(out))
}

// committed is a sandbox whose guest committed all that it wrote.
func committed(t *testing.T, written files) *sandbox {
	s := newSandbox(t, files{"a": "one\n"}, written)
	s.git(t, "project", "init", "-b", "main")
	s.git(t, "project", "add", ".")
	s.git(t, "project", "commit", "-m", "Start")
	check(t, os.CopyFS(s.path("mirror", ".git"), os.DirFS(s.path("project", ".git"))))
	check(t, os.CopyFS(s.path("guest"), os.DirFS(s.path("mirror"))))
	s.write(t, "guest", written)
	s.git(t, "guest", "add", ".")
	s.git(t, "guest", "commit", "-m", "Count \x1b[2Jhigher\n\nBecause one is not enough.")
	inGuest := func(ctx context.Context, args []string, stdin io.Reader, stdout io.Writer) error {
		command := exec.CommandContext(ctx, "git", args...)
		command.Dir, command.Stdin, command.Stdout = s.path("guest"), stdin, stdout
		return command.Run()
	}
	must(history.Collect(t.Context(), s.path("history"), []history.Root{{Path: s.path("project"), Copy: s.path("mirror")}}, history.Guest{Run: inGuest}, history.Limits{}))
	return s
}

func (s *sandbox) wantCleanAtGuestsHead(t *testing.T) {
	t.Helper()
	if status := s.git(t, "project", "status", "--porcelain"); status != "" || s.git(t, "project", "rev-parse", "main") != s.git(t, "guest", "rev-parse", "HEAD") {
		t.Errorf("main is not at the guest's commit, or the tree is not clean:\n%s", status)
	}
}

func TestCommitIsShownAndImported(t *testing.T) {
	s := committed(t, files{"a": "two\n"})
	d := start(t, s).press("2").sees("Commits (1)", `Count \x1b[2Jhigher`, "Because one is not enough.", "Test User", "1 - one", "1 + two")
	d.press("b ctrl+u").paste("main").press("enter").sees("Could not import").press("esc")
	d.press("b").sees("bromure/sample").press("enter").sees("imported as bromure/sample", "taken")
	if got := s.git(t, "project", "show", "bromure/sample:a"); got != "two" || len(d.close().Imported) != 1 {
		t.Errorf("the branch holds %q, or the outcome lacks it", got)
	}
	s.wantFiles(t, files{"a": "one\n"})
}

func TestFastForwardIsOfferedAfterApplyingEverything(t *testing.T) {
	s := committed(t, files{"a": "two\n"})
	start(t, s).press("c").sees("Take the commits too?", "main would move forward by 1 commit").press("enter f").hasEnded()
	s.wantCleanAtGuestsHead(t)
}

func TestFastForwardKeyAppliesFirst(t *testing.T) {
	s := committed(t, files{"a": "two\n", ".envrc": "export A=1\n"})
	d := start(t, s).press("f").sees("needs every change accepted").visit(".envrc").press("space Y 2 f")
	d.sees("Apply 2 changes and fast-forward?").press("Y").sees("guarded or rejected content", ".envrc")
	s.wantFiles(t, files{"a": "one\n"})
	d.press("Y").hasEnded()
	s.wantCleanAtGuestsHead(t)
}

func TestNoFastForwardOnceTheHostHasCommitted(t *testing.T) {
	s := committed(t, files{"a": "two\n"})
	s.git(t, "project", "commit", "--allow-empty", "-m", "Move on")
	d := start(t, s).press("f").sees("cannot be fast-forwarded")
	s.wantFiles(t, files{"a": "one\n"})
	d.press("esc c").hasEnded()
}

func TestRejectedContentInACommitNeedsConfirmation(t *testing.T) {
	s := committed(t, files{"a": "two\n", "b": "b\n"})
	d := start(t, s).press("space 2").sees("Check a:").press("b enter").sees("Import all the same?").press("y esc")
	if branches := s.git(t, "project", "branch", "--list", "bromure/*"); branches != "" {
		t.Errorf("%s was made without confirmation", branches)
	}
	d.press("b enter Y").sees("imported as")
}

func TestParsePatch(t *testing.T) {
	got := parsePatch(`diff --git "a/caf\351 x" "b/caf\351 x"
old mode 100644
new mode 100755
index 1..2
--- "a/caf\351 x"
+++ "b/caf\351 x"
@@ -7 +7,2 @@ section
--- not a header
+diff --git a/x b/x
+end
\ No newline at end of file
diff --git a/old b/a b/new
rename from old
rename to a b/new
`)
	want := []patchFile{
		{"caf\xe9 x", []string{"old mode 100644", "new mode 100755"}, []apply.Hunk{{OldStart: 7, OldLines: 1, NewStart: 7, NewLines: 2, Lines: []apply.Line{
			{Op: '-', Old: 7, Text: "-- not a header\n"}, {Op: '+', New: 7, Text: "diff --git a/x b/x\n"}, {Op: '+', New: 8, Text: "end"},
		}}}},
		{"a b/new", []string{"rename from old"}, nil},
	}
	if diff := cmp.Diff(want, got, cmp.AllowUnexported(patchFile{})); diff != "" {
		t.Error(diff)
	}
}

func (s *sandbox) logTraffic(t testing.TB) {
	log := must(netlog.Open(s.dir, nil))
	for _, entry := range []netlog.Entry{
		netlog.Host{Name: "api.example.com", Port: 443, Verdict: netlog.Allowed, Count: 12, Sent: 48_000, Received: 9_000},
		netlog.Host{Name: "upload.example.org", Port: 443, Verdict: netlog.Denied, Reason: "no rule allows it", Rule: "upload.example.org", Count: 2},
		netlog.Secret{Name: "EXAMPLE_KEY", Host: "api.example.com", Uses: 12},
		netlog.Capability{Path: "/skills", Hash: "sha256:0123abcd"},
		netlog.Model{Name: "priced", Calls: 11, Tokens: netlog.Tokens{Input: 12_000, Output: 300}, Cost: new(0.42), PricedOn: "config"},
		netlog.Model{Name: "unpriced", Calls: 1, Tokens: netlog.Tokens{Input: 5}},
	} {
		log.Add(entry)
	}
	check(t, log.Close())
}

func TestNetworkTabShowsTheRecordAndAllowsADeniedHost(t *testing.T) {
	s := twoHunks(t)
	s.logTraffic(t)
	var asked []string
	options := s.options()
	options.Allow = func(_ context.Context, rule string) error {
		if asked = append(asked, rule); len(asked) == 1 {
			return errors.New("a deny rule covers it")
		}
		return nil
	}
	d := startOn(t, options, colorprofile.ASCII, 80, 24).settle().sees("Network · 1 denied").press("3")
	d.sees("Hosts ▌denied upload.example.org:443", "no rule allows it allowed api.example.com:443 12× ↑ 48 kB ↓ 9.0 kB",
		"EXAMPLE_KEY sent to api.example.com in 12 requests", "/skills sha256:0123abcd",
		"12,305 tokens, at least $0.42", "11 calls, about $0.42", "1 call, no price is known")
	d.press("s y esc s Y").sees("a deny rule covers it").press("esc s Y").sees("allowed from now on").press("s Y")
	if len(asked) != 2 || !slices.Equal(d.close().Allowed, []string{"upload.example.org"}) {
		t.Errorf("asked to allow %q", asked)
	}
}
