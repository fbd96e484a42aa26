package guest

import (
	"net"
	"net/netip"
	"strings"
	"sync"

	"github.com/miekg/dns"
)

// standInCount is how many addresses of 198.18.0.0/15 are handed out before the
// oldest is used again. It stops short of the guest's own.
const standInCount = 1<<17 - 256

// A nameTable gives each name a stand-in address, without looking anything up.
type nameTable struct {
	mu        sync.Mutex
	addresses map[string]netip.Addr
	names     map[netip.Addr]string
	issued    int
}

func newNameTable() *nameTable {
	return &nameTable{addresses: map[string]netip.Addr{}, names: map[netip.Addr]string{}}
}

func (t *nameTable) addressOf(name string) netip.Addr {
	name = strings.ToLower(strings.TrimSuffix(name, "."))
	if name == "localhost" || strings.HasSuffix(name, ".localhost") {
		return netip.AddrFrom4([4]byte{127, 0, 0, 1})
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if address, ok := t.addresses[name]; ok {
		return address
	}
	n := t.issued%standInCount + 1
	t.issued++
	address := netip.AddrFrom4([4]byte{198, 18 + byte(n>>16), byte(n >> 8), byte(n)})
	if previous, ok := t.names[address]; ok {
		delete(t.addresses, previous)
	}
	t.addresses[name], t.names[address] = address, name
	return address
}

// nameOf returns the name behind a stand-in, and any other address as it is.
func (t *nameTable) nameOf(address netip.Addr) string {
	t.mu.Lock()
	defer t.mu.Unlock()
	if name, ok := t.names[address]; ok {
		return name
	}
	return address.String()
}

// ServeDNS answers A questions, and says that there are no other records.
func (t *nameTable) ServeDNS(w dns.ResponseWriter, query *dns.Msg) {
	answer := new(dns.Msg).SetReply(query)
	answer.Authoritative, answer.RecursionAvailable = true, true
	for _, question := range answer.Question {
		if question.Qtype == dns.TypeA {
			answer.Answer = append(answer.Answer, &dns.A{
				Hdr: dns.RR_Header{Name: question.Name, Rrtype: dns.TypeA, Class: dns.ClassINET, Ttl: 60},
				A:   t.addressOf(question.Name).AsSlice(),
			})
		}
	}
	_ = w.WriteMsg(answer) // the client asks again
}

func serveDNS(names *nameTable) error {
	address := netip.AddrPortFrom(stubAddress(), 53)
	packets, err := net.ListenUDP("udp4", net.UDPAddrFromAddrPort(address))
	if err != nil {
		return err
	}
	streams, err := net.ListenTCP("tcp4", net.TCPAddrFromAddrPort(address))
	if err != nil {
		return err
	}
	for _, server := range []*dns.Server{{PacketConn: packets, Handler: names}, {Listener: streams, Handler: names}} {
		go func() { _ = server.ActivateAndServe() }() // it serves until the VM ends
	}
	return nil
}
