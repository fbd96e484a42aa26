// Package qemu runs VMs with QEMU, on Linux.
//
// QEMU gets every file as an inherited descriptor, so no path needs quoting and
// no socket's path can be too long. It runs under its own seccomp filter with an
// empty environment, and dies with the process that started it.
package qemu
