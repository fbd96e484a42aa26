package e2e

import (
	"syscall"
	"testing"

	"bromure/cmd/internal/dev/mockqueue"
)

func TestAnAnthropicConversationWorksInOneSandbox(t *testing.T) {
	w, queue := newWorld(t), mockqueue.Start()
	t.Cleanup(queue.Close)
	w.Write("hello.txt", "hello\n")
	w.Commit("Start")
	w.Setenv("ANTHROPIC_BASE_URL", queue.URL)
	w.Setenv("ANTHROPIC_ENVIRONMENT_KEY", mockqueue.Key)
	queue.AddSkill("greet", map[string]string{"SKILL.md": "Say hello.\n", "run.sh": "#!/bin/sh\necho greeted\n"})
	worker := w.Start("worker", "anthropic", "--environment-id", mockqueue.Environment, "--max-idle", "10ms", "--net", "none")
	const session = "sesn_1"
	wantCall := func(tool, input, want string) {
		t.Helper()
		call := queue.Ask(session, tool, input)
		w.Eventually("a tool's result", func() bool { return worker.Ended() || len(queue.Results(session, call)) > 0 })
		if got := queue.Results(session, call); len(got) != 1 || got[0].Text != want {
			t.Errorf("%s %s gave %+v, want %q, from %s", tool, input, got, want, worker.result())
		}
	}

	first := queue.Enqueue(session)
	wantCall("write", `{"file_path": "from-claude.txt", "content": "written by the tool\n"}`, "wrote 20 bytes to from-claude.txt")
	wantCall("read", `{"file_path": "/workspace/skills/greet/SKILL.md"}`, "Say hello.\n")
	wantCall("bash", `{"command": "pwd; skills/greet/run.sh; git status -s; echo $USER > ~/note; [ -w skills/greet ] || echo read-only"}`,
		"/workspace\ngreeted\n?? from-claude.txt\nread-only\n")
	wantNotIn(t, w.Bromure("diff", session).OK().Stdout, "skills")
	queue.EndTurn(session)
	w.Eventually("the item to be handed back", func() bool { return queue.Item(first).State == "stopped" })

	resumed := queue.Ask(session, "glob", `{"pattern": "*.txt"}`)
	second := queue.Enqueue(session)
	wantCall("bash", `{"command": "cat ~/note from-claude.txt"}`, "agent\nwritten by the tool\n")
	wantCall("grep", `{"pattern": "^hel+o"}`, "/workspace/hello.txt:1:hello\n")

	cutShort := queue.Ask(session, "bash", `{"command": "touch ~/began; sleep 200; echo late >> from-claude.txt"}`)
	w.Eventually("the command", func() bool { return w.Bromure("exec", session, "--", "sh", "-c", "test -e ~/began").Status == 0 })
	queue.TakeLease(second)
	w.Eventually("the sandbox to stop", func() bool { return w.Sandbox(session).State == "pending" })
	if item := queue.Item(second); item.State == "stopped" || item.Refused != 1 || len(queue.Results(session, cutShort)) > 0 {
		t.Errorf("the lost item is %+v, and its call has the results %v", item, queue.Results(session, cutShort))
	}
	worker.Signal(syscall.SIGTERM)
	worker.Wait().OK().Says("sandbox " + session + " keeps 1 change")
	if len(queue.Results(session, resumed)) != 1 || len(w.Sandboxes()) != 1 {
		t.Errorf("the second item is %+v, and ls shows %+v", queue.Item(second), w.Sandboxes())
	}
	w.WantLanding(session, "from-claude.txt", "written by the tool")
	w.WantAbsent("skills")
	w.WantNotStored(mockqueue.Key, mockqueue.TokenMark)
	w.Settle()
}
