package e2e

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

const (
	detachKey = "\x1c"
	reviewKey = "\x1d"
)

// A sandboxReport has the fields of "ls --json" that tell of a long life.
type sandboxReport struct {
	ID, Name  string
	StoppedBy string `json:"stopped_by"`
	Parent    string `json:"forked_from"`
	Disk      int64  `json:"disk_bytes"`
}

func (w *world) report(name string) sandboxReport {
	w.T.Helper()
	for _, report := range decode[[]sandboxReport](w.Bromure("ls", "--json").OK()) {
		if report.Name == name {
			return report
		}
	}
	w.T.Fatalf("no sandbox is called %s", name)
	return sandboxReport{}
}

// inSandbox runs a script beside a running sandbox's command.
func (w *world) inSandbox(name, script string) result {
	w.T.Helper()
	return w.Bromure("exec", name, "--", "bash", "-ec", script)
}

func unusedHostPort(t *testing.T) string {
	listener, err := net.Listen("tcp4", "127.0.0.1:0")
	must(t, err)
	defer listener.Close()
	return fmt.Sprint(listener.Addr().(*net.TCPAddr).Port)
}

func TestATerminalComesAndGoesWhileTheCommandRuns(t *testing.T) {
	w := newWorld(t)
	w.Write("notes.txt", "one\n")
	first := w.Terminal("run", "--name", "job", "--", "bash", "--norc")
	first.Type("mark=kept; echo two >> notes.txt; echo before-$((6*7))\r")
	first.Await("before-42")
	first.Type(detachKey)
	first.Await("bromure attach job")
	first.Exits(0)
	w.Bromure("attach", "job").Refuses(2, "has a terminal")
	w.inSandbox("job", "cat notes.txt; exit 7").Exits(7).Prints("one\ntwo\n")
	w.Bromure("exec", "job", "--", "no-such-program").Refuses(127, "not found")

	second := w.Terminal("attach")
	second.Await("before-42")
	third := w.Terminal("attach", "job")
	second.Await("another terminal")
	second.Exits(0)

	third.Await("before-42")
	third.Type("echo $mark-$((1+1)); until [ -e go ]; do sleep 0.1; done; rm go; echo behind-$((2+2))\r")
	third.Await("kept-2")
	third.Type(reviewKey)
	third.Await("Files (1)")
	w.inSandbox("job", "echo unseen >> notes.txt; touch go").OK()
	third.Type("c")
	third.Await("behind-4")
	w.WantFile("notes.txt", "one\ntwo\n")
	wantNotIn(t, w.Bromure("diff").OK().Stdout, "+two")

	// Closing the terminal stops the command, and keeps what it wrote.
	third.Close()
	w.Eventually("the sandbox to stop", func() bool { return w.Sandbox("job").State == "pending" })
	wantIn(t, w.Bromure("diff").OK().Stdout, "+unseen")
	w.Bromure("exec", "--", "true").Refuses(125, "bromure resume job")
	w.Bromure("stop", "job").OK().Says("already stopped")
}

func TestPortsCrossBothWaysUntilTheSandboxIsStopped(t *testing.T) {
	w := newWorld(t)
	database := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, _ *http.Request) { fmt.Fprint(out, "from the host") }))
	defer database.Close()
	_, taken, _ := net.SplitHostPort(database.Listener.Addr().String())
	w.Guest("true", "--publish", taken+":80").Refuses(125, "port "+taken+" is in use")
	w.Guest("true", "--publish", "http").Refuses(2, "HOSTPORT:PORT")
	if left := w.Sandboxes(); len(left) > 0 {
		t.Errorf("a refused run left %+v", left)
	}

	w.Configure(fmt.Sprintf("host_ports = [\"%s:5432\"]", taken))
	early, late := unusedHostPort(t), unusedHostPort(t)
	const server = `perl -MIO::Socket::INET -e '$s = IO::Socket::INET->new(LocalAddr => "127.0.0.1:3000", Listen => 5);
		open(F, ">/tmp/up"); $| = 1; print "serving\n"; while ($c = $s->accept) { print $c "from the guest"; close $c }'`
	id := w.Guest("exec "+server, "--detach", "--name", "web", "--publish", early+":3000").OK().Says("127.0.0.1:" + early).Stdout
	w.inSandbox(strings.TrimSpace(id), "until [ -e /tmp/up ]; do sleep 0.1; done; curl -sS http://localhost:5432/").OK().Prints("from the host")
	w.Bromure("publish", taken+":3000").Refuses(1, "is in use")
	w.Bromure("publish", late+":3000").OK()
	for _, port := range []string{early, late} {
		conn, err := net.Dial("tcp", "127.0.0.1:"+port)
		must(t, err)
		if got, _ := io.ReadAll(conn); string(got) != "from the guest" {
			t.Errorf("port %s gave %q", port, got)
		}
		conn.Close()
	}

	w.Bromure("stop").OK().Says("stopped sandbox web")
	if conn, err := net.Dial("tcp", "127.0.0.1:"+early); err == nil {
		conn.Close()
		t.Error("the port is still published")
	}
	w.Bromure("resume", "web", "--", "no-such-program").Exits(127)
	w.Bromure("attach", "web").Exits(143).Prints("serving\n").Says("was stopped")
}

func TestAnIdleDetachedSandboxIsStoppedAndKept(t *testing.T) {
	w := newWorld(t)
	w.Guest("for i in 1 2 3 4 5 6; do echo busy; sleep 0.5; done; echo done > work.txt; exec sleep 1000", "--detach", "--idle", "2s", "--name", "idler").OK()
	w.Settle()
	if report := w.report("idler"); report.StoppedBy != "idle" || report.Disk == 0 {
		t.Errorf("ls says %+v", report)
	}
	w.Bromure("gc", "--age", "1ms", "--size", "1K").OK()
	w.Bromure("apply").OK()
	w.WantFile("work.txt", "done\n")
	w.Bromure("gc").OK()
	w.Bromure("undo").OK()
	w.Bromure("apply").OK()
	w.Bromure("gc", "--age", "1ms").OK().Says("removed sandbox idler")
	w.Bromure("undo", "idler").Refuses(2, "no sandbox is called idler")
}

func TestApplyLandsWhatWasShownOfARunningSandboxOrNothing(t *testing.T) {
	w := newWorld(t)
	w.Commit("Start")
	w.Guest("exec sleep 1000", "--detach", "--name", "job").OK()
	w.Bromure("diff", "job").OK().Prints("")
	w.inSandbox("job", "echo shown > a.txt").OK()
	w.Bromure("apply", "job").OK().Says("nothing to apply")
	w.Bromure("diff", "job").OK().Shows("+shown")
	w.inSandbox("job", "echo later > a.txt; git add a.txt; git commit -qm Later").OK()
	w.Bromure("apply", "job").OK()
	w.WantFile("a.txt", "shown\n")

	w.Bromure("stop", "job").OK()
	w.Bromure("apply", "job").Refuses(1, "changed a.txt since you last looked")
	w.Bromure("apply", "job", "--branch", "agent").Refuses(1, "since you last looked")
	w.WantFile("a.txt", "shown\n")
	review := w.Terminal("review", "job")
	review.Await("a.txt")
	review.Type("q")
	review.Exits(0)
	w.Bromure("apply", "job", "--branch", "agent").OK()
	w.Bromure("apply", "job").OK()
	w.WantFile("a.txt", "later\n")
}
