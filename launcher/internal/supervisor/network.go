package supervisor

import (
	"context"

	"bromure/guest/wire"
	"bromure/launcher/internal/egress"
	"bromure/launcher/netlog"
)

// maxBrowses bounds how many pages a guest can open on the user's screen.
const maxBrowses = 5

func (s *supervisor) startProxy() (err error) {
	if s.log, err = netlog.Open(s.sandbox.Dir, s.trace); err != nil {
		return err
	}
	s.proxy, err = egress.New(s.plan.Egress, s.log)
	return err
}

func (s *supervisor) answerCall(ctx context.Context, call wire.Call, stream *wire.Stream) {
	s.active.Store(true)
	switch {
	case call.Connect != nil:
		if !s.serveBridge(*call.Connect, stream) {
			s.proxy.Handle(ctx, stream, call.Connect.Name, call.Connect.Port)
		}
	case call.Browse != nil:
		s.browse(call.Browse.URL)
	}
}

// browse passes on the agent's own sign-in page, and no other.
func (s *supervisor) browse(address string) {
	page, err := s.plan.Browser.Check(address)
	if err != nil {
		return
	}
	s.mu.Lock()
	s.browsed++
	tooMany := s.browsed > maxBrowses
	s.mu.Unlock()
	if tooMany {
		return
	}
	if port := page.CallbackPort; port != 0 {
		if err := s.publish(Forward{HostPort: port, GuestPort: port}); err != nil {
			page.URL = page.PasteURL
		}
	}
	s.events.add(Event{Browse: page.URL})
}
