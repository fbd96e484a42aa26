package attach

import (
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"

	"bromure/cmd/internal/terminal"
	"bromure/cmd/internal/terminal/paste"
	"bromure/guest/wire"
	"bromure/launcher"
)

// Describe returns the user's terminal as the guest should see it, or nil if a command gets pipes.
func Describe(streams terminal.Streams) *launcher.Terminal {
	if !streams.WantsPTY() {
		return nil
	}
	described := terminal.ForGuest(os.Getenv)
	t := &launcher.Terminal{Device: streams.Out, Env: described.Env, Size: wireSize(terminal.SizeOf(streams.Out))}
	if len(described.Terminfo) > 0 {
		t.Files = []wire.File{{Path: described.TerminfoPath, Content: described.Terminfo, Root: true}}
	}
	return t
}

// WithImages passes keys to a process, and gives it the images that the user drags or pastes.
func WithImages(client *launcher.Client, process *launcher.Process) io.Writer {
	return paste.NewWriter(process, paste.Options{
		Clipboard: paste.Clipboard,
		Put: func(name string, image []byte) (string, error) {
			sum := sha256.Sum256(image)
			file := wire.File{Path: fmt.Sprintf("/var/tmp/bromure-images/%x/%s", sum[:4], name), Content: image}
			return file.Path, client.WriteFiles(file)
		},
	})
}

// OpenBrowser may fail in silence: an agent also prints the address for the user to open.
func OpenBrowser(address string) {
	program := os.Getenv("BROWSER")
	switch {
	case program != "":
	case runtime.GOOS == "darwin":
		program = "open"
	case os.Getenv("DISPLAY") != "" || os.Getenv("WAYLAND_DISPLAY") != "":
		program = "xdg-open"
	default:
		return
	}
	go func() { _ = exec.Command(program, address).Run() }()
}
