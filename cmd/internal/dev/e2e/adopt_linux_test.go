package e2e

import "golang.org/x/sys/unix"

// Supervisors outlive their parents. Adopting them keeps every process that a
// test caused among its descendants, so that it never looks at any other.
func init() {
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
		panic(err)
	}
}
