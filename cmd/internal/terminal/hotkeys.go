package terminal

import (
	"io"
	"slices"
	"strconv"
	"strings"
)

// A Key is Ctrl with a character, held as that character: Key(']') is Ctrl-].
type Key byte

// The usual keys. DetachKey is the one that dtach and abduco use.
const (
	DetachKey Key = '\\'
	ReviewKey Key = ']'
)

func (k Key) String() string { return "Ctrl-" + strings.ToUpper(string(rune(k))) }

// maxKeySequence is longer than any encoding of a Key.
const maxKeySequence = 48

// Hotkeys picks keys out of a terminal's input, whichever encoding the guest has
// asked for: a control character, kitty's protocol or xterm's modifyOtherKeys.
// Pasted text holds no keys.
type Hotkeys struct {
	r    io.Reader
	keys []Key

	buf      [4096]byte
	unread   []byte
	err      error
	out      []byte
	sequence []byte // the control sequence so far
	sent     int    // how much of it the guest already has
	pasting  bool
}

// NewHotkeys watches r for keys.
func NewHotkeys(r io.Reader, keys ...Key) *Hotkeys { return &Hotkeys{r: r, keys: keys} }

// Copy copies input to w until one of the keys is pressed, and returns that key
// without copying it. Otherwise it returns the error, which may be io.EOF. The
// next call goes on from there.
func (h *Hotkeys) Copy(w io.Writer) (Key, error) {
	for {
		var pressed Key
		for len(h.unread) > 0 && pressed == 0 {
			pressed = h.scan(h.unread[0])
			h.unread = h.unread[1:]
		}
		// ESC and ESC [ are keys themselves, so they cannot wait for more.
		if len(h.sequence) <= 2 || h.sent > 0 || h.err != nil {
			h.release()
		}
		if out := h.out; len(out) > 0 {
			h.out = out[:0]
			if _, err := w.Write(out); err != nil {
				return 0, err
			}
		}
		if pressed != 0 {
			return pressed, nil
		}
		if h.err != nil {
			return 0, h.err
		}
		n, err := h.r.Read(h.buf[:])
		h.unread, h.err = h.buf[:n], err
	}
}

func (h *Hotkeys) release() {
	h.out = append(h.out, h.sequence[h.sent:]...)
	h.sent = len(h.sequence)
}

func (h *Hotkeys) passSequence() {
	h.release()
	h.sequence, h.sent = h.sequence[:0], 0
}

func (h *Hotkeys) scan(b byte) Key {
	switch n := len(h.sequence); {
	case n == 1 && b == '[', n >= 2 && n < maxKeySequence && b >= '0' && b <= ';':
		h.sequence = append(h.sequence, b)
		return 0
	case n >= 2 && (b == 'u' || b == '~'):
		h.sequence = append(h.sequence, b)
		return h.endSequence()
	}
	withAlt := len(h.sequence) == 1 && h.sent == 0
	h.passSequence()
	if b == esc {
		h.sequence = append(h.sequence, b)
		return 0
	}
	for _, key := range h.keys {
		if b == byte(key)&0x1f && !h.pasting && !withAlt {
			return key
		}
	}
	h.out = append(h.out, b)
	return 0
}

func (h *Hotkeys) endSequence() Key {
	body := string(h.sequence[2:])
	if body == "200~" || body == "201~" {
		h.pasting = body == "200~"
	}
	key, isPress := decodeKey(body)
	if h.pasting || h.sent > 0 || !slices.Contains(h.keys, key) {
		h.passSequence()
		return 0
	}
	h.sequence = h.sequence[:0]
	if !isPress {
		return 0
	}
	return key
}

// decodeKey reads "27;modifiers;code~" or "code:shifted:base;modifiers:event u",
// and returns 0 unless Ctrl is the one modifier.
// What is no number reads as 0, which is no key.
func decodeKey(body string) (key Key, isPress bool) {
	fields := strings.Split(body[:len(body)-1], ";")
	if strings.HasSuffix(body, "~") {
		if len(fields) != 3 || fields[0] != "27" {
			return 0, false
		}
		fields = []string{fields[2], fields[1]}
	}
	if len(fields) < 2 {
		return 0, false
	}
	const ctrl, locks = 4, 64 | 128
	modifiers, event, _ := strings.Cut(fields[1], ":")
	codes := strings.Split(fields[0], ":")
	code, _ := strconv.Atoi(codes[0])
	if code > del && len(codes) == 3 { // another alphabet: go by the key's place
		code, _ = strconv.Atoi(codes[2])
	}
	if code >= 'A' && code <= 'Z' { // xterm under Caps Lock
		code += 'a' - 'A'
	}
	if n, _ := strconv.Atoi(modifiers); (n-1)&^locks != ctrl || code > del {
		return 0, false
	}
	return Key(code), event == "" || event == "1"
}
