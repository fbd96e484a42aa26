package guest

import (
	"net"
	"time"

	"bromure/guest/wire"
)

// listen serves both families, since a client may take localhost for either.
func (s *server) listen(request wire.Listen) error {
	if err := s.networkReady(); err != nil {
		return err
	}
	listener, err := net.ListenTCP("tcp4", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: int(request.Port)})
	if err != nil {
		return err
	}
	relay := func(conn *net.TCPConn) {
		if stream, err := s.connect(request.To.Name, request.To.Port); err == nil {
			wire.Join(conn, stream)
		}
	}
	go acceptAll(listener, relay)
	if listener, err := net.ListenTCP("tcp6", &net.TCPAddr{IP: net.IPv6loopback, Port: int(request.Port)}); err == nil {
		go acceptAll(listener, relay)
	}
	return nil
}

// acceptAll handles each connection in a goroutine of its own, and then closes it.
func acceptAll(listener *net.TCPListener, handle func(*net.TCPConn)) {
	for {
		conn, err := listener.AcceptTCP()
		if err != nil {
			time.Sleep(10 * time.Millisecond) // out of descriptors, for now
			continue
		}
		go func() {
			defer conn.Close()
			handle(conn)
		}()
	}
}
