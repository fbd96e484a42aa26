// Package vhostuser is the device end of QEMU's vhost-user protocol, with as
// much of it as virtiofs needs: shared memory and split virtqueues.
//
// QEMU is trusted, and everything in the guest's memory is not: each index,
// address and length is read once and checked, and each chain is bounded.
//
// It stands in for go-fuse's virtiofs package, which as of v2.12.1 deadlocks
// when QEMU stops the device, so that QEMU cannot pause or quit, and which
// follows a circular descriptor chain until memory runs out.
package vhostuser
