package meter

import (
	"bytes"
	"encoding/binary"
	"encoding/json"

	"github.com/aws/smithy-go/eventstream"
)

// EventStreamType is the content type of Bedrock's streamed replies.
const EventStreamType = "application/vnd.amazon.eventstream"

// maxFrame is far more than one event of a model's takes.
const maxFrame = 1 << 20

// EventStream returns [Meter.Reply] for a reply of [EventStreamType].
func (m *Meter) EventStream() func(data []byte) {
	var held []byte
	decoder, lost := eventstream.NewDecoder(), false
	return func(data []byte) {
		held = append(held, data...)
		for !lost && len(held) >= 4 {
			size := int(binary.BigEndian.Uint32(held))
			if size <= maxFrame && len(held) < size {
				return
			}
			frame, err := decoder.Decode(bytes.NewReader(held[:min(size, len(held))]), nil)
			if lost = err != nil; !lost {
				m.Reply(unwrap(frame.Payload))
				held = held[size:]
			}
		}
		if lost { // what cannot be decoded still counts towards the estimate
			m.Reply(bytes.Repeat([]byte{' '}, len(held)))
			held = nil
		}
	}
}

// unwrap returns the model's own event, which InvokeModel puts in base64 and Converse does not.
func unwrap(payload []byte) []byte {
	var chunk struct{ Bytes []byte }
	if json.Unmarshal(payload, &chunk) == nil && chunk.Bytes != nil {
		return chunk.Bytes
	}
	return payload
}
