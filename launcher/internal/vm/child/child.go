// Package child starts bromure's helper processes.
package child

import (
	"os"
	"os/exec"
	"runtime"
)

// Self returns a command that runs this program again in the given role, with
// an empty environment. The role is the first argument.
func Self(role string) (*exec.Cmd, error) {
	path, err := executable()
	if err != nil {
		return nil, err
	}
	return &exec.Cmd{Path: path, Args: []string{"bromure", role}, Env: []string{}}, nil
}

func executable() (string, error) {
	if runtime.GOOS == "linux" {
		// This still works after an upgrade has replaced the file.
		return "/proc/self/exe", nil
	}
	return os.Executable()
}
