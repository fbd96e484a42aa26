package paste

import (
	"bytes"
	"context"
	"encoding/hex"
	"os"
	"os/exec"
	"runtime"
	"time"
)

// Clipboard returns the image on the desktop's clipboard as a PNG, or nil.
func Clipboard() []byte {
	if runtime.GOOS == "darwin" {
		return fromAppleScript(output("osascript", "-e", "the clipboard as «class PNGf»"))
	}
	if os.Getenv("WAYLAND_DISPLAY") != "" {
		if image := output("wl-paste", "--no-newline", "--type", "image/png"); image != nil {
			return image
		}
	}
	if os.Getenv("DISPLAY") != "" {
		return output("xclip", "-selection", "clipboard", "-target", "image/png", "-out")
	}
	return nil
}

// fromAppleScript decodes «data PNGf89504E47…».
func fromAppleScript(text []byte) []byte {
	digits, ok := bytes.CutPrefix(bytes.TrimSpace(text), []byte("«data PNGf"))
	image, err := hex.AppendDecode(nil, bytes.TrimSuffix(digits, []byte("»")))
	if !ok || err != nil {
		return nil
	}
	return image
}

func output(program string, args ...string) []byte {
	// The user's later keys wait for this.
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir, cmd.WaitDelay = "/", time.Second
	out, err := cmd.Output()
	if err != nil {
		return nil
	}
	return out
}
