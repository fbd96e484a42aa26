package wire

import (
	"encoding/binary"
	"errors"
	"io"
	"sync"
)

// The parts of yamux's framing that a lane has to know. A header holds a version
// (1 byte), a type (1), flags (2), a stream's id (4) and a length (4).
const (
	muxHeaderSize   = 12
	muxData         = 0
	muxWindowUpdate = 1
	muxPing         = 2
	muxReset        = 8
)

// smallBody is the size up to which a copy costs less than a second write.
const smallBody = 4096

var errPing = errors.New("the peer sent a ping, which this protocol has no use for")

// A lane carries yamux's frames and makes up for three things that yamux lacks.
// It can reset a stream; it sends a small frame in one write; and it refuses
// pings, each of which would cost a goroutine until the peer cared to read.
type lane struct {
	io.ReadWriteCloser

	writing sync.Mutex
	// held is the header of a frame whose body is yamux's next write.
	held []byte

	header   []byte
	bodyLeft int64
}

func bodyLength(header []byte) int64 {
	if header[1] != muxData {
		return 0
	}
	return int64(binary.BigEndian.Uint32(header[8:]))
}

func (l *lane) Write(p []byte) (int, error) {
	l.writing.Lock()
	defer l.writing.Unlock()
	if len(l.held) == 0 && len(p) == muxHeaderSize && bodyLength(p) > 0 {
		l.held = append(l.held, p...)
		return len(p), nil
	}
	first, rest := l.held, p
	if len(p) <= smallBody {
		first, rest = append(l.held, p...), nil
	}
	l.held = first[:0]
	for _, part := range [][]byte{first, rest} {
		if len(part) == 0 {
			continue
		}
		if _, err := l.ReadWriteCloser.Write(part); err != nil {
			return 0, err
		}
	}
	return len(p), nil
}

func (l *lane) reset(stream uint32) {
	header := [muxHeaderSize]byte{1: muxWindowUpdate, 3: muxReset}
	binary.BigEndian.PutUint32(header[4:], stream)
	l.writing.Lock()
	defer l.writing.Unlock()
	_, _ = l.ReadWriteCloser.Write(header[:]) // a broken lane ends every stream
}

func (l *lane) Read(p []byte) (int, error) {
	n, err := l.ReadWriteCloser.Read(p)
	for rest := p[:n]; len(rest) > 0; {
		skipped := min(l.bodyLeft, int64(len(rest)))
		l.bodyLeft, rest = l.bodyLeft-skipped, rest[skipped:]
		taken := min(muxHeaderSize-len(l.header), len(rest))
		l.header, rest = append(l.header, rest[:taken]...), rest[taken:]
		if len(l.header) < muxHeaderSize {
			continue
		}
		if l.header[1] == muxPing {
			return 0, errPing
		}
		l.bodyLeft, l.header = bodyLength(l.header), l.header[:0]
	}
	return n, err
}
