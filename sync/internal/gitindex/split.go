package gitindex

import (
	"cmp"
	"encoding/binary"
	"slices"
	"strings"
)

// unsplit applies a split index to its shared part. Two bitmaps tell which
// shared entries are deleted and which are replaced, in order, by the first of
// own; the rest of own are new.
func unsplit(shared, own []Entry, bitmaps []byte) ([]Entry, error) {
	deleted, replaced := make([]bool, len(shared)), make([]bool, len(shared))
	if len(bitmaps) > 0 {
		rest, ok := readBitmap(bitmaps, deleted)
		if ok {
			_, ok = readBitmap(rest, replaced)
		}
		if !ok {
			return nil, errDamaged
		}
	}
	entries := make([]Entry, 0, len(shared)+len(own))
	for i, e := range shared {
		if replaced[i] {
			if len(own) == 0 {
				return nil, errDamaged
			}
			e, own = own[0], own[1:]
			e.Path = shared[i].Path
		}
		if !deleted[i] {
			entries = append(entries, e)
		}
	}
	order := func(a, b Entry) int {
		return cmp.Or(strings.Compare(a.Path, b.Path), cmp.Compare(a.flags&flagStage, b.flags&flagStage))
	}
	entries = slices.Concat(own, entries) // of two equal entries the new one comes first, and stays
	slices.SortStableFunc(entries, order)
	return slices.CompactFunc(entries, func(a, b Entry) bool { return order(a, b) == 0 }), nil
}

// readBitmap expands the EWAH bitmap that starts data into bits. Each marker
// word gives a run of equal words and the number of literal words after it.
func readBitmap(data []byte, bits []bool) (rest []byte, ok bool) {
	if len(data) < 12 {
		return nil, false
	}
	size := 8 * uint64(binary.BigEndian.Uint32(data[4:]))
	if size > uint64(len(data)-12) {
		return nil, false
	}
	var position, literals uint64
	for chunk := range slices.Chunk(data[8:8+size], 8) {
		word, length := binary.BigEndian.Uint64(chunk), uint64(64)
		if literals > 0 {
			literals--
		} else {
			length, literals = 64*(word>>1&0xffffffff), word>>33
			word = -(word & 1)
		}
		for i := uint64(0); word != 0 && i < length; i++ {
			if word>>(i%64)&1 != 0 {
				if position+i >= uint64(len(bits)) {
					return nil, false
				}
				bits[position+i] = true
			}
		}
		position += length
	}
	return data[12+size:], literals == 0
}
