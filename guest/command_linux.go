package guest

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

// The statuses that a shell gives for a command that cannot run.
const (
	statusNotRunnable = 126
	statusNotFound    = 127
)

// A commandError says that the command itself is at fault.
type commandError struct {
	status int
	reason string
}

func (e *commandError) Error() string { return e.reason }

// findCommand looks a command up as a shell in dir would.
func findCommand(name, dir string, env []string) (string, error) {
	candidates := []string{name}
	if !strings.Contains(name, "/") {
		candidates = nil
		for _, folder := range filepath.SplitList(lookUp(env, "PATH")) {
			candidates = append(candidates, filepath.Join(folder, name))
		}
	}
	failure := &commandError{statusNotFound, "command not found"}
	for _, path := range candidates {
		if !filepath.IsAbs(path) {
			path = dir + "/" + path
		}
		info, err := os.Stat(path)
		if err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0 {
			return path, nil
		}
		if err == nil && name != "" {
			failure = &commandError{statusNotRunnable, "not an executable file"}
		}
	}
	return "", failure
}

func lookUp(env []string, name string) string {
	for _, variable := range env {
		if value, ok := strings.CutPrefix(variable, name+"="); ok {
			return value
		}
	}
	return ""
}

// forkExec starts a program, or, as execvp does, a script with no #! line.
func forkExec(path string, args []string, attributes *syscall.ProcAttr) (int, error) {
	pid, err := syscall.ForkExec(path, args, attributes)
	if errors.Is(err, syscall.ENOEXEC) && isText(path) {
		pid, err = syscall.ForkExec("/bin/sh", append([]string{"sh", path}, args[1:]...), attributes)
	}
	switch {
	case err == nil:
		return pid, nil
	case errors.Is(err, syscall.ENOENT):
		return 0, &commandError{statusNotFound, "its interpreter was not found"}
	default:
		return 0, &commandError{statusNotRunnable, fmt.Sprint(err)}
	}
}

func isText(path string) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	start := make([]byte, 128)
	n, _ := file.Read(start) // an unreadable file is left to the shell
	return !strings.Contains(string(start[:n]), "\x00")
}
