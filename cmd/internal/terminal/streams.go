package terminal

import "os"

// Streams are a command's standard input, output and error.
type Streams struct{ In, Out, Err *os.File }

// CanAsk reports whether there is a user to ask, and a screen to draw on.
func (s Streams) CanAsk() bool { return IsTerminal(s.In) && IsTerminal(s.Err) }

// WantsPTY reports whether a command on these streams should be given a terminal.
func (s Streams) WantsPTY() bool { return IsTerminal(s.In) && IsTerminal(s.Out) }
