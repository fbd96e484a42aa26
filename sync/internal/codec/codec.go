// Package codec is the binary form of the change store's files: varints and
// length-prefixed byte strings, in a versioned and checksummed envelope.
//
// It keeps file names exact, and spares the guest program a reflection-based
// library and its start-up cost.
package codec

import (
	"encoding/binary"
	"math"
)

// Encoder appends values to a buffer.
type Encoder struct {
	Bytes []byte
	// drain, if set, takes the buffer whenever a long list has filled it.
	drain func([]byte)
}

const drainSize = 64 << 10

// Uint appends a varint.
func (e *Encoder) Uint(v uint64) { e.Bytes = binary.AppendUvarint(e.Bytes, v) }

// Int appends a number that is not negative.
func (e *Encoder) Int(v int64) { e.Uint(uint64(v)) }

// Bool appends a flag.
func (e *Encoder) Bool(v bool) {
	if v {
		e.Uint(1)
	} else {
		e.Uint(0)
	}
}

// String appends any bytes, with their length.
func (e *Encoder) String(s string) {
	e.Uint(uint64(len(s)))
	e.Bytes = append(e.Bytes, s...)
}

// Hash appends a digest.
func (e *Encoder) Hash(h [32]byte) { e.Bytes = append(e.Bytes, h[:]...) }

// PutList appends a count and each element.
func PutList[T any](e *Encoder, list []T, put func(*Encoder, T)) {
	e.Uint(uint64(len(list)))
	for _, v := range list {
		put(e, v)
		if e.drain != nil && len(e.Bytes) >= drainSize {
			e.drain(e.Bytes)
			e.Bytes = e.Bytes[:0]
		}
	}
}

// Decoder reads what an Encoder wrote. After a fault it returns zero values.
type Decoder struct {
	// Version is that of the file's format, which may be an earlier one.
	Version uint64

	rest   []byte
	failed bool
}

func (d *Decoder) fail() { d.rest, d.failed = nil, true }

// Uint reads a varint.
func (d *Decoder) Uint() uint64 {
	v, n := binary.Uvarint(d.rest)
	if n <= 0 {
		d.fail()
		return 0
	}
	d.rest = d.rest[n:]
	return v
}

// Below reads a varint that must be less than limit.
func (d *Decoder) Below(limit uint64) uint64 {
	v := d.Uint()
	if v >= limit {
		d.fail()
		return 0
	}
	return v
}

// Int reads a number that is not negative.
func (d *Decoder) Int() int64 { return int64(d.Below(math.MaxInt64)) }

// Bool reads a flag.
func (d *Decoder) Bool() bool { return d.Below(2) == 1 }

func (d *Decoder) take(n uint64) []byte {
	if n > uint64(len(d.rest)) {
		d.fail()
		return nil
	}
	taken := d.rest[:n]
	d.rest = d.rest[n:]
	return taken
}

// String reads a byte string.
func (d *Decoder) String() string { return string(d.take(d.Uint())) }

// Hash reads a digest.
func (d *Decoder) Hash() (h [32]byte) {
	copy(h[:], d.take(uint64(len(h))))
	return h
}

// GetList reads what PutList wrote.
func GetList[T any](d *Decoder, get func(*Decoder) T) []T {
	n := d.Below(uint64(len(d.rest)) + 1)
	if n == 0 {
		return nil
	}
	list := make([]T, 0, n)
	for ; n > 0 && !d.failed; n-- {
		list = append(list, get(d))
	}
	return list
}
