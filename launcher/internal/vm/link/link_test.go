package link

import (
	"context"
	"errors"
	"io"
	"net"
	"strings"
	"sync"
	"testing"
	"time"

	"bromure/guest/wire"
)

// A pretendMachine's guest is whatever the test does with the far ends of its lanes.
type pretendMachine struct {
	control, bulk       net.Conn
	farControl, farBulk net.Conn
	done                chan struct{}
	stop                func()
}

func (m *pretendMachine) Lanes() (control, bulk net.Conn) { return m.control, m.bulk }
func (m *pretendMachine) Done() <-chan struct{}           { return m.done }
func (m *pretendMachine) Err() error                      { return errors.New("the power went") }
func (m *pretendMachine) Close() error                    { m.stop(); return nil }

func open(t *testing.T, patience time.Duration) (*Guest, *pretendMachine) {
	t.Helper()
	m := &pretendMachine{done: make(chan struct{})}
	m.control, m.farControl = net.Pipe()
	m.bulk, m.farBulk = net.Pipe()
	m.stop = sync.OnceFunc(func() { m.control.Close(); m.bulk.Close(); close(m.done) })
	guest, err := Open(m, patience)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { guest.Close() })
	return guest, m
}

// answer serves a lane, with respond writing whatever follows each request.
func answer(lane net.Conn, respond func(*wire.Stream)) {
	session, _ := wire.Server(lane)
	for {
		stream, err := session.Accept()
		if err != nil {
			return
		}
		_, _ = wire.ReadMessage[wire.Request](stream, wire.MaxRequest)
		respond(stream)
		stream.Close()
	}
}

func replying(reply wire.Reply, then string) func(*wire.Stream) {
	return func(stream *wire.Stream) {
		_ = wire.WriteMessage(stream, reply)
		_, _ = io.WriteString(stream, then)
	}
}

func wantError(t *testing.T, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Errorf("got %v, want an error with %q", err, part)
	}
}

func TestAGuestThatHangsIsStopped(t *testing.T) {
	guest, machine := open(t, 50*time.Millisecond)
	_, err := guest.Ask(t.Context(), wire.Request{Sync: &wire.Sync{}})
	wantError(t, err, "did not answer")
	<-machine.Done()
}

func TestAGuestThatStallsOneLaneIsStopped(t *testing.T) {
	guest, machine := open(t, 200*time.Millisecond)
	go answer(machine.farControl, replying(wire.Reply{}, ""))
	_, _, err := guest.Begin(t.Context(), wire.Request{Export: &wire.Export{}})
	wantError(t, err, "did not answer")
	<-machine.Done()
}

func TestAGuestThatSendsGarbageIsStopped(t *testing.T) {
	guest, machine := open(t, time.Hour)
	go func() { _, _ = io.WriteString(machine.farBulk, strings.Repeat("garbage", 100)) }()
	<-machine.Done()
	wantError(t, guest.Err(), "broke the protocol")
}

func TestGarbageOnOneLaneEndsTheUseOfTheOther(t *testing.T) {
	guest, machine := open(t, time.Hour)
	go answer(machine.farBulk, replying(wire.Reply{}, ""))
	go func() { _, _ = io.WriteString(machine.farControl, strings.Repeat("garbage", 100)) }()
	<-guest.control.Done()
	_, _, err := guest.Begin(t.Context(), wire.Request{Export: &wire.Export{}})
	wantError(t, err, "broke the protocol")
}

func TestTheEndOfTheVMExplainsABrokenRequest(t *testing.T) {
	guest, machine := open(t, time.Hour)
	go answer(machine.farControl, func(*wire.Stream) { machine.Close() })
	_, err := guest.Ask(t.Context(), wire.Request{Sync: &wire.Sync{}})
	wantError(t, err, "the power went")
}

func TestARefusalIsBounded(t *testing.T) {
	guest, machine := open(t, time.Hour)
	go answer(machine.farControl, replying(wire.Reply{Error: strings.Repeat("x", 10_000), Status: 1}, ""))
	_, err := guest.Ask(t.Context(), wire.Request{Sync: &wire.Sync{}})
	if refusal, ok := errors.AsType[*Refusal](err); !ok || len(refusal.Reason) != longestError || refusal.Status != 0 {
		t.Errorf("got %#v", err)
	}
}

func TestBadAnswersToACommandAreErrors(t *testing.T) {
	for want, respond := range map[string]func(*wire.Stream){
		"past the limit":      replying(wire.Reply{Content: make([]byte, wire.MaxReply)}, ""),
		"malformed frame":     replying(wire.Reply{}, "\x09\x00\x00"),
		"unexpected: EOF":     replying(wire.Reply{}, ""),
		"ended with status 7": replying(wire.Reply{}, "\x04\x00\x01\x07"),
	} {
		guest, machine := open(t, time.Hour)
		go answer(machine.farControl, respond)
		wantError(t, guest.Run(context.Background(), wire.Exec{Args: []string{"true"}}, nil, io.Discard, io.Discard), want)
	}
}
