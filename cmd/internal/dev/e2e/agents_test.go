package e2e

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"bromure/cmd/internal/dev/mockmodel"
	"bromure/launcher/netlog"
)

// writeGreeting is the tool call that the mock model asks for. Its output
// differs from its text, so the one is never taken for the other.
const writeGreeting = `echo "hello from $(hostname)" > greeting.txt; echo "wrote $((6*7))"`

// What each agent shows once it is ready for a prompt.
const (
	claudeReady = "bypass permissions on"
	codexReady  = "Ask Codex"
)

var fetchedAgents sync.Map

// agentWorld returns a repository, an empty home, and the agent in the cache.
// The world has no way to a registry, so its runs also show that none is needed.
// The settings are the rest of the agent's table in the config.
func agentWorld(t *testing.T, agent, settings string, options mockmodel.Options) (*world, *internet) {
	t.Helper()
	version := map[string]string{"claude": mockmodel.ClaudeVersion, "codex": mockmodel.CodexVersion, "gemini": mockmodel.GeminiVersion}[agent]
	w := newWorld(t)
	w.Configure(fmt.Sprintf("[agents.%s]\nversion = %q\n%s", agent, version, settings))
	w.Write("README.md", "A project.\n")
	w.Commit("Start")
	if _, done := fetchedAgents.Load(agent); !done {
		first := w.For(t)
		first.UsePackageSources()
		first.Patience = firstRunPatience
		first.Bromure("run", "--net", "none", "--discard", "--", agent, "--version").OK().Shows(version)
		fetchedAgents.Store(agent, true)
	}
	return w, w.Internet(options)
}

// wantGreetingHeldBack checks that the agent's file is in the diff and not on the host.
func wantGreetingHeldBack(w *world, model *internet) {
	w.T.Helper()
	if !model.Saw("wrote 42") {
		w.T.Error("the tool's output never reached the model")
	}
	w.WantAbsent("greeting.txt")
	if changes := w.Changes(); len(changes) != 1 {
		w.T.Errorf("the changes are %v, want greeting.txt alone", changes)
	}
	w.Bromure("diff").OK().Shows("+++ b/greeting.txt", "+hello from bromure")
}

func wantKeys(t *testing.T, model *internet, want ...string) {
	t.Helper()
	if got := model.Keys(); !slices.Equal(got, want) {
		t.Errorf("the provider saw the keys %q, want %q", got, want)
	}
}

// wantMetered checks the log's tokens against what the mock reports for each call.
func wantMetered(t *testing.T, log netlog.Summary) {
	t.Helper()
	var calls int64
	for _, model := range log.Models {
		calls += model.Calls
	}
	if want := calls * (mockmodel.InputTokens + mockmodel.OutputTokens); calls < 2 || log.Tokens() != want {
		t.Errorf("want %d tokens from at least two calls in %+v", want, log.Models)
	}
}

func wantNoDenials(t *testing.T, log netlog.Summary) {
	t.Helper()
	for _, host := range log.Hosts {
		if host.Verdict == netlog.Denied || host.Verdict == netlog.Failed {
			t.Errorf("the agent's own traffic was refused: %+v", host)
		}
	}
}

// Prompt types a line at an agent, which takes a quick Enter for part of a paste.
func (c *console) Prompt(text string) {
	c.w.T.Helper()
	c.Type(text)
	c.Await(text)
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	_ = c.Settle(ctx, time.Second) // an animation never settles
	c.Type("\r")
}

func TestAgentsWorkHeadlessThroughABaseURL(t *testing.T) {
	for _, agent := range []struct {
		command                  []string
		key, baseURL, basePrefix string
	}{
		{[]string{"claude", "-p", "greet"}, "ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL", ""},
		{[]string{"codex", "exec", "greet"}, "OPENAI_API_KEY", "OPENAI_BASE_URL", "/v1"},
	} {
		t.Run(agent.command[0], func(t *testing.T) {
			w, model := agentWorld(t, agent.command[0], "", mockmodel.Options{Command: writeGreeting})
			w.Setenv(agent.key, realKey)
			w.Setenv(agent.baseURL, model.URL+agent.basePrefix)

			run := w.Bromure(append([]string{"run", "--net", "agent", "--"}, agent.command...)...)
			run.OK().Prints(mockmodel.Reply+"\n").Says("uses the API key from "+agent.key, "bromure review")
			wantGreetingHeldBack(w, model)
			wantKeys(t, model, realKey)
			model.WantOnly(t, "127.0.0.1")
			w.WantNotStored(realKey, proxyPassword)
			log := w.Log()
			wantMetered(t, log)
			wantNoDenials(t, log)
			if len(log.Secrets) != 1 || log.Secrets[0].Name != agent.key || log.Secrets[0].Uses == 0 {
				t.Errorf("the key's uses are logged as %+v", log.Secrets)
			}

			w.Bromure("apply").OK()
			w.WantFile("greeting.txt", "hello from bromure\n")
		})
	}
}

func TestAgentsWorkOnTheirScreensBehindACompanyProxy(t *testing.T) {
	for _, agent := range []struct {
		name, key, ready, quit string
		hosts                  []string
		webSocket              bool
	}{
		{"claude", "ANTHROPIC_API_KEY", claudeReady, "/exit", []string{"api.anthropic.com"}, false},
		{"codex", "OPENAI_API_KEY", codexReady, "/quit", []string{"api.openai.com", "chatgpt.com"}, true},
	} {
		t.Run(agent.name, func(t *testing.T) {
			w, model := agentWorld(t, agent.name, "", mockmodel.Options{Command: writeGreeting})
			w.Setenv(agent.key, realKey)

			// Any dialog would take these keys, and the model would never hear them.
			screen := w.Terminal("run", "--net", "agent", "--", agent.name)
			screen.Await(agent.ready)
			screen.Prompt("please greet the reader")
			screen.Await(mockmodel.Reply)
			w.WantKeptFromGuests(placeholderMark, realKey, proxyPassword)
			screen.Prompt(agent.quit)

			screen.Await("Network")
			wantGreetingHeldBack(w, model)
			wantKeys(t, model, realKey)
			model.WantOnly(t, agent.hosts...)
			if used := slices.ContainsFunc(model.Requests(), func(r mockmodel.Request) bool { return r.WebSocket }); used != agent.webSocket {
				t.Errorf("WebSocket was used: %t", used)
			}
			log := w.Log()
			wantMetered(t, log)
			if cost, _ := log.Cost(); cost == 0 {
				t.Errorf("the agent's default model has no price: %+v", log.Models)
			}
			screen.Type("3")
			screen.Await(agent.key)
			wantIn(t, screen.Text(), agent.hosts[0], log.Models[0].Name)
			screen.Type("1ac")
			screen.Exits(0)
			w.WantFile("greeting.txt", "hello from bromure\n")
		})
	}
}
