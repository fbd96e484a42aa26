package guest

import (
	"io"
	"net"
	"time"
)

// settleKernel sends the first packets of each kind. The kernel rewrites its own
// code after each, to skip the seeding of a hash table from then on. Under
// emulation with several processors, such a rewrite now and then ends in a panic.
// Before a save that only costs another boot; in a run it would end the command.
func settleKernel() {
	for _, address := range []string{"127.0.0.1:0", "[::1]:0"} {
		if server, err := net.ListenPacket("udp", address); err == nil {
			probeOpenAndClosed(server.LocalAddr(), server)
		}
		if server, err := net.Listen("tcp", address); err == nil {
			probeOpenAndClosed(server.Addr(), server)
		}
	}
	time.Sleep(100 * time.Millisecond) // a worker thread does the rewriting
}

func probeOpenAndClosed(address net.Addr, server io.Closer) {
	for range 2 {
		client, err := net.Dial(address.Network(), address.String())
		if err == nil {
			_, _ = io.WriteString(client, "x") // sending is all that matters
			// By then the server has reset a connection, which so leaves no socket behind.
			defer client.Close()
		}
		server.Close()
	}
}
