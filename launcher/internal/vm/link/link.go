// Package link is the host's end of the protocol with a guest.
package link

import (
	"context"
	"errors"
	"fmt"
	"net"
	"syscall"
	"time"

	"bromure/guest/wire"
	"bromure/launcher/internal/vm"
)

// Patience is how long a guest may leave the heartbeat unanswered. A loaded,
// emulated guest can take many seconds, and giving up ends the agent's run.
const Patience = 2 * time.Minute

const (
	heartbeatInterval = 2 * time.Second
	// maxStreams bounds the streams that a guest can make us remember.
	maxStreams = 20_000
	// maxCalls bounds the guest's calls that are being served.
	maxCalls = 2048
	// longestError bounds what a guest can put in an error.
	longestError = 500
)

// A Guest is a running VM that can be asked to do things.
type Guest struct {
	// Share goes out with the set-up.
	Share wire.Share

	machine       vm.Machine
	control, bulk *wire.Session
	life          context.Context
	end           context.CancelCauseFunc
}

// Open takes a machine over. The guest is stopped if it breaks the protocol or
// leaves the heartbeat unanswered for patience.
func Open(machine vm.Machine, patience time.Duration) (*Guest, error) {
	controlLane, bulkLane := machine.Lanes()
	control, controlErr := wire.Client(keptOpen{controlLane})
	bulk, bulkErr := wire.Client(keptOpen{bulkLane})
	if err := errors.Join(controlErr, bulkErr); err != nil {
		machine.Close()
		return nil, err
	}
	g := &Guest{machine: machine, control: control, bulk: bulk}
	g.life, g.end = context.WithCancelCause(context.Background())
	go g.watch()
	go g.beat(patience)
	return g, nil
}

// A lane is closed with its machine. Were it closed when its session fails, the
// guest would shut down, and that would pass for the cause.
type keptOpen struct{ net.Conn }

func (keptOpen) Close() error { return nil }

func (g *Guest) watch() {
	select {
	case <-g.life.Done():
	case <-g.machine.Done():
	case <-g.control.Done():
	case <-g.bulk.Done():
	}
	select {
	case <-g.life.Done():
	case <-g.machine.Done():
		g.end(g.machine.Err())
	case <-time.After(time.Second):
		g.end(errors.New("the guest broke the protocol, so it was stopped"))
	}
	g.machine.Close()
	g.control.Close()
	g.bulk.Close()
}

// beat also keeps the guest's clock right, which stands still while the host sleeps.
func (g *Guest) beat(patience time.Duration) {
	// The lanes take turns, since a guest can stall either alone.
	for lane, other := g.control, g.bulk; ; lane, other = other, lane {
		select {
		case <-g.life.Done():
			return
		case <-time.After(min(heartbeatInterval, patience)):
		}
		if g.control.Streams()+g.bulk.Streams() > maxStreams {
			g.end(errors.New("the guest left too many streams open, so it was stopped"))
		}
		giveUp := time.AfterFunc(patience, func() {
			g.end(fmt.Errorf("the guest did not answer for %s, so it was stopped", patience))
		})
		if stream, _, err := g.beginOn(g.life, lane, wire.Request{Clock: &wire.Clock{UnixNano: time.Now().UnixNano()}}); err != nil {
			g.end(err)
		} else {
			stream.Close()
		}
		giveUp.Stop()
	}
}

// Done is closed when the guest is gone.
func (g *Guest) Done() <-chan struct{} { return g.life.Done() }

// Err says why the guest is gone.
func (g *Guest) Err() error { return context.Cause(g.life) }

// Close cuts the VM's power.
func (g *Guest) Close() error {
	g.end(errors.New("the VM was stopped"))
	return g.machine.Close()
}

// A Refusal is the guest's own account of a failure, and so is not trusted text.
type Refusal struct {
	Reason string
	// Status is 126 or 127 for a command that cannot run, and otherwise 0.
	Status int
	Fault  wire.Fault
}

func (r *Refusal) Error() string { return r.Reason }

// Is lets a guest say that its disk is full, and claim no other kind of error.
func (r *Refusal) Is(target error) bool { return r.Fault == wire.FaultFull && target == syscall.ENOSPC }

// Ask sends a request that ends with its reply.
func (g *Guest) Ask(ctx context.Context, request wire.Request) (wire.Reply, error) {
	stream, reply, err := g.Begin(ctx, request)
	if err == nil {
		stream.Close()
	}
	return reply, err
}

// Begin sends a request, and returns its stream for what follows the reply.
func (g *Guest) Begin(ctx context.Context, request wire.Request) (*wire.Stream, wire.Reply, error) {
	session := g.control
	if request.Export != nil || request.Dial != nil || request.Update != nil || request.Exec != nil && request.Exec.Pristine {
		session = g.bulk
	}
	return g.beginOn(ctx, session, request)
}

func (g *Guest) beginOn(ctx context.Context, session *wire.Session, request wire.Request) (*wire.Stream, wire.Reply, error) {
	limit := int64(wire.MaxReply)
	if request.Read != nil {
		limit += request.Read.Limit
	}
	if g.brokeALane() {
		return nil, wire.Reply{}, g.Blame(nil)
	}
	stream, err := session.Open()
	if err != nil {
		return nil, wire.Reply{}, g.Explain(err)
	}
	defer context.AfterFunc(ctx, func() { stream.Close() })()
	var reply wire.Reply
	if err = wire.WriteMessage(stream, request); err == nil {
		reply, err = wire.ReadMessage[wire.Reply](stream, limit)
	}
	switch {
	case ctx.Err() != nil:
		err = context.Cause(ctx)
	case err != nil:
		err = g.Explain(err)
	case reply.Error != "":
		refusal := &Refusal{Reason: reply.Error[:min(len(reply.Error), longestError)], Fault: reply.Fault}
		if reply.Status == 126 || reply.Status == 127 {
			refusal.Status = reply.Status
		}
		err = refusal
	}
	if err != nil {
		stream.Close()
		return nil, wire.Reply{}, err
	}
	return stream, reply, nil
}

// brokeALane means that the guest is about to be stopped, so the other lane is not used either.
func (g *Guest) brokeALane() bool {
	select {
	case <-g.control.Done():
	case <-g.bulk.Done():
	default:
		return false
	}
	return true
}

// Blame replaces an error with the reason for the VM's end, if it has ended.
func (g *Guest) Blame(err error) error {
	select {
	case <-g.control.Done():
	case <-g.bulk.Done():
	case <-g.life.Done():
	case <-time.After(50 * time.Millisecond):
		return err
	}
	<-g.life.Done()
	return g.Err()
}

// Explain is Blame for an error from reading or writing a stream.
func (g *Guest) Explain(err error) error {
	return g.Blame(fmt.Errorf("the guest sent something unexpected: %w", err))
}

// Serve passes the guest's calls to handle, each in its own goroutine, until the
// guest is gone. The stream is closed when handle returns.
func (g *Guest) Serve(handle func(context.Context, wire.Call, *wire.Stream)) {
	slots := make(chan struct{}, maxCalls)
	for {
		slots <- struct{}{}
		stream, err := g.bulk.Accept()
		if err != nil {
			return
		}
		go func() {
			defer func() { <-slots }()
			defer stream.Close()
			_ = stream.SetReadDeadline(time.Now().Add(time.Minute)) // a broken stream fails the read
			if call, err := wire.ReadMessage[wire.Call](stream, wire.MaxCall); err == nil {
				_ = stream.SetReadDeadline(time.Time{}) // likewise
				handle(g.life, call, stream)
			}
		}()
	}
}
