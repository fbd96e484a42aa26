package frames

import (
	"bufio"
	"encoding/binary"
	"io"

	"bromure/launcher/internal/egress/mask"
)

const (
	pieceSize       = 32 << 10
	policyViolation = 1008
)

// A Relay says what to do with one connection's messages. All fields are required.
type Relay struct {
	// Secrets are masked in all that the server sends.
	Secrets *mask.Set
	// Sent and Received see the data of the client's and the server's messages.
	Sent, Received func(data []byte)
	// Refuse is asked before each message from the client. If it returns a
	// text, the client gets that as the last message and the connection closes.
	Refuse func() (text []byte)
}

// Run relays until either side ends, and closes both.
func (r Relay) Run(client, server io.ReadWriteCloser) {
	defer client.Close()
	refusal := make(chan []byte, 1)
	go func() {
		refusal <- r.toServer(bufio.NewReader(client), bufio.NewWriter(server))
		server.Close()
		// A client that is still writing would never get to read the refusal.
		_, _ = io.Copy(io.Discard, client) // it ends when the client does
	}()
	out := bufio.NewWriter(client)
	betweenMessages := r.toClient(bufio.NewReader(server), out)
	server.Close()
	select {
	case text := <-refusal:
		if text != nil && betweenMessages && writeFrame(out, opText, true, text) == nil {
			_ = writeFrame(out, opClose, true, binary.BigEndian.AppendUint16(nil, policyViolation)) // the client may have gone
		}
	default:
	}
}

// toServer copies frames unchanged, until an error or a refusal.
func (r Relay) toServer(in *bufio.Reader, out *bufio.Writer) (refusal []byte) {
	buffer := make([]byte, pieceSize)
	for {
		h, err := readHeader(in)
		if err != nil {
			return nil
		}
		if !h.control() && h.opcode != opContinuation {
			if text := r.Refuse(); text != nil {
				return text
			}
		}
		_, _ = out.Write(h.bytes()) // Flush reports the error
		offset := 0
		err = eachPiece(in, h.length, buffer, func(piece []byte) error {
			if !h.control() {
				h.toggleMask(piece, offset)
				r.Sent(piece)
				h.toggleMask(piece, offset)
				offset += len(piece)
			}
			_, err := out.Write(piece)
			return err
		})
		if err != nil || out.Flush() != nil {
			return nil
		}
	}
}

func (h header) toggleMask(piece []byte, offset int) {
	for i := range piece {
		piece[i] ^= h.key[(offset+i)&3]
	}
}

// toClient copies frames with secrets masked, until an error.
func (r Relay) toClient(in *bufio.Reader, out *bufio.Writer) (betweenMessages bool) {
	buffer := make([]byte, pieceSize)
	stream := r.Secrets.Stream()
	betweenMessages = true
	for {
		h, err := readHeader(in)
		if err != nil || h.masked {
			return betweenMessages
		}
		switch {
		case h.control():
			payload := buffer[:h.length]
			if _, err = io.ReadFull(in, payload); err == nil {
				err = writeFrame(out, h.opcode, true, []byte(r.Secrets.String(string(payload))))
			}
		case h.final:
			err, betweenMessages = r.lastFrame(h, in, out, stream, buffer), true
		default:
			err, betweenMessages = r.fragment(h, in, out, stream, buffer), false
		}
		if err != nil {
			return false
		}
	}
}

// lastFrame sends a message's last frame, with what its fragments held back.
func (r Relay) lastFrame(h header, in io.Reader, out *bufio.Writer, stream *mask.Stream, buffer []byte) error {
	longer := h
	longer.length += int64(stream.Held())
	_, _ = out.Write(longer.bytes()) // Flush reports the error
	err := eachPiece(in, h.length, buffer, func(piece []byte) error {
		r.Received(piece)
		_, _ = out.Write(stream.Next(piece)) // Flush reports the error
		return out.Flush()
	})
	if err != nil {
		return err
	}
	_, _ = out.Write(stream.End()) // Flush reports the error
	return out.Flush()
}

// fragment cuts a frame anew, since its end may have to wait for the next one.
func (r Relay) fragment(h header, in io.Reader, out *bufio.Writer, stream *mask.Stream, buffer []byte) error {
	if h.length == 0 {
		return writeFrame(out, h.opcode, false, nil)
	}
	opcode := h.opcode
	return eachPiece(in, h.length, buffer, func(piece []byte) error {
		r.Received(piece)
		err := writeFrame(out, opcode, false, stream.Next(piece))
		opcode = opContinuation
		return err
	})
}
