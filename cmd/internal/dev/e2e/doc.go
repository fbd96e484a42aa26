// Package e2e tests the real bromure binary on real VMs. It has no code but its
// tests; CONTRIBUTING.md says how to run and extend them.
package e2e
