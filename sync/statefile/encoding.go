package statefile

import (
	"encoding/binary"
	"encoding/json"
	"math"
	"sync"

	"github.com/fxamacker/cbor/v2"
)

// An Encoding turns a document into bytes.
type Encoding int

// CBOR is the choice for a new file, since paths and arguments need not be UTF-8.
// JSON is for a file that people read. SizedCBOR has its length in front.
const (
	CBOR Encoding = iota
	SizedCBOR
	JSON
)

const sizeBytes = 4

var cborEncoder = sync.OnceValues(cbor.EncOptions{
	String:        cbor.StringToByteString,
	Time:          cbor.TimeRFC3339Nano,
	TextMarshaler: cbor.TextMarshalerTextString,
}.EncMode)

var cborDecoder = sync.OnceValues(cbor.DecOptions{
	ByteStringToString:  cbor.ByteStringToStringAllowed,
	ByteStringToTime:    cbor.ByteStringToTimeAllowed,
	FieldNameByteString: cbor.FieldNameByteStringAllowed,
	TextUnmarshaler:     cbor.TextUnmarshalerTextString,
	MaxArrayElements:    math.MaxInt32,
	MaxMapPairs:         math.MaxInt32,
}.DecMode)

func (e Encoding) encode(d Document) ([]byte, error) {
	if e == JSON {
		text, err := json.MarshalIndent(d, "", "  ")
		return append(text, '\n'), err
	}
	encoder, err := cborEncoder()
	if err != nil {
		return nil, err
	}
	body, err := encoder.Marshal(d)
	if e == SizedCBOR {
		body = append(binary.BigEndian.AppendUint32(nil, uint32(len(body))), body...)
	}
	return body, err
}

func (e Encoding) decode(content []byte, d Document) error {
	if e == JSON {
		return json.Unmarshal(content, d)
	}
	decoder, err := cborDecoder()
	if err != nil {
		return err
	}
	if e == SizedCBOR {
		content = content[min(sizeBytes, len(content)):]
	}
	// A damaged checksum may follow, which is for the caller to judge.
	_, err = decoder.UnmarshalFirst(content, d)
	return err
}
