// Package scrollback remembers enough of a terminal's output to draw it again on
// another terminal: the latest of it, and the modes that were set before that.
//
// It emulates nothing, so it costs a running command little more than a copy.
// What it returns is still the guest's text, and must be filtered for display.
package scrollback

import (
	"bytes"
	"slices"
	"strings"
)

const (
	// kept is how much output is drawn again, at the least.
	kept = 256 << 10
	// mostModes and longestSequence bound what a guest can make us remember.
	mostModes       = 64
	longestSequence = 64

	esc = 0x1b
)

// A Buffer is ready at its zero value. It is not safe for concurrent use.
type Buffer struct {
	// modes are the sequences in dropped output that still have an effect, oldest first.
	modes  []string
	recent []byte
}

// Add appends output.
func (b *Buffer) Add(output []byte) {
	b.recent = append(b.recent, output...)
	if len(b.recent) < 2*kept {
		return
	}
	// The cut is made where no sequence or character is under way.
	cut := len(b.recent) - kept
	if at := bytes.IndexAny(b.recent[cut:], "\n\x1b"); at >= 0 {
		cut += at
	}
	for dropped := b.recent[:cut]; ; {
		at := bytes.IndexByte(dropped, esc)
		if at < 0 {
			break
		}
		end := at + sequenceLength(dropped[at:])
		b.noteMode(dropped[at:end])
		dropped = dropped[end:]
	}
	b.recent = b.recent[:copy(b.recent, b.recent[cut:])]
}

func (b *Buffer) noteMode(sequence []byte) {
	if len(sequence) < 4 || len(sequence) > longestSequence || sequence[1] != '[' || sequence[2] < '<' || sequence[2] > '?' {
		return
	}
	const push = "\x1b[>"
	numbers, final := string(sequence[3:len(sequence)-1]), string(sequence[len(sequence)-1])
	switch string(sequence[2]) + final {
	case "?h", "?l":
		for number := range strings.SplitSeq(numbers, ";") {
			mode := "\x1b[?" + number
			b.replace(mode+final, func(old string) bool { return old == mode+"h" || old == mode+"l" })
		}
	case ">m": // xterm's modifyOtherKeys
		b.replace(string(sequence), func(old string) bool { return strings.HasSuffix(old, "m") })
	case ">u": // kitty's stack of keyboard modes
		b.replace(string(sequence), func(string) bool { return false })
	case "<u":
		for i, old := range slices.Backward(b.modes) {
			if strings.HasPrefix(old, push) && strings.HasSuffix(old, "u") {
				b.modes = slices.Delete(b.modes, i, i+1)
				break
			}
		}
	}
}

func (b *Buffer) replace(mode string, outdated func(string) bool) {
	b.modes = append(slices.DeleteFunc(b.modes, outdated), mode)
	b.modes = b.modes[max(len(b.modes)-mostModes, 0):]
}

// Replay returns what draws the screen again. It leaves out all that has done
// its work and must not do it twice: questions to the terminal, whose answers
// would arrive as typing, bells, notifications and writes to the clipboard.
func (b *Buffer) Replay() []byte {
	replay := []byte(strings.Join(b.modes, ""))
	for rest := b.recent; len(rest) > 0; {
		length := 1
		if rest[0] == esc {
			length = sequenceLength(rest)
		}
		if piece := rest[:length]; draws(piece) {
			replay = append(replay, piece...)
		}
		rest = rest[length:]
	}
	return replay
}

func draws(piece []byte) bool {
	const bell, enquiry = 0x07, 0x05
	if piece[0] != esc {
		return piece[0] != bell && piece[0] != enquiry
	}
	text, final := string(piece[1:]), piece[len(piece)-1]
	switch {
	case text == "" || text[0] == '[' && (len(text) == 1 || final < '@'):
		return true // its end is yet to come
	case text[0] == '[':
		asks := strings.ContainsRune("cnptxy", rune(final)) || text == "[?u" || text[1] == '>' && final == 'q' || text[1] == '?' && strings.ContainsRune("mS", rune(final))
		return !asks
	case text[0] == ']': // titles and links
		return strings.HasPrefix(text, "]0;") || strings.HasPrefix(text, "]2;") || strings.HasPrefix(text, "]8;")
	}
	return !strings.ContainsRune("PX^_Z", rune(text[0]))
}

// sequenceLength measures the escape sequence that text starts with.
func sequenceLength(text []byte) int {
	if len(text) < 2 || text[1] < ' ' {
		return 1
	}
	from, isFinal := 1, func(c byte) bool { return c >= '0' }
	switch text[1] {
	case '[':
		from, isFinal = 2, func(c byte) bool { return c >= '@' }
	case ']', 'P', 'X', '^', '_':
		from, isFinal = 2, func(c byte) bool { return c == 0x07 }
	}
	for i := from; i < len(text); i++ {
		switch {
		case text[i] == esc && i+1 < len(text) && text[i+1] == '\\':
			return i + 2
		case text[i] == esc:
			return i
		case isFinal(text[i]):
			return i + 1
		}
	}
	return len(text)
}

// Answers returns what a plain terminal would reply to the questions in output.
// Some programs will not start without a reply, and a detached one has no terminal.
func Answers(output []byte) (replies []byte) {
	for {
		at := bytes.IndexByte(output, esc)
		if at < 0 {
			return replies
		}
		end := at + sequenceLength(output[at:])
		switch string(output[at:end]) {
		case "\x1b[6n":
			replies = append(replies, "\x1b[1;1R"...)
		case "\x1b[c", "\x1b[0c":
			replies = append(replies, "\x1b[?62;22c"...)
		}
		output = output[end:]
	}
}
