package selftest

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
)

// checkSignature has nothing to check on Linux.
func checkSignature(context.Context, string) error { return nil }

// openFiles counts the whole system's descriptors.
func openFiles() (open, limit int, err error) {
	text, err := os.ReadFile("/proc/sys/fs/file-nr")
	if err == nil {
		_, err = fmt.Sscan(string(text), &open, new(int), &limit)
	}
	return open, limit, err
}

// isHeld reports whether one of the user's processes has the file open.
func isHeld(_ context.Context, path string) bool {
	descriptors, _ := filepath.Glob("/proc/[0-9]*/fd/*") // the pattern is valid
	return slices.ContainsFunc(descriptors, func(descriptor string) bool {
		target, _ := os.Readlink(descriptor) // a closed descriptor matches nothing
		return target == path
	})
}
