//go:build long

package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"bromure/cmd/internal/dev/mockmodel"
	"bromure/launcher/netlog"
)

func claudeHeadless(flags ...string) []string {
	return append(append([]string{"run", "--net", "agent"}, flags...), "--", "claude", "-p", "greet")
}

func codexHeadless(flags ...string) []string {
	return append(append([]string{"run", "--net", "agent"}, flags...), "--", "codex", "exec", "greet")
}

func TestClaudeUsesABearerTokenOnItsOwnPathsAlone(t *testing.T) {
	w, model := agentWorld(t, "claude", "", mockmodel.Options{Command: writeGreeting + `
		curl -sS -H "Authorization: Bearer $ANTHROPIC_AUTH_TOKEN" -d {} https://api.anthropic.com/v1/files
		curl -sS -H "Authorization: Bearer another-key" -d {} https://api.anthropic.com/v1/messages`})
	w.Setenv("ANTHROPIC_AUTH_TOKEN", realKey)
	w.Bromure(claudeHeadless()...).OK().Says("ANTHROPIC_AUTH_TOKEN (kept on the host)")
	wantGreetingHeldBack(w, model)
	wantKeys(t, model, realKey)
	w.WantNotStored(realKey)
	for _, refusal := range []string{"only on the paths that the agent needs", "a key that is not this sandbox"} {
		if !model.Saw(refusal) {
			t.Errorf("the agent was not told %q", refusal)
		}
	}
}

func TestClaudeSubscriptionTokenIsPassedAsItIsAndTunnelled(t *testing.T) {
	w, model := agentWorld(t, "claude", "", mockmodel.Options{Command: writeGreeting})
	var login struct{ ClaudeAiOauth struct{ AccessToken string } }
	must(t, json.Unmarshal(model.ClaudeLogin(time.Hour), &login))
	w.Setenv("CLAUDE_CODE_OAUTH_TOKEN", login.ClaudeAiOauth.AccessToken)

	w.Bromure(claudeHeadless()...).OK().Says("that real token is in the VM")
	wantGreetingHeldBack(w, model)
	wantKeys(t, model, login.ClaudeAiOauth.AccessToken)
	log := w.Log()
	if wantHost(t, log, "api.anthropic.com", netlog.Allowed); len(log.Models)+len(log.Secrets) > 0 {
		t.Errorf("the traffic was read: %+v", log)
	}
}

func TestClaudeSignsInOnceInsideTheVM(t *testing.T) {
	w, model := agentWorld(t, "claude", "", mockmodel.Options{Command: writeGreeting})
	hostLogin := string(model.ClaudeLogin(time.Hour))
	w.Write(w.Home+"/.claude/.credentials.json", hostLogin)
	w.Bromure(claudeHeadless()...).Refuses(125, "claude has no credential")

	opened := w.Root + "/opened"
	w.WriteMode(w.Root+"/browser", fmt.Sprintf("#!/bin/sh\nprintf %%s \"$1\" >%s.new && mv %[1]s.new %[1]s\n", opened), 0o755)
	w.Setenv("BROWSER", w.Root+"/browser")
	screen := w.Terminal("run", "--net", "agent", "--keep", "--", "claude")
	screen.Await("real token is in the VM")
	w.Eventually("the browser to open", func() bool { return w.Exists(opened) })
	consent(t, w.Read(opened))
	screen.Await(claudeReady)
	screen.Prompt("please greet the reader")
	screen.Await(mockmodel.Reply)
	screen.Prompt("/exit")
	screen.Exits(0)
	wantGreetingHeldBack(w, model)

	// Another repository has no sign-in. In this one, what one run refreshes serves another that is under way.
	other, midTurn := w.In(w.Root+"/other"), newGate(t)
	other.Write(other.Dir+"/README.md", "Another project.\n")
	other.Bromure(claudeHeadless()...).Refuses(125, "claude has no credential")
	model.Sites.Handle("api.anthropic.com/gate", midTurn)
	model.SetCommand("curl -sS https://api.anthropic.com/gate; sleep 3")
	waiting := w.Start(claudeHeadless("--discard")...)
	waiting.Stdin.Close()
	w.Eventually("the agent to be in its tool call", func() bool { return midTurn.Holds() == 1 || waiting.Ended() })
	model.SetCommand("")
	model.ExpireTokens()
	w.Bromure(claudeHeadless("--discard")...).OK().Prints(mockmodel.Reply + "\n").Says("its real token is in the VM")
	midTurn.Open()
	waiting.Wait().OK().Prints(mockmodel.Reply + "\n")
	if worked, refused := model.Refreshes(); worked != 1 || refused != 0 {
		t.Errorf("%d refreshes worked and %d were refused, want 1 and 0", worked, refused)
	}
	w.WantFile(w.Home+"/.claude/.credentials.json", hostLogin)
	wantNotIn(t, hostLogin, model.Keys()...)
	model.WantOnly(t, "api.anthropic.com", "platform.claude.com")
}

// consent does what the browser does once the user has agreed on a sign-in page.
func consent(t *testing.T, page string) {
	t.Helper()
	address, err := url.Parse(page)
	must(t, err)
	callback := address.Query().Get("redirect_uri")
	if !strings.HasPrefix(callback, "http://localhost:") {
		t.Fatalf("%s calls nothing back", page)
	}
	answer := url.Values{"code": {mockmodel.SignInCode}, "state": {address.Query().Get("state")}}
	browser := http.Client{
		Transport: &http.Transport{}, Timeout: usualPatience,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	response, err := browser.Get(callback + "?" + answer.Encode())
	must(t, err)
	response.Body.Close()
}

func TestCodexUsesTheHostsChatGPTLoginThroughPlaceholders(t *testing.T) {
	w, model := agentWorld(t, "codex", "", mockmodel.Options{Command: writeGreeting})
	w.Write(w.Home+"/.codex/auth.json", string(model.ChatGPTLogin(-time.Minute)))

	screen := w.Terminal("run", "--keep", "--", "codex")
	screen.Await(codexReady)
	screen.Prompt("please greet the reader")
	screen.Await(mockmodel.Reply)
	w.WantKeptFromGuests(mockmodel.AccountID, mockmodel.TokenMark)
	screen.Prompt("/quit")
	screen.Exits(0)

	wantGreetingHeldBack(w, model)
	w.WantNotStored(mockmodel.TokenMark)
	wantMetered(t, w.Log())
	wantNoDenials(t, w.Log())
	wantIn(t, w.Read(w.Home+"/.codex/auth.json"), model.Keys()...)
}

func TestTwoSandboxesAndTheHostShareSingleUseRefreshTokens(t *testing.T) {
	// Without a WebSocket, each model call has to bring a good token.
	w, model := agentWorld(t, "codex", "", mockmodel.Options{
		Command: "curl -sS https://gate.example.com/; " + writeGreeting, RefuseWebSocket: true,
	})
	midTurn := newGate(t)
	model.Sites.Handle("gate.example.com/", midTurn)
	login := w.Home + "/.codex/auth.json"
	w.Write(login, string(model.ChatGPTLogin(-time.Minute)))

	var runs []*job
	for _, name := range []string{"one", "two"} {
		runs = append(runs, w.Start(codexHeadless("--name", name, "--allow", "gate.example.com")...))
		runs[len(runs)-1].Stdin.Close()
	}
	w.Eventually("both agents to be in their tool call", func() bool { return midTurn.Holds() == 2 })
	refreshAsCodexDoes(w, model, login)
	model.ExpireTokens()
	midTurn.Open()
	for _, run := range runs {
		run.Wait().OK().Prints(mockmodel.Reply + "\n")
	}
	refreshAsCodexDoes(w, model, login)

	// The sandboxes refreshed once between them at each expiry.
	if worked, refused := model.Refreshes(); worked != 4 || refused != 0 {
		t.Errorf("%d refreshes worked and %d were refused, want 4 and 0", worked, refused)
	}
	w.WantNotStored(mockmodel.TokenMark)
}

// refreshAsCodexDoes spends the refresh token in a login file, and saves the new tokens there.
func refreshAsCodexDoes(w *world, model *internet, file string) {
	w.T.Helper()
	type tokens struct {
		Access  string `json:"access_token"`
		Refresh string `json:"refresh_token"`
	}
	var login struct{ Tokens tokens }
	must(w.T, json.Unmarshal([]byte(w.Read(file)), &login))
	grant, err := json.Marshal(tokens{Refresh: login.Tokens.Refresh})
	must(w.T, err)
	response, err := http.Post(model.URL+"/oauth/token", "application/json", bytes.NewReader(grant))
	must(w.T, err)
	defer response.Body.Close()
	var fresh tokens
	if err := json.NewDecoder(response.Body).Decode(&fresh); err != nil || fresh.Refresh == "" {
		w.T.Fatalf("the host has been signed out: %s, %v", response.Status, err)
	}
	w.Write(file, strings.NewReplacer(login.Tokens.Access, fresh.Access, login.Tokens.Refresh, fresh.Refresh).Replace(w.Read(file)))
}

func TestBudgetStopsAnAgentAndKeepsItsWork(t *testing.T) {
	for agent, command := range map[string]func(...string) []string{"claude": claudeHeadless, "codex": codexHeadless} {
		t.Run(agent, func(t *testing.T) {
			w, model := agentWorld(t, agent, "", mockmodel.Options{Command: writeGreeting})
			w.Setenv("ANTHROPIC_API_KEY", realKey)
			w.Setenv("OPENAI_API_KEY", realKey)

			run := w.Bromure(command("--budget", "100 tokens")...).Fails()
			t.Log(run)
			wantIn(t, run.Stdout+run.Stderr, "budget")
			if log := w.Log(); log.Tokens() != mockmodel.InputTokens+mockmodel.OutputTokens || model.Saw("wrote 42") {
				t.Errorf("a second call got through: %+v", log.Models)
			}
			w.Bromure("apply").OK()
			w.WantFile("greeting.txt", "hello from bromure\n")
		})
	}
}

func TestConfigTurnsClaudesPromptsBackOn(t *testing.T) {
	w, model := agentWorld(t, "claude", "prompts = true", mockmodel.Options{Command: writeGreeting})
	w.Setenv("ANTHROPIC_API_KEY", realKey)

	screen := w.Terminal("run", "--net", "agent", "--keep", "--", "claude")
	screen.Await("❯")
	wantNotIn(t, screen.Text(), claudeReady, "auto mode on")
	screen.Prompt("please greet the reader")
	screen.Await("Do you want to proceed?")
	if model.Saw("wrote 42") {
		t.Error("the command ran unasked")
	}
	screen.Type("\r")
	screen.Await(mockmodel.Reply)
	screen.Prompt("/exit")
	screen.Exits(0)
	wantGreetingHeldBack(w, model)
}

func TestConfigTurnsCodexsInnerSandboxBackOn(t *testing.T) {
	w, model := agentWorld(t, "codex", "prompts = true", mockmodel.Options{
		Command: writeGreeting + `; touch /var/tmp/outside || echo "confined $((6*7))"`,
	})
	w.Setenv("OPENAI_API_KEY", realKey)

	run := w.Bromure(codexHeadless()...).OK().Says("sandbox: workspace-write")
	if !model.Saw("confined 42") {
		t.Errorf("the command was not run and confined in %s", run)
	}
	wantGreetingHeldBack(w, model)
}
