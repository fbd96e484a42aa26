package vhostuser

import (
	"encoding/binary"
	"errors"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"
)

// The layout of a split virtqueue, from section 2.7 of the virtio specification.
const (
	descriptorSize = 16
	flagNext       = 1
	flagWrite      = 2
	flagIndirect   = 4

	ringHeaderSize = 4 // flags, then the index
	usedEntrySize  = 8
	noInterrupt    = 1 // a flag of the available ring

	// maxChain is the longest chain that QEMU's own devices take.
	maxChain = 1024
)

var le = binary.LittleEndian

// queue is one virtqueue. It runs while it has a kick descriptor.
type queue struct {
	size       uint32
	addresses  ringAddresses
	next       uint16 // requests are answered in order, so one index serves both rings
	kick, call int
}

// ringAddresses is the payload of SET_VRING_ADDR.
type ringAddresses struct {
	Queue, Flags                      uint32
	Descriptors, Used, Available, Log uint64
}

// A chain is one request's buffers.
type chain struct {
	request []byte   // a copy, which the guest cannot change while it is parsed
	reply   [][]byte // in the guest's memory
}

// serve answers the requests that are waiting. Later ones come with a new kick,
// so a busy guest cannot starve the other queue or QEMU.
func (q *queue) serve(m memory, device *Device, c *chain) error {
	size := uint64(q.size)
	table := m.atQEMU(q.addresses.Descriptors, size*descriptorSize)
	available := m.atQEMU(q.addresses.Available, ringHeaderSize+size*2)
	used := m.atQEMU(q.addresses.Used, ringHeaderSize+size*usedEntrySize)
	if size == 0 || uint64(len(table)+len(available)+len(used)) != 2*ringHeaderSize+size*(descriptorSize+2+usedEntrySize) {
		return errors.New("a ring lies outside its memory")
	}
	availableHeader, usedHeader := header(available), header(used)
	if availableHeader == nil || usedHeader == nil {
		return errors.New("a ring is misaligned")
	}
	end := uint16(availableHeader.Load() >> 16)
	if uint32(end-q.next) > q.size {
		return errors.New("a ring holds more requests than it has slots")
	}
	for q.next != end {
		slot := uint64(q.next) % size
		head := le.Uint16(available[ringHeaderSize+slot*2:])
		if err := c.gather(m, table, head, device.MaxMessage); err != nil {
			return err
		}
		written, err := device.Handle(c.request, c.reply)
		if err != nil {
			return err
		}
		le.PutUint64(used[ringHeaderSize+slot*usedEntrySize:], uint64(written)<<32|uint64(head))
		q.next++
		usedHeader.Store(uint32(q.next) << 16)
		if availableHeader.Load()&noInterrupt == 0 {
			q.interrupt()
		}
	}
	return nil
}

// header gives a ring's flags and index as one word, whose atomic accesses are
// the memory barriers that the protocol needs. Hosts are little-endian.
func header(ring []byte) *atomic.Uint32 {
	word := unsafe.Pointer(&ring[0])
	if uintptr(word)%4 != 0 {
		return nil
	}
	return (*atomic.Uint32)(word)
}

func (q *queue) interrupt() {
	if q.call >= 0 {
		_, _ = unix.Write(q.call, []byte{1, 0, 0, 0, 0, 0, 0, 0}) // a full counter has interrupted already
	}
}

// gather follows the descriptors from head.
func (c *chain) gather(m memory, table []byte, head uint16, maxMessage int) error {
	c.request, c.reply = c.request[:0], c.reply[:0]
	index, total, indirect := int(head), uint64(0), false
	for range maxChain + 1 {
		if (index+1)*descriptorSize > len(table) {
			return errors.New("a descriptor lies outside its table")
		}
		d := [descriptorSize]byte(table[index*descriptorSize:])
		address, length, flags := le.Uint64(d[:]), uint64(le.Uint32(d[8:])), le.Uint16(d[12:])
		if flags&flagIndirect != 0 {
			if indirect {
				return errors.New("descriptor tables are nested")
			}
			table, index, indirect = m.atGuest(address, length), 0, true
			continue
		}
		if total += length; total > uint64(maxMessage) {
			return errors.New("a request is too large")
		}
		for length > 0 {
			piece := m.atGuest(address, length)
			if len(piece) == 0 {
				return errors.New("a buffer lies outside its memory")
			}
			if flags&flagWrite != 0 {
				c.reply = append(c.reply, piece)
			} else {
				c.request = append(c.request, piece...)
			}
			address, length = address+uint64(len(piece)), length-uint64(len(piece))
		}
		if flags&flagNext == 0 {
			return nil
		}
		index = int(le.Uint16(d[14:]))
	}
	return errors.New("a chain of descriptors does not end")
}
