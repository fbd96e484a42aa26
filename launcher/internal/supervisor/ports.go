package supervisor

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"syscall"

	"bromure/detect/config"
	"bromure/guest/wire"
	"bromure/launcher/internal/egress"
)

func (s *supervisor) openPorts(ctx context.Context) error {
	for _, forward := range s.plan.Life.Publish {
		if err := s.publish(forward); err != nil {
			return err
		}
	}
	for _, forward := range s.plan.Life.HostPorts {
		if err := s.lendHostPort(ctx, forward); err != nil {
			return fmt.Errorf("show host port %d in the guest: %w", forward.HostPort, err)
		}
	}
	return nil
}

// lendHostPort goes through the policy, so that the traffic is logged and a deny rule still wins.
func (s *supervisor) lendHostPort(ctx context.Context, forward Forward) error {
	rule, err := config.ParseRule(net.JoinHostPort(egress.HostLoopback, strconv.Itoa(int(forward.HostPort))))
	if err != nil {
		return err
	}
	// A client that wants less network still gets its sandbox, where the port is refused.
	if err := s.proxy.Allow(rule); err != nil && !errors.Is(err, egress.ErrNarrowed) {
		return err
	}
	listen := wire.Listen{Port: forward.GuestPort, To: wire.Connect{Name: egress.HostLoopback, Port: forward.HostPort}}
	_, err = s.guest.Ask(ctx, wire.Request{Listen: &listen})
	return err
}

func listenFor(forward Forward) (*net.TCPListener, error) {
	listener, err := net.ListenTCP("tcp4", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: int(forward.HostPort)})
	switch {
	case errors.Is(err, syscall.EADDRINUSE):
		return nil, fmt.Errorf("port %d is in use on the host; name another, as in HOSTPORT:%d", forward.HostPort, forward.GuestPort)
	case errors.Is(err, syscall.EACCES):
		return nil, fmt.Errorf("port %d needs root on the host; name another, as in 8080:%d", forward.HostPort, forward.GuestPort)
	}
	return listener, err
}

// CheckPorts finds a port that cannot be published before anything slow has been done.
func CheckPorts(forwards []Forward) error {
	for _, forward := range forwards {
		listener, err := listenFor(forward)
		if err != nil {
			return err
		}
		defer listener.Close()
	}
	return nil
}

// publish forwards a port until the sandbox ends. Asking again changes nothing.
func (s *supervisor) publish(forward Forward) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.published[forward] != nil {
		return nil
	}
	listener, err := listenFor(forward)
	if err != nil {
		return err
	}
	s.published[forward] = listener
	go func() {
		for {
			conn, err := listener.AcceptTCP()
			if err != nil {
				return
			}
			s.active.Store(true)
			go func() {
				defer conn.Close()
				if stream, _, err := s.guest.Begin(context.Background(), wire.Request{Dial: &wire.Dial{Port: forward.GuestPort}}); err == nil {
					wire.Join(conn, stream)
				}
			}()
		}
	}()
	return nil
}

// closePorts comes before any client hears of the end, since its next run may want them.
func (s *supervisor) closePorts() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, listener := range s.published {
		listener.Close()
	}
}
