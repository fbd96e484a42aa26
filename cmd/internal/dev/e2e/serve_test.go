package e2e

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

// npmPackages installs what a package.json names, once, and returns its folder.
func npmPackages(t *testing.T, manifest string) string {
	t.Helper()
	if _, err := exec.LookPath("npm"); err != nil {
		t.Skip("this test needs Node 20.18 or later, and npm")
	}
	installer := emptyWorld(t)
	installer.UsePackageSources()
	installed := filepath.Join(sharedCache, fmt.Sprintf("npm-%.6x", sha256.Sum256([]byte(manifest))))
	if !installer.Exists(installed + "/node_modules/.package-lock.json") {
		installer.Write(installed+"/package.json", manifest)
		installer.Do(installer.In(installed).Command("npm", "install", "--ignore-scripts", "--no-audit", "--no-fund", "--no-update-notifier")).OK()
	}
	return installed
}

// sdkClients returns a folder that holds the scripts of testdata/sdk, with the
// vendors' packages beside them.
func sdkClients(t *testing.T) string {
	t.Helper()
	manifest, err := os.ReadFile("testdata/sdk/package.json")
	must(t, err)
	scripts := t.TempDir()
	must(t, os.CopyFS(scripts, os.DirFS("testdata/sdk")))
	must(t, os.Symlink(npmPackages(t, string(manifest))+"/node_modules", scripts+"/node_modules"))
	return scripts
}

// Serve starts "bromure serve", and returns it with a world that has its variables.
func (w *world) Serve(flags ...string) (server *job, client *world) {
	w.T.Helper()
	server, client = w.Start(append([]string{"serve"}, flags...)...), w.For(w.T)
	server.Await("E2B_API_KEY")
	for line := range strings.Lines(server.Output()) {
		name, value, _ := strings.Cut(strings.TrimPrefix(strings.TrimSpace(line), "export "), "=")
		client.Setenv(name, value)
	}
	return server, client
}

// WantLanding follows a file that a client wrote from the sandbox to the host.
func (w *world) WantLanding(sandbox, name, line string) {
	w.T.Helper()
	w.WantAbsent(name)
	if changes := w.Changes(sandbox); len(changes) != 1 {
		w.T.Errorf("want %s alone among the changes %v", name, changes)
	}
	w.Bromure("diff", sandbox).OK().Shows("+++ b/"+name, "+"+line)
	w.Bromure("apply", sandbox).OK()
	w.WantFile(name, line+"\n")
}

// loopbackSite returns the guest's name for a site on the host's loopback.
func loopbackSite(t *testing.T) string {
	site := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	t.Cleanup(site.Close)
	return strings.Replace(site.URL, "http://127.0.0.1", "host.bromure.internal", 1)
}

func driveWithE2B(t *testing.T, npmPackage, depth string) {
	w, scripts := newWorld(t), sdkClients(t)
	w.Write("hello.txt", "hello\n")
	siteA, siteB := loopbackSite(t), loopbackSite(t)
	server, client := w.Serve("--max-sandboxes", "2", "--allow", siteA, "--allow", siteB)
	id := strings.TrimSpace(client.Do(client.Command("node", scripts+"/e2b.mjs", npmPackage, siteA, siteB, depth)).OK().Stdout)
	w.WantLanding(id, "from-sdk.txt", "written by "+npmPackage)
	w.Bromure("log", id).OK().Shows(siteA, "outside the network that the client asked for")
	server.Signal(syscall.SIGTERM)
	server.Wait().OK().Says("sandbox " + id + " keeps 1 change")
	w.Settle()
	wantNotIn(t, w.Bromure("ls").OK().Shows("(e2b client)").Stdout, "bromure-hold")
	w.Bromure("resume", id).Refuses(2, "no command of its own")
	w.Bromure("exec", id).Refuses(125, "bromure resume "+id+" -- sh")
}

func TestTheE2BClientRunsOnLocalVMs(t *testing.T) { driveWithE2B(t, "e2b", "quick") }

func TestTheAgentsSDKRunsOnALocalVM(t *testing.T) {
	w, scripts := newWorld(t), sdkClients(t)
	w.Write("hello.txt", "hello\n")
	_, client := w.Serve()
	client.Do(client.Command("node", scripts+"/agents.mjs")).OK()
	w.WantLanding(w.Sandboxes()[0].ID, "from-agent.txt", "written by the agent")
}
