// Package conformance is the one test suite that every vm.Hypervisor must pass.
// It runs real VMs on the host's own: QEMU on Linux, Virtualization.framework on
// a Mac. It shares the cache of the end-to-end tests.
package conformance
