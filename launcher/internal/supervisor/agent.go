package supervisor

import (
	"context"
	"fmt"
	"io"
	"path"
	"strings"
	"time"

	"bromure/guest/wire"
	"bromure/launcher/internal/agent/bridge"
	"bromure/launcher/internal/agent/conversation"
	"bromure/launcher/internal/vm/boot"
	"bromure/sync/mirror"
)

// An agentRun is what the supervisor has going for an agent.
type agentRun struct {
	bridge       *bridge.Bridge
	conversation *conversation.Session
	stopSaving   context.CancelFunc
}

const (
	// conversationInterval bounds how much of a conversation a crash leaves on the sandbox's disk alone.
	conversationInterval = 30 * time.Second
	conversationPatience = 2 * time.Minute
)

// prepareAgent runs once the guest is set up, just before the command starts.
func (s *supervisor) prepareAgent(ctx context.Context, m *mirror.Mirror) error {
	a := s.plan.Agent
	if a == nil {
		return nil
	}
	for _, capability := range s.begin.Capabilities {
		s.log.Add(capability)
	}
	s.mu.Lock()
	s.agent.bridge = bridge.New(a.Bridges, s.log)
	s.mu.Unlock()

	var files []wire.File
	if file := a.Instructions; file.Path != "" {
		for _, notice := range m.Notices() {
			file.Content = fmt.Appendf(file.Content, "- Hidden from you, and not to be made anew. The user was told: %s\n", strings.Join(strings.Fields(notice), " "))
		}
		files = append(files, file)
	}
	if a.Conversations != nil {
		var memory map[string][]byte
		s.agent.conversation, memory = a.Conversations.Begin(s.sandbox.ID, s.sandbox.Created, s.runAtHome)
		for name, content := range memory {
			files = append(files, wire.File{Path: path.Join(s.sandbox.Project.Home, name), Content: content, Mode: 0o600})
		}
	}
	if len(files) > 0 {
		if _, err := s.guest.Ask(ctx, wire.Request{Write: &wire.Write{Files: files}}); err != nil {
			return fmt.Errorf("give the agent its instructions and memory: %w", err)
		}
	}
	if s.agent.conversation == nil {
		return nil
	}
	if err := s.agent.conversation.Provide(ctx, a.Selection, a.History); err != nil {
		return fmt.Errorf("give the agent its conversations: %w", err)
	}
	var saving context.Context
	saving, s.agent.stopSaving = context.WithCancel(context.Background())
	go s.saveConversationsUntil(saving)
	return nil
}

func (s *supervisor) runAtHome(ctx context.Context, args []string, stdin io.Reader, stdout io.Writer) error {
	return s.guest.Run(ctx, wire.Exec{Args: args, Env: []string{"PATH=" + boot.SystemPath}, Dir: s.sandbox.Project.Home}, stdin, stdout, io.Discard)
}

// saveConversationsUntil drops its failures: the last call of Keep reports any that matter.
func (s *supervisor) saveConversationsUntil(ctx context.Context) {
	for sleep(conversationInterval, ctx.Done()) {
		limited, cancel := context.WithTimeout(ctx, conversationPatience)
		_ = s.agent.conversation.Keep(limited, false)
		cancel()
	}
}

// keepConversations runs once the command has ended, before the last export.
func (s *supervisor) keepConversations() {
	if s.plan.Agent == nil {
		return
	}
	s.agent.bridge.Close()
	if s.agent.conversation == nil {
		return
	}
	s.agent.stopSaving()
	ctx, cancel := context.WithTimeout(context.Background(), conversationPatience)
	defer cancel()
	if err := s.agent.conversation.Keep(ctx, true); err != nil {
		s.events.notice("the conversation may not be there for a later run: " + strings.ReplaceAll(err.Error(), "\n", "; "))
	}
}

// serveBridge reports whether a connection was for a bridged MCP server, and so has been served.
func (s *supervisor) serveBridge(to wire.Connect, stream *wire.Stream) bool {
	if to.Name != bridge.Host || s.plan.Agent == nil {
		return false
	}
	s.mu.Lock()
	b := s.agent.bridge
	s.mu.Unlock()
	if b == nil {
		return true
	}
	if err := b.Serve(to.Port, stream); err != nil {
		s.events.notice(err.Error())
	}
	return true
}
