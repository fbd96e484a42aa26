package terminal

import (
	"bytes"
	"slices"
	"strconv"
	"strings"
)

// This file decides which sequences reach the terminal; docs/reference/terminal.md lists
// the outcome. Those that draw, or ask about the terminal itself, pass. Those
// that read the clipboard or the screen, touch the host's files, run something,
// or change how the terminal parses what follows, do not.

func allowEscape(body []byte) bool {
	switch body[0] {
	case '%': // outside UTF-8, parts of ordinary characters are C1 controls
		return string(body) == "%G"
	case '}': // Terminology's commands, which open files
		return false
	}
	return true
}

func allowControl(c control) bool {
	has := func(numbers ...int) bool {
		return slices.ContainsFunc(c.numbers, func(n int) bool { return n > maxNumber || slices.Contains(numbers, n) })
	}
	switch c.command {
	case "i", "?i": // print, which pipes to a command or a file
		return false
	case "*y", "#|": // report what is on the screen
		return false
	case "t": // report the title, which the guest can choose, as if typed
		return !has() && c.number(0) != 20 && c.number(0) != 21
	case "?h": // Tektronix mode; logging to a file; pasting by clipboard reads
		return !has(38, 46, 5522)
	case "?l": // VT52 mode
		return !has(2)
	}
	return true
}

// allowString judges a whole string; kind is the byte after its ESC.
func allowString(kind byte, body []byte) bool {
	switch kind {
	case ']':
		return allowOSC(splitOSC(body))
	case 'P':
		return isSixel(body) || allowDCS(string(body))
	case '_':
		return isDirectImage(body)
	}
	return false
}

// A verdict says what becomes of a string that is too long to hold.
type verdict int

const (
	undecided verdict = iota
	dropRest
	passRest
	passBase64
)

// judgeLongString passes only the strings whose rest is known to be data.
func judgeLongString(kind byte, start []byte) verdict {
	if !allowString(kind, start) {
		return dropRest
	}
	switch number, text := splitOSC(start); {
	case kind == 'P' && isSixel(start):
		return passRest
	case kind == '_' && bytes.Contains(start, []byte(";")):
		return passBase64
	case kind != ']':
	case number == 52, number == 1337 && (strings.Contains(text, ":") || strings.HasPrefix(text, "FilePart=")):
		return passBase64
	}
	return dropRest
}

// noNumber is the number of an OSC string that terminals may read differently.
const noNumber = -1

// splitOSC leaves out control characters, which most terminals skip.
func splitOSC(body []byte) (number int, text string) {
	visible := make([]byte, 0, len(body))
	for _, b := range body {
		if b >= ' ' && b != del {
			visible = append(visible, b)
		}
	}
	digits, text, _ := strings.Cut(string(visible), ";")
	n, err := strconv.ParseUint(digits, 10, 16)
	if err != nil || !bytes.HasPrefix(body, []byte(digits)) {
		return noNumber, ""
	}
	return int(n), text
}

func allowOSC(number int, text string) bool {
	first, rest, hasRest := strings.Cut(text, ";")
	switch number {
	case noNumber,
		3,                      // xterm: set a window property
		20,                     // rxvt: load a background image
		46,                     // xterm: name the log file
		51,                     // Emacs vterm: evaluate
		72,                     // kitty: drag and drop
		440,                    // mintty: play a sound file
		5113,                   // kitty: transfer files
		9277, 9278, 9279, 9280: // Warp: shell hooks
		return false
	case 9: // ConEmu: run a macro, run a program, print a variable
		n, _ := strconv.Atoi(first) // what is no number is no command
		return n < 6 || n > 8
	case 52:
		return hasRest && consistsOf(first, "cpqs01234567") && (rest == "!" || !slices.ContainsFunc([]byte(rest), notBase64))
	case 777: // rxvt: call an extension
		return first == "notify" || first == "precmd" || first == "preexec"
	case 5522: // kitty's clipboard
		return onlyValues(first, ":", "type", "write", "wdata", "walias")
	case 50, 1337:
		return allowITerm(text)
	}
	return true
}

// allowITerm names the harmless commands, because the others are many: uploads,
// downloads, opening addresses, reading variables, switching profiles.
func allowITerm(text string) bool {
	command, arguments, _ := strings.Cut(text, "=")
	switch command {
	case "File", "MultipartFile": // a download, unless it is shown inline
		arguments, _, _ = strings.Cut(arguments, ":")
		return onlyValues(arguments, ";", "inline", "1")
	case "Copy", "FilePart", "FileEnd", "CursorShape", "SetMark", "ClearScrollback",
		"RequestAttention", "ReportCellSize", "Capabilities", "HighlightCursorLine":
		return !strings.Contains(arguments, ";")
	}
	return false
}

// allowDCS passes queries about the terminal's settings and abilities, and the
// old form of synchronized output. Other DCS strings redefine keys, or start
// the remote-control protocols of kitty, iTerm2 and Warp.
func allowDCS(body string) bool {
	if names, ok := strings.CutPrefix(body, "+q"); ok {
		return consistsOf(names, "0123456789abcdefABCDEF;")
	}
	if setting, ok := strings.CutPrefix(body, "$q"); ok {
		// Some terminals echo the request as input, so it must be too short to be a command.
		return len(setting) <= 4 && consistsOf(setting, " \"$*+,>|}~0123456789mpqrstx")
	}
	return body == "=1s" || body == "=2s"
}

func isSixel(body []byte) bool {
	data, ok := bytes.CutPrefix(bytes.TrimLeft(body, "0123456789;"), []byte("q"))
	return ok && !slices.ContainsFunc(data, func(b byte) bool { return !isPayload(b) })
}

// isDirectImage is true for a command of kitty's graphics protocol, unless it
// has the terminal read, and perhaps delete, a file or shared memory.
func isDirectImage(body []byte) bool {
	command, ok := strings.CutPrefix(string(body), "G")
	keys, payload, _ := strings.Cut(command, ";")
	if !ok || slices.ContainsFunc([]byte(payload), notBase64) {
		return false
	}
	for pair := range strings.SplitSeq(keys, ",") {
		key, value, _ := strings.Cut(pair, "=")
		isLetter := len(value) == 1 && isBase64(value[0]) && value[0] > ' '
		if len(key) > 1 || key == "t" && value != "d" || !isLetter && !consistsOf(value, "-0123456789") {
			return false
		}
	}
	return true
}

// onlyValues reports whether a list of key=value pairs has key, and gives it one
// of values every time, whichever of them a terminal heeds.
func onlyValues(list, separator, key string, values ...string) bool {
	found := false
	for pair := range strings.SplitSeq(list, separator) {
		if name, value, _ := strings.Cut(pair, "="); strings.EqualFold(strings.TrimSpace(name), key) {
			if name != key || !slices.Contains(values, value) {
				return false
			}
			found = true
		}
	}
	return found
}

func consistsOf(s, alphabet string) bool { return strings.Trim(s, alphabet) == "" }

func isPayload(b byte) bool { return b >= ' ' && b < del || b == '\r' || b == '\n' }

// isBase64 includes the line ends that base64(1) adds.
func isBase64(b byte) bool {
	return b >= 'a' && b <= 'z' || b >= 'A' && b <= 'Z' || b >= '0' && b <= '9' || b == '+' || b == '/' || b == '=' || b == '\r' || b == '\n'
}

func notBase64(b byte) bool { return !isBase64(b) }
