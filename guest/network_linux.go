package guest

import (
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"net/netip"

	"github.com/google/nftables"
	"github.com/google/nftables/expr"
	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"bromure/guest/wire"
)

// The VM has no network card. Every address is routed to the loopback device,
// where one rule hands TCP to relayPort, and so to the host.
const relayPort = 61001 // just past the kernel's range for outgoing connections

// stubAddress is the guest's own address, and its name server's.
func stubAddress() netip.Addr { return netip.AddrFrom4([4]byte{198, 19, 255, 254}) }

// A connector opens a connection through the host.
type connector func(name string, port uint16) (*wire.Stream, error)

func startNetwork(connect connector) error {
	if err := routeToLoopback(); err != nil {
		return fmt.Errorf("set up routes: %w", err)
	}
	if err := redirectTCP(); err != nil {
		return fmt.Errorf("redirect TCP: %w", err)
	}
	names := newNameTable()
	if err := serveDNS(names); err != nil {
		return err
	}
	listener, err := net.ListenTCP("tcp4", &net.TCPAddr{Port: relayPort})
	if err != nil {
		return err
	}
	go acceptAll(listener, func(conn *net.TCPConn) { relayConnection(conn, names, connect) })
	return nil
}

func routeToLoopback() error {
	loopback, err := netlink.LinkByName("lo")
	if err != nil {
		return err
	}
	own := net.IP(stubAddress().AsSlice())
	return errors.Join(
		netlink.LinkSetUp(loopback),
		netlink.AddrAdd(loopback, &netlink.Addr{IPNet: &net.IPNet{IP: own, Mask: net.CIDRMask(32, 32)}}),
		netlink.RouteAdd(&netlink.Route{
			LinkIndex: loopback.Attrs().Index,
			Dst:       &net.IPNet{IP: net.IPv4zero.To4(), Mask: net.CIDRMask(0, 32)},
			Src:       own,
		}),
	)
}

func redirectTCP() error {
	const destinationOffset = 16 // in an IPv4 header
	conn := &nftables.Conn{}
	table := conn.AddTable(&nftables.Table{Family: nftables.TableFamilyIPv4, Name: "bromure"})
	chain := conn.AddChain(&nftables.Chain{
		Name: "output", Table: table, Type: nftables.ChainTypeNAT,
		Hooknum: nftables.ChainHookOutput, Priority: nftables.ChainPriorityNATDest,
	})
	notTo := func(prefix ...byte) []expr.Any {
		return []expr.Any{
			&expr.Payload{DestRegister: 1, Base: expr.PayloadBaseNetworkHeader, Offset: destinationOffset, Len: uint32(len(prefix))},
			&expr.Cmp{Op: expr.CmpOpNeq, Register: 1, Data: prefix},
		}
	}
	rule := append(notTo(127), notTo(stubAddress().AsSlice()...)...)
	rule = append(rule,
		// Networks that the guest makes for itself have devices of their own.
		&expr.Meta{Key: expr.MetaKeyOIFTYPE, Register: 1},
		&expr.Cmp{Op: expr.CmpOpEq, Register: 1, Data: binary.NativeEndian.AppendUint16(nil, unix.ARPHRD_LOOPBACK)},
		&expr.Meta{Key: expr.MetaKeyL4PROTO, Register: 1},
		&expr.Cmp{Op: expr.CmpOpEq, Register: 1, Data: []byte{unix.IPPROTO_TCP}},
		&expr.Immediate{Register: 1, Data: binary.BigEndian.AppendUint16(nil, relayPort)},
		&expr.Redir{RegisterProtoMin: 1},
	)
	conn.AddRule(&nftables.Rule{Table: table, Chain: chain, Exprs: rule})
	return conn.Flush()
}

func relayConnection(conn *net.TCPConn, names *nameTable, connect connector) {
	destination, err := originalDestination(conn)
	if err != nil {
		return
	}
	stream, err := connect(names.nameOf(destination.Addr()), destination.Port())
	if err != nil {
		return
	}
	wire.Join(conn, stream)
}

func originalDestination(conn *net.TCPConn) (destination netip.AddrPort, err error) {
	raw, err := conn.SyscallConn()
	if err != nil {
		return destination, err
	}
	_ = raw.Control(func(fd uintptr) { // fails only on a closed connection
		// Any call that fetches 16 bytes will do for a sockaddr_in.
		var option *unix.IPv6Mreq
		if option, err = unix.GetsockoptIPv6Mreq(int(fd), unix.SOL_IP, unix.SO_ORIGINAL_DST); err == nil {
			address := option.Multiaddr
			destination = netip.AddrPortFrom(netip.AddrFrom4([4]byte(address[4:8])), binary.BigEndian.Uint16(address[2:4]))
		}
	})
	return destination, err
}

// dialLoopback tries both families, since a dev server may listen on either.
func dialLoopback(port uint16) (*net.TCPConn, error) {
	conn, err := net.DialTCP("tcp4", nil, &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: int(port)})
	if err != nil {
		return net.DialTCP("tcp6", nil, &net.TCPAddr{IP: net.IPv6loopback, Port: int(port)})
	}
	return conn, nil
}
