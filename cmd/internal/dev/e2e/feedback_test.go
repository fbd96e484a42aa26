package e2e

import (
	"testing"

	"bromure/cmd/internal/dev/mockmodel"
)

func TestFeedbackOverAShellGoesToTheAgentAndNotToTheShell(t *testing.T) {
	w, model := agentWorld(t, "codex", "", mockmodel.Options{Command: "echo draft > essay.txt", RefuseWebSocket: true})
	w.Setenv("OPENAI_API_KEY", realKey)
	w.Bromure("run", "--net", "agent", "--", "codex", "exec", "the first prompt").OK()
	model.SetCommand("echo final > essay.txt")

	c := w.Terminal("resume", "--keep", "--", "bash", "--norc")
	c.Type("echo ready-$((6*7))\r")
	c.Await("ready-42")
	c.Type(reviewKey)
	c.Await("Files (1)")
	c.Type("\rrmake it final; touch by-the-shell\r")
	c.Await("1 comment")
	c.Type("R")
	c.Await("The running command is stopped")
	c.Type("Y")
	c.Exits(0)
	if !model.Saw("Comment: make it final") {
		t.Error("the comment never reached the model")
	}
	patch := w.Bromure("diff").OK().Stdout
	wantIn(t, patch, "+final")
	wantNotIn(t, patch, "by-the-shell")
}
