package vhostuser

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"golang.org/x/sys/unix"
)

// Requests, from QEMU's docs/interop/vhost-user.rst.
const (
	getFeatures         = 1
	setFeatures         = 2
	setOwner            = 3
	resetOwner          = 4
	setMemTable         = 5
	setVringNum         = 8
	setVringAddr        = 9
	setVringBase        = 10
	getVringBase        = 11
	setVringKick        = 12
	setVringCall        = 13
	setVringErr         = 14
	getProtocolFeatures = 15
	setProtocolFeatures = 16
	getQueueNum         = 17
	setVringEnable      = 18
)

const (
	// Indirect descriptors, protocol features, and virtio 1.
	features = 1<<28 | 1<<30 | 1<<32
	// Several queues, and acknowledgements.
	protocolFeatures = 1<<0 | 1<<3

	messageHeaderSize = 12
	version           = 1
	isReply           = 1 << 2
	needsReply        = 1 << 3

	maxRegions = 8
	maxPayload = 8 + maxRegions*32
)

type message struct {
	request, flags uint32
	payload        [maxPayload]byte // zero beyond what was sent
	fds            []int
}

// takeFD returns the message's descriptor, or -1 if it has none.
func (m *message) takeFD() int {
	if len(m.fds) == 0 {
		return -1
	}
	fd := m.fds[0]
	m.fds = m.fds[1:]
	return fd
}

func (c *connection) serveMessage() error {
	var m message
	defer func() {
		for _, fd := range m.fds {
			unix.Close(fd)
		}
	}()
	var header [messageHeaderSize]byte
	if err := c.receive(header[:], &m.fds); err != nil {
		return err
	}
	m.request, m.flags = le.Uint32(header[:]), le.Uint32(header[4:])
	size := le.Uint32(header[8:])
	if size > maxPayload {
		return fmt.Errorf("request %d is too large", m.request)
	}
	if err := c.receive(m.payload[:size], &m.fds); err != nil {
		return err
	}
	answer, err := c.obey(&m)
	asks := m.request == getFeatures || m.request == getProtocolFeatures || m.request == getQueueNum || m.request == getVringBase
	if err != nil || !asks && m.flags&needsReply == 0 {
		return err
	}
	reply := le.AppendUint32(le.AppendUint32(le.AppendUint32(nil, m.request), version|isReply), 8)
	return unix.Send(c.socket, le.AppendUint64(reply, answer), unix.MSG_NOSIGNAL)
}

// receive fills buf, and adds the descriptors that came with it to fds.
func (c *connection) receive(buf []byte, fds *[]int) error {
	rights := make([]byte, unix.CmsgSpace(4*maxRegions))
	for len(buf) > 0 {
		n, rightsSize, _, _, err := unix.Recvmsg(c.socket, buf, rights, unix.MSG_CMSG_CLOEXEC)
		switch {
		case errors.Is(err, unix.EINTR):
			continue
		case err != nil:
			return err
		case n == 0:
			return io.EOF
		}
		controls, _ := unix.ParseSocketControlMessage(rights[:rightsSize]) // the kernel wrote it
		for _, control := range controls {
			received, _ := unix.ParseUnixRights(&control) // other messages hold no descriptor
			*fds = append(*fds, received...)
		}
		buf = buf[n:]
	}
	return nil
}

// obey acts on a message and returns its answer; 0 acknowledges.
func (c *connection) obey(m *message) (uint64, error) {
	switch m.request {
	case getFeatures:
		return features, nil
	case getProtocolFeatures:
		return protocolFeatures, nil
	case getQueueNum:
		return uint64(len(c.queues)), nil
	case setFeatures, setProtocolFeatures, setOwner, resetOwner, setVringErr, setVringEnable:
		// QEMU disables a queue only on its way to stopping it.
		return 0, nil
	case setMemTable:
		table := make([]regionInfo, min(le.Uint32(m.payload[:]), maxRegions))
		if _, err := binary.Decode(m.payload[8:], le, table); err != nil {
			return 0, err
		}
		mapped, err := mapMemory(table, m.fds)
		c.memory.unmap()
		c.memory = mapped
		return 0, err
	}
	return c.obeyForQueue(m)
}

func (c *connection) obeyForQueue(m *message) (answer uint64, err error) {
	index, number := m.payload[0], le.Uint32(m.payload[4:])
	if int(index) >= len(c.queues) {
		return 0, fmt.Errorf("request %d is for queue %d of %d", m.request, index, len(c.queues))
	}
	switch q := &c.queues[index]; m.request {
	case setVringNum:
		q.size = number
	case setVringBase:
		q.next = uint16(number)
	case setVringAddr:
		_, err = binary.Decode(m.payload[:], le, &q.addresses)
	case setVringCall:
		replace(&q.call, m.takeFD())
	case setVringKick:
		// QEMU kicks a queue as it starts it, so no earlier request is missed.
		if replace(&q.kick, m.takeFD()); q.kick >= 0 {
			err = unix.SetNonblock(q.kick, true)
		}
	case getVringBase:
		replace(&q.kick, -1)
		answer = uint64(q.next)<<32 | uint64(index)
	default:
		err = fmt.Errorf("request %d is not supported", m.request)
	}
	return answer, err
}
