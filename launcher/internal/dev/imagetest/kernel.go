package imagetest

import (
	"debug/elf"
	"encoding/binary"
	"strings"
)

// The uncompressed kernels, which have the right magic numbers and no code.
const (
	ELFKernel   = "\x7fELF test kernel"
	ARM64Kernel = "MZ......................................................ARMd test kernel"
)

// BzImage wraps a compressed kernel as the x86 boot protocol does.
func BzImage(payload []byte) []byte {
	image := make([]byte, 1024+16)
	image[0x1f1] = 1
	copy(image[0x202:], "HdrS")
	binary.LittleEndian.PutUint32(image[0x248:], 16)
	binary.LittleEndian.PutUint32(image[0x24c:], uint32(len(payload)+4))
	return append(append(image, payload...), "size, then the decompressor"...)
}

// Module returns a signed kernel module that holds only type information and
// the given records, such as "depends=vsock".
func Module(records ...string) []byte {
	const names, headerSize = "\x00.shstrtab\x00.modinfo\x00.BTF\x00", 64
	info := strings.Join(records, "\x00") + "\x00"
	section := func(name string, kind elf.SectionType, offset, size int) elf.Section64 {
		return elf.Section64{Name: uint32(strings.Index(names, name)), Type: uint32(kind), Off: uint64(offset), Size: uint64(size)}
	}
	sections := []elf.Section64{
		{},
		section(".shstrtab", elf.SHT_STRTAB, headerSize, len(names)),
		section(".modinfo", elf.SHT_PROGBITS, headerSize+len(names), len(info)),
		section(".BTF", elf.SHT_PROGBITS, headerSize, 1),
	}
	header := elf.Header64{
		Type: uint16(elf.ET_REL), Version: 1, Ehsize: headerSize, Shentsize: 64,
		Shoff: uint64(headerSize + len(names) + len(info)), Shnum: uint16(len(sections)), Shstrndx: 1,
	}
	copy(header.Ident[:], "\x7fELF\x02\x01\x01")
	object := append(must(binary.Append(nil, binary.LittleEndian, header)), names+info...)
	object = must(binary.Append(object, binary.LittleEndian, sections))
	return append(object, "SIGNED\x00\x00\x02\x00\x00\x00\x00\x00\x00\x00\x00\x06~Module signature appended~\n"...)
}
