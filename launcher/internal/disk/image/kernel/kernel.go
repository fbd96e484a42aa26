// Package kernel prepares Debian's kernel package for a direct boot: it unwraps
// the kernel, orders modules for loading, and writes modprobe's indexes.
package kernel

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"bromure/launcher/internal/disk/image/debian"
)

const maxUnpacked = 512 << 20

// Unwrap returns the uncompressed kernel inside a vmlinuz: an ELF file on amd64,
// a raw Image on arm64. A hypervisor given anything else may hang silently.
func Unwrap(arch string, vmlinuz []byte) ([]byte, error) {
	unwrap := unwrapBzImage
	if arch == "arm64" {
		unwrap = unwrapARM64
	}
	kernel, err := unwrap(vmlinuz)
	if err != nil {
		return nil, fmt.Errorf("cannot use Debian's %s kernel (%w); upgrade bromure", arch, err)
	}
	return kernel, nil
}

// unwrapBzImage follows the x86 boot protocol's header.
func unwrapBzImage(image []byte) ([]byte, error) {
	const setupSectors, magic, payloadOffset, payloadLength = 0x1f1, 0x202, 0x248, 0x24c
	if len(image) < payloadLength+4 || !has(image, magic, "HdrS") {
		return nil, errors.New("it is not a bzImage")
	}
	start := (int64(image[setupSectors])+1)*512 + word(image, payloadOffset)
	length := word(image, payloadLength)
	// The unpacked size follows the stream. Only gzip counts it as its own.
	if !has(image, int(start), "\x1f\x8b") {
		length -= 4
	}
	kernel, err := unpackAt(image, start, length)
	if err == nil && !has(kernel, 0, "\x7fELF") {
		err = errors.New("its compression is unknown")
	}
	return kernel, err
}

// unwrapARM64 takes a raw Image, a compressed one, or one in an EFI zboot wrapper.
func unwrapARM64(image []byte) ([]byte, error) {
	start, length := int64(0), int64(len(image))
	if len(image) >= 16 && has(image, 0, "MZ") && has(image, 4, "zimg") {
		start, length = word(image, 8), word(image, 12)
	}
	kernel, err := unpackAt(image, start, length)
	if err == nil && !has(kernel, 0x38, "ARMd") {
		err = errors.New("it is not an arm64 Image")
	}
	return kernel, err
}

func has(data []byte, offset int, magic string) bool {
	return offset < len(data) && bytes.HasPrefix(data[offset:], []byte(magic))
}

func word(data []byte, offset int) int64 { return int64(binary.LittleEndian.Uint32(data[offset:])) }

func unpackAt(data []byte, start, length int64) ([]byte, error) {
	if length <= 0 || start+length > int64(len(data)) {
		return nil, errors.New("it is cut short")
	}
	return unpack(data[start : start+length])
}

func unpack(data []byte) ([]byte, error) {
	stream, err := debian.Decompress(bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	defer stream.Close()
	unpacked := bytes.NewBuffer(make([]byte, 0, 5*len(data)))
	if n, err := unpacked.ReadFrom(io.LimitReader(stream, maxUnpacked)); err != nil {
		return nil, err
	} else if n == maxUnpacked {
		return nil, errors.New("it is too large")
	}
	return unpacked.Bytes(), nil
}
