package vm

import (
	"errors"
	"fmt"
	"strings"

	"bromure/launcher/bounded"
)

const panicMark = "Kernel panic"

// A PanicError is the end of a VM whose kernel crashed.
type PanicError struct{ Words string }

func (e PanicError) Error() string { return "the VM shut down: " + e.Words }

// ErrShutDown is the end of a VM that powered itself off.
var ErrShutDown = errors.New("the VM shut down")

// ErrSilentEnd is ErrShutDown with nothing on the console, as after a crash before the kernel has one.
var ErrSilentEnd = fmt.Errorf("%w", ErrShutDown)

// ShutDown explains, from its console, why a VM ended by itself.
func ShutDown(console *bounded.Tail) error {
	words := console.Line("bromure-guest:", panicMark)
	switch {
	case strings.Contains(words, panicMark):
		// A panic's own line seldom names the fault.
		const oopsMark = "Oops:"
		if oops := console.Line(oopsMark); strings.Contains(oops, oopsMark) {
			words += ", after " + oops
		}
		return PanicError{words}
	case words != "":
		return fmt.Errorf("%w: %s", ErrShutDown, words)
	}
	return ErrSilentEnd
}
