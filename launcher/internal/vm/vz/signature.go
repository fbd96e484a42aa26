package vz

import (
	"encoding/binary"
	"io"
	"os"
	"strings"
)

const entitlement = "com.apple.security.virtualization"

// Marks in a Mach-O file and in its code signature.
const (
	universalMagic    = 0xcafebabe
	machO64Magic      = 0xfeedfacf
	signatureCommand  = 0x1d
	signatureMagic    = 0xfade0cc0
	entitlementsMagic = 0xfade7171
	// longestPart bounds the load commands, the signature's index and the entitlements.
	longestPart = 1 << 20
)

// entitled reports whether a program's signature grants virtualization. Every
// run asks, so it reads only what it must: codesign is a subprocess, and
// debug/macho reads all the symbols.
func entitled(program string) bool {
	file, err := os.Open(program)
	if err != nil {
		return false
	}
	defer file.Close()
	plist := strings.Join(strings.Fields(string(entitlementsOf(file))), "")
	return strings.Contains(plist, "<key>"+entitlement+"</key><true/>")
}

// entitlementsOf returns the property list in a program's signature, or nothing.
func entitlementsOf(file io.ReaderAt) []byte {
	// What lies past the end reads as zeros, which match no mark.
	read := func(offset int64, length uint32) []byte {
		part := make([]byte, min(length, longestPart))
		_, _ = file.ReadAt(part, offset) // a short read leaves zeros
		return part
	}
	big, little := binary.BigEndian.Uint32, binary.LittleEndian.Uint32

	var start int64
	if header := read(0, 20); big(header) == universalMagic {
		start = int64(big(header[16:])) // codesign signs every architecture alike
	}
	header := read(start, 32)
	if little(header) != machO64Magic {
		return nil
	}
	commands := read(start+32, little(header[20:]))
	for len(commands) >= 16 && little(commands) != signatureCommand {
		commands = commands[min(max(int(little(commands[4:])), 8), len(commands)):]
	}
	if len(commands) < 16 {
		return nil
	}
	signature := start + int64(little(commands[8:]))
	if header = read(signature, 12); big(header) != signatureMagic {
		return nil
	}
	for index := read(signature+12, 8*min(big(header[8:]), 64)); len(index) > 0; index = index[8:] {
		blob := signature + int64(big(index[4:]))
		if header = read(blob, 8); big(header) == entitlementsMagic {
			return read(blob+8, max(big(header[4:]), 8)-8)
		}
	}
	return nil
}
