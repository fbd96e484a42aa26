// Command bromure runs a coding agent in a disposable VM, and shows what it wrote
// before any of it lands.
package main

import (
	"os"

	"bromure/cmd/internal/cli"
	"bromure/cmd/internal/guestprogram"
	"bromure/cmd/internal/terminal"
	"bromure/launcher"
)

func main() {
	guestprogram.RunIfGuest()
	launcher.RunHelper()
	os.Exit(cli.Main(os.Args[1:], terminal.Streams{In: os.Stdin, Out: os.Stdout, Err: os.Stderr}))
}
