package terminal

import (
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"unicode"
)

// Guest is what the guest needs to know about the user's terminal.
type Guest struct {
	// Env holds NAME=value pairs.
	Env []string
	// Terminfo, unless empty, is a compiled entry to write to TerminfoPath, an
	// absolute path in the guest, with mode 0644.
	Terminfo     []byte
	TerminfoPath string
}

const (
	fallbackTerm = "xterm-256color"
	// maxTerminfo is the limit of the compiled format.
	maxTerminfo = 32 << 10
)

// ForGuest describes the terminal named by the host's environment. TERM is kept
// if the guest has its entry or the host has one to give.
func ForGuest(getenv func(string) string) Guest {
	var g Guest
	name := getenv("TERM")
	if !inEveryGuest(name) {
		if g.Terminfo = findTerminfo(name, getenv); g.Terminfo != nil {
			// Unlike ~/.terminfo, this is searched under sudo too.
			g.TerminfoPath = "/etc/terminfo/" + name[:1] + "/" + name
		} else {
			name = fallbackTerm
		}
	}
	// C.UTF-8 is the one UTF-8 locale that needs no package.
	g.Env = []string{"TERM=" + name, "LANG=C.UTF-8"}
	for _, variable := range []string{"TERM_PROGRAM", "TERM_PROGRAM_VERSION", "COLORTERM"} {
		if value := getenv(variable); value != "" && !strings.ContainsFunc(value, unicode.IsControl) {
			g.Env = append(g.Env, variable+"="+value)
		}
	}
	return g
}

// inEveryGuest names the common entries of Debian's ncurses-base, which are
// newer than a Mac's.
func inEveryGuest(name string) bool {
	switch name {
	case "xterm", "xterm-256color", "screen", "screen-256color", "tmux", "tmux-256color", "linux", "vt100", "vt220", "dumb":
		return true
	}
	return false
}

// findTerminfo searches where ncurses does.
func findTerminfo(name string, getenv func(string) string) []byte {
	const nameAlphabet = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789+-._"
	if name == "" || name[0] == '.' || !consistsOf(name, nameAlphabet) {
		return nil
	}
	folders := []string{getenv("TERMINFO"), filepath.Join(getenv("HOME"), ".terminfo")}
	folders = append(folders, filepath.SplitList(getenv("TERMINFO_DIRS"))...)
	folders = append(folders, "/etc/terminfo", "/lib/terminfo", "/usr/share/terminfo", "/usr/lib/terminfo",
		"/usr/local/share/terminfo", "/opt/homebrew/opt/ncurses/share/terminfo", "/opt/local/share/terminfo")
	for _, folder := range folders {
		if !filepath.IsAbs(folder) {
			continue
		}
		// Where names ignore case, the initial is written in hexadecimal.
		for _, initial := range []string{name[:1], fmt.Sprintf("%02x", name[0])} {
			if entry := readTerminfo(filepath.Join(folder, initial, name)); entry != nil {
				return entry
			}
		}
	}
	return nil
}

// readTerminfo returns nil for anything but a compiled entry, so that no other
// host file can be copied into the guest.
func readTerminfo(file string) []byte {
	const headerSize, shortNumbers, longNumbers = 12, 0o432, 0o1036
	if info, err := os.Stat(file); err != nil || !info.Mode().IsRegular() || info.Size() > maxTerminfo {
		return nil
	}
	entry, err := os.ReadFile(file)
	if err != nil || len(entry) < headerSize {
		return nil
	}
	if magic := binary.LittleEndian.Uint16(entry); magic != shortNumbers && magic != longNumbers {
		return nil
	}
	return entry
}
