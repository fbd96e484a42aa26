// Package share serves a frozen folder to a QEMU guest over virtiofs, read-only.
//
// The folder must not change while it is served. That lets the guest cache
// names, attributes, listings, link targets and content for ever, and lets the
// server do without handles: opening a file costs the guest no round trip, and
// the host holds no descriptor between requests.
//
// The guest is hostile. No request writes, leaves the folder or follows a
// symbolic link, and a malformed one ends the service. As a second defence
// Serve confines its process, and so needs one of its own.
package share

// DeviceOptions are the properties that QEMU's vhost-user-fs device needs
// beside its chardev and tag. The server has one request queue, and the guest
// caps a read at a little under one page for each slot of that queue.
const DeviceOptions = "num-request-queues=1,queue-size=1024"

// Options say what to serve and how it looks from the guest.
type Options struct {
	// Root is the folder to serve.
	Root string
	// UID and GID own every file.
	UID, GID uint32

	// OwnedByCaller shows every file as owned by whoever asks. With IgnoreCase
	// it imitates the share of Virtualization.framework, for tests on Linux.
	OwnedByCaller bool
	// IgnoreCase finds a name whatever its case and Unicode form.
	IgnoreCase bool
	// NoFileFlags fails the request for a file's flags, and so every copy-up, as
	// some servers do.
	NoFileFlags bool
}
