package selftest

import (
	"context"
	"errors"
	"fmt"
	"os/exec"

	"golang.org/x/sys/unix"
)

func checkSignature(ctx context.Context, program string) error {
	if output, err := exec.CommandContext(ctx, "/usr/bin/codesign", "--verify", program).CombinedOutput(); err != nil {
		return fmt.Errorf("its signature is not valid: %w: %s", err, output)
	}
	return nil
}

// openFiles counts the whole system's descriptors, since the share's are in a service of Apple's.
func openFiles() (open, limit int, err error) {
	count, countErr := unix.SysctlUint32("kern.num_files")
	most, mostErr := unix.SysctlUint32("kern.maxfiles")
	return int(count), int(most), errors.Join(countErr, mostErr)
}

// isHeld reports whether one of the user's processes has the file open.
func isHeld(ctx context.Context, path string) bool {
	ids, _ := exec.CommandContext(ctx, "/usr/sbin/lsof", "-t", "--", path).Output() // lsof fails when it finds none
	return len(ids) > 0
}
