// Package darwincheck is a test that type-checks the whole module as a Mac would
// build it, against the real Virtualization.framework bindings, on any host.
//
// The compiler cannot, because those bindings need cgo and Apple's SDK. go/types
// can, by taking whatever comes from C on trust. That says nothing about
// linking, signing or behaviour.
package darwincheck
