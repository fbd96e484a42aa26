//go:build long

package e2e

import (
	"fmt"
	"net"
	"os"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"
)

func TestTheOlderE2BClientRunsOnLocalVMs(t *testing.T) { driveWithE2B(t, "e2b-old", "all") }

func TestE2BSandboxesResumeFromDisk(t *testing.T) { driveWithE2B(t, "e2b", "all") }

func TestTheManualsE2BExampleRuns(t *testing.T) {
	w, scripts := newWorld(t), sdkClients(t)
	page, err := os.ReadFile(repoRoot + "/docs/guides/sdks.md")
	must(t, err)
	w.Write(scripts+"/hello.mjs", regexp.MustCompile("(?s)```js\n(.*?)```").FindStringSubmatch(string(page))[1])
	_, client := w.Serve()
	client.Do(client.Command("node", scripts+"/hello.mjs")).OK()
	w.WantLanding(w.Sandboxes()[0].ID, "hello.txt", "hello")
}

func TestServedSandboxesKeepTheirChangesWhenTheServerEnds(t *testing.T) {
	for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGKILL} {
		w, scripts := newWorld(t), sdkClients(t)
		w.Write(scripts+"/leave.mjs", `import { Sandbox } from "e2b";
			const box = await Sandbox.create();
			await box.files.write("/srv/app/left.txt", "left behind\n");
			await box.pause();`)
		server, client := w.Serve("--workdir", "/srv/app")
		client.Do(client.Command("node", scripts+"/leave.mjs")).OK()
		if listed := w.Sandboxes()[0]; listed.State != "running" {
			t.Errorf("ls shows %+v", listed)
		}
		server.Signal(signal)
		w.Settle()
		w.WantLanding(w.Sandboxes()[0].ID, "left.txt", "left behind")
	}
}

// e2bStatements returns a way to run statements that have e2b's Sandbox at hand.
func e2bStatements(t *testing.T, client *world, scripts string) func(format string, args ...any) string {
	return func(format string, args ...any) string {
		t.Helper()
		client.Write(scripts+"/step.mjs", `import { Sandbox } from "e2b"; import assert from "node:assert/strict";`+fmt.Sprintf(format, args...))
		return strings.TrimSpace(client.Do(client.Command("node", scripts+"/step.mjs")).OK().Stdout)
	}
}

const wantEnded = `await assert.rejects(Sandbox.connect(%q), { name: "SandboxNotFoundError" });`

func TestAPausedSandboxSurvivesTheCleanUpButNotTheUsersStop(t *testing.T) {
	w, scripts := newWorld(t), sdkClients(t)
	taken, err := net.Listen("tcp4", "127.0.0.1:0")
	must(t, err)
	defer taken.Close()
	port, site := fmt.Sprint(taken.Addr().(*net.TCPAddr).Port), loopbackSite(t)
	server, client := w.Serve("--publish", port, "--host-port", site[strings.LastIndex(site, ":")+1:])
	run := e2bStatements(t, client, scripts)
	id := run(`const box = await Sandbox.create({ allowInternetAccess: false });
		await box.files.write("~/note", "kept");
		console.log(box.sandboxId);`)
	server.Await("sandbox " + id + " runs without a published port")
	w.Bromure("allow", site).Refuses(1, "outside the network that the client asked for")

	run(`await Sandbox.pause(%q, { keepMemory: false });`, id)
	w.Eventually("the supervisor to end", func() bool { return !w.locked() })
	w.Bromure("gc", "--age", "1ms").OK()
	run(`const box = await Sandbox.connect(%q);
		assert.equal(await box.files.read("~/note"), "kept");
		await box.pause();`, id)

	w.Bromure("stop", id).OK()
	run(wantEnded, id)
	w.Eventually("the supervisor to end", func() bool { return !w.locked() })
	w.Bromure("gc", "--age", "1ms").OK().Says("removed sandbox " + id)
}

func TestPausingDoesNotRenewTheUsersTimeLimit(t *testing.T) {
	const limit = 20 * time.Second
	w, scripts := newWorld(t), sdkClients(t)
	server, client := w.Serve("--timeout", limit.String())
	run := e2bStatements(t, client, scripts)
	id := run(`const box = await Sandbox.create();
		await box.pause({ keepMemory: false });
		await box.connect();
		await box.pause();
		console.log(box.sandboxId);`)
	server.Await("the time limit of")
	w.Eventually("the sandbox to stop", func() bool { return w.Sandboxes()[0].State != "running" })
	run(wantEnded, id)
	server.Signal(syscall.SIGTERM)
	wantNotIn(t, server.Wait().OK().Stderr, "the time limit of "+limit.String())
}

func TestFiftyServedSandboxesEightAtATime(t *testing.T) {
	w, scripts := newWorld(t), sdkClients(t)
	w.Patience = firstRunPatience
	server, client := w.Serve()
	finished := strings.Fields(client.Do(client.Command("node", scripts+"/crowd.mjs", "50", "8")).OK().Stdout)
	w.Eventually("the server to be alone", func() bool { return len(w.Processes()) <= 1 })
	sandboxes := w.Sandboxes()
	if len(finished) != 50 || len(sandboxes) != 50 {
		t.Errorf("%d finished, and ls shows %d", len(finished), len(sandboxes))
	}
	for _, sandbox := range sandboxes {
		if sandbox.State != "decided" || len(sandbox.Problems) > 0 {
			t.Errorf("ls shows %+v", sandbox)
		}
	}
	server.Signal(syscall.SIGTERM)
	server.Wait().OK()
	w.Settle()
}
