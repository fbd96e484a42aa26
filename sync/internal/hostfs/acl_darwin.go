package hostfs

import (
	"encoding/binary"
	"slices"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"

	"bromure/sync/internal/delta"
)

// A Mac lists no ACL among the extended attributes. It is a kauth_filesec, which
// getattrlist(2) reads and setattrlist(2) writes.
const (
	aclName = "com.apple.system.Security"

	lengthSize    = 4  // of the length that leads getattrlist's answer
	referenceSize = 8  // of an attrreference: an offset from itself, and a length
	filesecSize   = 44 // with no entries: a magic number, two GUIDs, a count and flags
	entrySize     = 24
	mostEntries   = 128
	filesecMagic  = 0x012cc16d
	countAt       = 36
	noACL         = 0xffffffff // as the count
)

func securityList() *unix.Attrlist {
	return &unix.Attrlist{Bitmapcount: unix.ATTR_BIT_MAP_COUNT, Commonattr: unix.ATTR_CMN_EXTENDED_SECURITY}
}

func isACL(name string) bool { return name == aclName }

func unlistedACL(fd int) []delta.Attribute {
	answer := make([]byte, lengthSize+referenceSize+filesecSize+mostEntries*entrySize)
	_, _, errno := syscall.Syscall6(syscall.SYS_FGETATTRLIST,
		uintptr(fd), uintptr(unsafe.Pointer(securityList())), uintptr(unsafe.Pointer(&answer[0])), uintptr(len(answer)), 0, 0)
	start := lengthSize + int(binary.NativeEndian.Uint32(answer[lengthSize:]))
	length := int(binary.NativeEndian.Uint32(answer[lengthSize+4:]))
	// A disk without ACLs fails the call, and a file without one has no length.
	if errno != 0 || length < filesecSize || start+length > len(answer) {
		return nil
	}
	return []delta.Attribute{{Name: aclName, Value: string(answer[start : start+length])}}
}

func setACL(fd int, acl delta.Attribute) error {
	reference := binary.NativeEndian.AppendUint32(nil, referenceSize)
	reference = binary.NativeEndian.AppendUint32(reference, uint32(len(acl.Value)))
	request := slices.Concat(reference, []byte(acl.Value))
	_, _, errno := syscall.Syscall6(syscall.SYS_FSETATTRLIST,
		uintptr(fd), uintptr(unsafe.Pointer(securityList())), uintptr(unsafe.Pointer(&request[0])), uintptr(len(request)), 0, 0)
	if errno != 0 {
		return errno
	}
	return nil
}

func removeACL(fd int, name string) error {
	none := make([]byte, filesecSize)
	binary.NativeEndian.PutUint32(none, filesecMagic)
	binary.NativeEndian.PutUint32(none[countAt:], noACL)
	return setACL(fd, delta.Attribute{Name: name, Value: string(none)})
}
