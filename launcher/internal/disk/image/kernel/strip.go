package kernel

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"errors"
	"slices"
)

// Strip returns a module without its signature and with its type information
// hidden. Checking those two is most of what a load costs under emulation. The
// archive's signature already covers the module, and the kernel loads it all
// the same, marking itself as tainted.
func Strip(object []byte) ([]byte, error) {
	// A signed module ends with the signature, 12 bytes that end in its length, and this marker.
	if body, signed := bytes.CutSuffix(object, []byte("~Module signature appended~\n")); signed && len(body) >= 12 {
		end := int64(len(body)) - 12 - int64(binary.BigEndian.Uint32(body[len(body)-4:]))
		object = body[:max(end, 0)]
	}
	file, err := elf.NewFile(bytes.NewReader(object))
	if err != nil {
		return nil, err
	}
	var header elf.Header64
	if _, err := binary.Decode(object, file.ByteOrder, &header); err != nil || file.Class != elf.ELFCLASS64 {
		return nil, errors.New("the module is not a 64-bit object")
	}
	object = slices.Clone(object)
	for i, section := range file.Sections {
		if section.Name == ".BTF" {
			// The kernel finds it by name, which is a section header's first field.
			clear(object[header.Shoff+uint64(i)*uint64(header.Shentsize):][:4])
		}
	}
	return object, nil
}
