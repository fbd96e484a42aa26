//go:build long

package e2e

import (
	"strings"
	"syscall"
	"testing"
)

func TestAWorkerFollowsASessionMadeByOpenAIsSDK(t *testing.T) {
	w, api, model := openAIWorld(t, `echo "written in $(pwd -P)" > /workspace/from-openai.txt; echo "keys $(env | grep -c sk-invented)"`)
	program := w.Root + "/session"
	must(t, build([]string{"CGO_ENABLED=0"}, "go", "build", "-C", "cmd/internal/dev/e2e/testdata/sdk/session", "-o", program, "."))
	session := strings.TrimSpace(w.Do(w.Command(program)).OK().Stdout)

	worker := w.Start("worker", "openai", session)
	w.AwaitExecutor(worker, api, 1)
	w.Harness(model, noiseEnv(api)...)
	if !model.Saw("keys 0") {
		t.Error("the command did not run, or had a key")
	}
	w.WantKeptFromGuests("from-openai.txt", executorKey, applicationKey)
	api.SetSession("")
	worker.Wait().OK().Says("the session is over")
	w.WantNotStored(executorKey, applicationKey)
	w.WantLanding("env_1", "from-openai.txt", "written in /workspace")
	w.Settle()
}

func TestAWorkerWithNoSessionServesAHarnessDirectly(t *testing.T) {
	w, api, model := openAIWorld(t, `cat /opt/team/SKILL.md > /workspace/from-openai.txt; touch /opt/team/new`)
	w.Write(w.Root+"/team/SKILL.md", "Say hello.\n")
	remote := []string{"worker", "openai", "--remote", api.RemoteURL(), "--environment-id", "env_1"}
	worker := w.Start(append(remote, "--capabilities", w.Root+"/team", "--capability-directory", "/opt/team")...)
	w.AwaitExecutor(worker, api, 1)
	var gate string
	for _, p := range w.Processes() {
		for _, arg := range p.Args {
			if url, found := strings.CutPrefix(arg, "--connect="); found {
				gate = url
			}
		}
	}
	if gate == "" {
		t.Skip("this test reads the forwarder's arguments in /proc")
	}
	w.Harness(model, "CODEX_EXEC_SERVER_URL="+gate)
	if !model.Saw("Read-only file system") {
		t.Error("the capability directory could be written")
	}
	worker.Signal(syscall.SIGKILL)
	w.Settle()
	w.WantLanding("env_1", "from-openai.txt", "Say hello.")

	w.Write("skills/.env", "TOKEN=private\n")
	w.Bromure(append(remote, "--capability-directory", "/workspace/skills")...).Exits(1).Says(".env is kept from the VM")
	w.WantNotStored("TOKEN=private")
	w.Setenv("OPENAI_EXECUTOR_API_KEY", "sk-wrong")
	w.Bromure(remote...).Exits(1).Says("401", "check the environment key")
	// The sandbox has a codex already, which a later attach must not settle for.
	w.Configure("[agents.codex]\nversion = \"0.0.0-unpublished\"\n")
	wantNotIn(t, w.Bromure(remote...).Exits(1).Says("codex").Stderr, "is attaching")
	w.Settle()
}
