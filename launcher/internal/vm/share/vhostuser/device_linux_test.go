package vhostuser

import (
	"bytes"
	"encoding/binary"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

// The test machine's memory: two regions that adjoin in the guest, with the
// rings at the start of the first.
const (
	regionSize = 1 << 16
	qemuBase   = 0x7f00_0000_0000
	queueSize  = 8

	tableAt, availableAt, usedAt = 0, 0x1000, 0x2000
	indirectAt, dataAt           = 0x3000, 0x4000
)

type descriptor struct {
	Address     uint64
	Length      uint32
	Flags, Next uint16
}

// machine plays QEMU and its guest, against a device that answers in capitals.
type machine struct {
	t                  *testing.T
	socket, kick, call int
	ram                []byte
	offered            uint16
	ended              chan error
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func shout(request []byte, reply [][]byte) (written int, _ error) {
	for _, buffer := range reply {
		written += copy(buffer, bytes.ToUpper(request[written:]))
	}
	return written, nil
}

func newMachine(t *testing.T) *machine {
	opened := func(fd int, err error) int {
		must(t, err)
		t.Cleanup(func() { unix.Close(fd) })
		return fd
	}
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM, 0)
	m := &machine{t: t, socket: opened(pair[0], err), kick: opened(unix.Eventfd(0, 0)), call: opened(unix.Eventfd(0, 0)), ended: make(chan error, 1)}
	go func() {
		defer unix.Close(pair[1])
		m.ended <- (&Device{Queues: 2, MaxMessage: 4096, Handle: shout}).Serve(pair[1])
	}()
	ram := opened(unix.MemfdCreate("ram", 0))
	must(t, unix.Ftruncate(ram, 2*regionSize))
	m.ram, err = unix.Mmap(ram, 0, 2*regionSize, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	must(t, err)
	t.Cleanup(func() { must(t, unix.Munmap(m.ram)) })

	m.send(setMemTable, []uint64{2, 0, regionSize, qemuBase, 0, regionSize, regionSize, qemuBase + regionSize, regionSize}, ram, ram)
	m.send(setVringNum, []uint64{1 | queueSize<<32})
	m.send(setVringAddr, []uint64{1, qemuBase + tableAt, qemuBase + usedAt, qemuBase + availableAt, 0})
	m.send(setVringCall, []uint64{1}, m.call)
	m.send(setVringKick, []uint64{1}, m.kick)
	return m
}

// send asks for an acknowledgement, and returns it or the answer.
func (m *machine) send(request uint32, payload []uint64, fds ...int) uint64 {
	m.t.Helper()
	message, _ := binary.Append(nil, le, []uint32{request, version | needsReply, uint32(8 * len(payload))})
	message, _ = binary.Append(message, le, payload)
	must(m.t, unix.Sendmsg(m.socket, message, unix.UnixRights(fds...), nil, 0))
	reply := make([]byte, messageHeaderSize+8)
	if n, err := unix.Read(m.socket, reply); n != len(reply) || le.Uint32(reply) != request {
		m.t.Fatalf("request %d: got %x, %v", request, reply[:max(n, 0)], err)
	}
	return le.Uint64(reply[messageHeaderSize:])
}

func (m *machine) put(at int, descriptors ...descriptor) {
	_, err := binary.Encode(m.ram[at:], le, descriptors)
	must(m.t, err)
}

func (m *machine) offer(head uint16) {
	le.PutUint16(m.ram[availableAt+ringHeaderSize+2*int(m.offered%queueSize):], head)
	m.offered++
	header(m.ram[availableAt:]).Store(uint32(m.offered) << 16)
	_, err := unix.Write(m.kick, le.AppendUint64(nil, 1))
	must(m.t, err)
}

// answer waits for the interrupt, and returns the newest used entry.
func (m *machine) answer() (head, length uint32) {
	m.t.Helper()
	_, err := unix.Read(m.call, make([]byte, 8))
	must(m.t, err)
	if used := uint16(header(m.ram[usedAt:]).Load() >> 16); used != m.offered {
		m.t.Fatalf("the used index is %d, want %d", used, m.offered)
	}
	entry := m.ram[usedAt+ringHeaderSize+usedEntrySize*int((m.offered-1)%queueSize):]
	return le.Uint32(entry), le.Uint32(entry[4:])
}

func TestRequestsAreAnsweredAcrossRegionsAndIndirectTables(t *testing.T) {
	m := newMachine(t)
	copy(m.ram[dataAt:], "hello")
	chain := []descriptor{{dataAt, 2, flagNext, 1}, {dataAt + 2, 3, flagNext, 2}, {regionSize - 2, 100, flagWrite, 0}}
	m.put(tableAt, append(chain, descriptor{indirectAt, 3 * descriptorSize, flagIndirect, 0})...)
	m.put(indirectAt, chain...)
	for _, head := range []uint16{0, 3} {
		reply := m.ram[regionSize-2:][:5]
		clear(reply)
		m.offer(head)
		if used, length := m.answer(); used != uint32(head) || length != 5 || string(reply) != "HELLO" {
			t.Errorf("chain %d: chain %d was used, with %d bytes: %q", head, used, length, reply)
		}
	}
	must(t, unix.Shutdown(m.socket, unix.SHUT_RDWR))
	must(t, <-m.ended)
}

func TestTheDeviceStopsAndGoesOnWhereItWas(t *testing.T) {
	m := newMachine(t)
	m.put(tableAt, descriptor{dataAt, 1, 0, 0})
	m.offered = 65530 // so that the indexes wrap around
	m.send(setVringBase, []uint64{1 | uint64(m.offered)<<32})
	for range 3 * queueSize {
		m.offer(0)
		m.answer()
		m.send(setVringEnable, []uint64{1})
		state := m.send(getVringBase, []uint64{1})
		m.offer(0)
		if stopped := m.send(getVringBase, []uint64{1}); stopped != state || state != 1|uint64(m.offered-1)<<32 {
			t.Fatalf("stopped at %#x and then %#x, with %d offered", state, stopped, m.offered)
		}
		m.send(setVringBase, []uint64{state})
		m.send(setVringKick, []uint64{1}, m.kick)
		m.answer()
	}
}

func TestAMalformedRingEndsTheService(t *testing.T) {
	for name, c := range map[string]struct {
		first descriptor
		spoil func(*machine)
		want  string
	}{
		"a circle":                {first: descriptor{dataAt, 0, flagNext, 0}, want: "does not end"},
		"next past the table":     {first: descriptor{dataAt, 1, flagNext, queueSize}, want: "outside its table"},
		"a buffer outside RAM":    {first: descriptor{1<<64 - 1, 2, 0, 0}, want: "outside its memory"},
		"a buffer that runs off":  {first: descriptor{2*regionSize - 1, 2, flagWrite, 0}, want: "outside its memory"},
		"a huge buffer":           {first: descriptor{0, 1<<32 - 1, flagWrite, 0}, want: "too large"},
		"a table that is its own": {first: descriptor{tableAt, descriptorSize, flagIndirect, 0}, want: "nested"},
		"an empty table":          {first: descriptor{indirectAt, 0, flagIndirect, 0}, want: "outside its table"},
		"an index that leaps":     {spoil: func(m *machine) { m.offered = 1000 }, want: "more requests"},
		"a ring that runs off": {want: "outside its memory", spoil: func(m *machine) {
			m.send(setVringAddr, []uint64{1, qemuBase, qemuBase + 2*regionSize - 8, qemuBase + availableAt, 0})
		}},
		"a crooked ring": {want: "misaligned", spoil: func(m *machine) {
			m.send(setVringAddr, []uint64{1, qemuBase, qemuBase + usedAt + 1, qemuBase + availableAt, 0})
		}},
	} {
		t.Run(name, func(t *testing.T) {
			m := newMachine(t)
			if m.put(tableAt, c.first); c.spoil != nil {
				c.spoil(m)
			}
			m.offer(0)
			if err := <-m.ended; err == nil || !strings.Contains(err.Error(), c.want) {
				t.Errorf("got %v, want %q", err, c.want)
			}
		})
	}
}

func FuzzGather(f *testing.F) {
	seed, _ := binary.Append(nil, le, []descriptor{{16, 32, flagIndirect, 0}, {0, 8, flagNext, 1}, {8, 8, flagWrite, 0}})
	f.Add(seed, uint16(0))
	f.Fuzz(func(t *testing.T, ram []byte, head uint16) {
		const limit = 64
		var c chain
		if c.gather(memory{{regionInfo: regionInfo{Size: uint64(len(ram))}, data: ram}}, ram, head, limit) == nil {
			if size := len(c.request) + len(bytes.Join(c.reply, nil)); size > limit {
				t.Errorf("gathered %d bytes", size)
			}
		}
	})
}
