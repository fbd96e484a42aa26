package hostfs

import (
	"strings"

	"golang.org/x/sys/unix"

	"bromure/sync/internal/delta"
)

// On Linux an ACL is an extended attribute like any other.

func isACL(name string) bool { return strings.HasPrefix(name, "system.") }

func unlistedACL(int) []delta.Attribute { return nil }

func setACL(fd int, acl delta.Attribute) error {
	return unix.Fsetxattr(fd, acl.Name, []byte(acl.Value), 0)
}

func removeACL(fd int, name string) error { return unix.Fremovexattr(fd, name) }
