// Package e2e tests the real bromure binary on real VMs. It has no code but its
// tests; docs/testing.md says how to run and extend them.
package e2e
