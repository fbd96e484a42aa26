package plan

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"bromure/detect/agent"
	"bromure/guest/wire"
	"bromure/launcher/internal/agent/bridge"
	"bromure/launcher/internal/agent/conversation"
	"bromure/launcher/internal/plan/provision"
)

// Agent is what a supervisor does for an agent beyond running it.
type Agent struct {
	// Instructions, unless it has no path, ends in a list to which the supervisor adds what was hidden.
	Instructions wire.File
	Bridges      []bridge.Server

	// Conversations is nil if none are kept.
	Conversations *conversation.Store
	Selection     agent.Selection
	History       conversation.History
}

func (in Input) agent(provided provision.Result) *Agent {
	own, profile := provided.Personal, in.Profile()
	if own == nil {
		return nil
	}
	in.noticeOnce(own.Remarks)
	a := &Agent{Instructions: own.Instructions, Bridges: own.Bridges}
	if profile == nil {
		return a
	}
	store := provision.Conversations(in.Host, in.Project, *profile)
	if err := store.Check(); err != nil {
		in.Notice("conversations are not kept: " + err.Error())
	} else if len(store.Folders) > 0 {
		store.Secrets = provided.Withheld
		a.Conversations, a.Selection, a.History = store, profile.Conversations.Selects(in.Args[1:]), in.history()
	}
	return a
}

func (in Input) history() conversation.History {
	switch {
	case !in.resumed():
		return conversation.NewSandbox
	case in.changesAgent():
		return conversation.OtherAgent
	}
	return conversation.SameAgent
}

// changesAgent reports whether the command is another agent than the sandbox's last.
func (in Input) changesAgent() bool {
	profile := in.Profile()
	return profile != nil && profile.Name != in.Sandbox.Agent
}

// noticeOnce gives the user those of the lines that no earlier run has.
func (in Input) noticeOnce(lines []string) {
	dir := filepath.Join(in.Dirs.State, "said")
	for _, line := range lines {
		sum := sha256.Sum256([]byte(line))
		_ = os.MkdirAll(dir, 0o700) // without its mark, a line is only said again
		mark, err := os.OpenFile(filepath.Join(dir, fmt.Sprintf("%x", sum[:12])), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		if err == nil {
			mark.Close()
		}
		if !errors.Is(err, fs.ErrExist) {
			in.Notice(line)
		}
	}
}
