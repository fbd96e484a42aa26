// Package terminal stands between the user's terminal and a hostile guest.
//
// A [Session] lends the terminal to the guest: keys go in untouched, output
// comes out through a [Filter], and however the guest ends, the terminal is
// put back as it was. [ForGuest] describes the terminal to the guest, [Hotkeys]
// picks bromure's own keys out of the input, and [Confirm], [Choose] and
// [Pager] talk to the user when no guest is attached.
//
// Nothing here queries the terminal, so nothing waits for an answer.
package terminal

import (
	"os"

	"golang.org/x/sys/unix"
	"golang.org/x/term"
)

// Size is a terminal's size in cells and, where it is known, in pixels.
type Size struct {
	Rows, Cols    uint16
	Width, Height uint16
}

// IsTerminal reports whether f is a terminal.
func IsTerminal(f *os.File) bool { return term.IsTerminal(descriptor(f)) }

// SizeOf returns the size of the terminal f, or 80 by 24 if it has none, as on
// a serial line.
func SizeOf(f *os.File) Size {
	size, err := unix.IoctlGetWinsize(descriptor(f), unix.TIOCGWINSZ)
	if err != nil || size.Row == 0 || size.Col == 0 {
		return Size{Rows: 24, Cols: 80}
	}
	return Size{Rows: size.Row, Cols: size.Col, Width: size.Xpixel, Height: size.Ypixel}
}

// descriptor is f.Fd without its side effect of making f blocking. It is -1
// for a closed file.
func descriptor(f *os.File) int {
	fd := -1
	if conn, err := f.SyscallConn(); err == nil {
		_ = conn.Control(func(raw uintptr) { fd = int(raw) }) // a closed file leaves -1
	}
	return fd
}
