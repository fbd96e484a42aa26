package launcher

import (
	"testing"
	"time"

	"bromure/detect/agent"
)

func TestWhichSandboxHoldsAConversation(t *testing.T) {
	for _, c := range []struct {
		state                State
		age                  time.Duration
		selection            agent.SelectionKind
		stored, newest, want bool
	}{
		{Pending, 0, agent.Picked, true, false, true},
		{Pending, 0, agent.Latest, false, true, false},
		{Decided, 0, agent.Latest, true, true, false},
		{Interrupted, 0, agent.Latest, false, true, true},
		{Interrupted, 0, agent.Named, false, true, false},
		{Running, time.Hour, agent.Named, true, false, true},
		{Running, time.Hour, agent.Picked, true, true, false},
		{Running, time.Hour, agent.Latest, false, true, false},
		{Running, time.Second, agent.Latest, false, true, true},
	} {
		summary := Summary{State: c.state, Created: time.Now().Add(-c.age)}
		if holdsConversation(summary, agent.Selection{Kind: c.selection}, c.stored, c.newest) != c.want {
			t.Errorf("wrong for %+v", c)
		}
	}
}
