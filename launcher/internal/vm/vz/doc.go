// Package vz runs VMs with Apple's Virtualization.framework.
//
// Only framework_darwin.go calls the framework, and it decides nothing: it turns
// a layout into devices. The rest is plain Go that is tested on every host.
//
// A VM belongs to the process that started it, and macOS ends it with that
// process. That process needs an entitlement, which [Entitle] can give it. VMs
// always boot cold.
package vz
