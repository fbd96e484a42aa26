// Package paste brings the images that a user drags into the terminal, or pastes
// from the clipboard, into the guest.
//
// It watches the terminal's input and nothing else, so only what the user does
// there can make it read a file or the clipboard.
package paste

import (
	"bytes"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"
)

// MaxImage is the size of the largest image that is copied.
const MaxImage = 32 << 20

const (
	pasteStart, pasteEnd = "\x1b[200~", "\x1b[201~"
	// longestPaste is more than any list of dragged files takes.
	longestPaste = 16 << 10
	mostImages   = 20
	// patience is how long the rest of a paste may take to arrive.
	patience = 250 * time.Millisecond
)

// Options say where images come from and go.
type Options struct {
	// Put copies an image into the guest, and returns its path there, which needs no quoting.
	Put func(name string, image []byte) (string, error)
	// Clipboard returns the image on the clipboard, or nil.
	Clipboard func() []byte
}

// A Writer passes a terminal's input on. A paste that consists of the paths of
// images, and the paste key while an image is on the clipboard, become a paste
// of the paths of their copies.
type Writer struct {
	to      io.Writer
	options Options

	mu sync.Mutex
	// held is input that may be the start of such a paste.
	held []byte
	// inText is set within a paste that is being passed on as it is.
	inText bool
	// tail is the last of that paste, in which its end may have begun.
	tail  []byte
	timer *time.Timer
}

// NewWriter returns a Writer that writes to the guest's terminal.
func NewWriter(to io.Writer, options Options) *Writer { return &Writer{to: to, options: options} }

// pasteKeys are Ctrl-V as a plain terminal, kitty's protocol (with Caps Lock and
// Num Lock too) and xterm's modifyOtherKeys send it.
func pasteKeys() []string {
	return []string{"\x16", "\x1b[118;5u", "\x1b[118;5:1u", "\x1b[118;69u", "\x1b[118;133u", "\x1b[118;133:1u", "\x1b[27;5;118~"}
}

func (w *Writer) Write(input []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.timer != nil {
		w.timer.Stop()
	}
	rest := append(w.held, input...)
	w.held = nil
	for len(rest) > 0 {
		var out []byte
		out, rest = w.next(rest)
		if len(out) == 0 {
			continue
		}
		if _, err := w.to.Write(out); err != nil {
			return 0, err
		}
	}
	if len(w.held) > 0 {
		w.timer = time.AfterFunc(patience, w.giveUp)
	}
	return len(input), nil
}

// next returns what to send for the start of input, and what is left of it.
func (w *Writer) next(input []byte) (out, rest []byte) {
	if w.inText {
		seen := append(w.tail, input...)
		if at := bytes.Index(seen, []byte(pasteEnd)); at >= 0 {
			end := at + len(pasteEnd) - len(w.tail)
			w.inText, w.tail = false, nil
			return input[:end], input[end:]
		}
		w.tail = slices.Clone(seen[max(0, len(seen)-len(pasteEnd)+1):])
		return input, nil
	}
	// A key comes in a read of its own. Among other bytes it is part of some text.
	if slices.Contains(pasteKeys(), string(input)) {
		return w.fromClipboard(input), nil
	}
	at := bytes.Index(input, []byte(pasteStart))
	switch {
	case at < 0:
		// Escape and the arrow keys must not wait, so only a longer beginning does.
		for n := len(pasteStart) - 1; n > 2; n-- {
			if before, ok := bytes.CutSuffix(input, []byte(pasteStart[:n])); ok {
				w.held = []byte(pasteStart[:n])
				return before, nil
			}
		}
		return input, nil
	case at > 0:
		return input[:at], input[at:]
	}
	text, rest, whole := bytes.Cut(input[len(pasteStart):], []byte(pasteEnd))
	switch {
	case whole && len(text) == 0: // what some terminals send when the clipboard holds no text
		return w.fromClipboard(input[:len(input)-len(rest)]), rest
	case whole:
		return w.fromFiles(string(text), input[:len(input)-len(rest)]), rest
	case len(text) <= longestPaste:
		w.held = slices.Clone(input)
		return nil, nil
	}
	w.inText = true
	return input[:len(pasteStart)], input[len(pasteStart):]
}

func (w *Writer) giveUp() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if bytes.HasPrefix(w.held, []byte(pasteStart)) {
		w.inText, w.tail = true, w.held[len(w.held)-len(pasteEnd)+1:]
	}
	if len(w.held) > 0 {
		_, _ = w.to.Write(w.held) // the next write reports a failure
	}
	w.held = nil
}

func (w *Writer) fromClipboard(typed []byte) []byte {
	image := w.options.Clipboard()
	if extension := extensionOf(image); extension != "" {
		if name, err := w.options.Put("clipboard"+extension, image); err == nil {
			return []byte(pasteStart + name + pasteEnd)
		}
	}
	return typed
}

// fromFiles leaves a paste as it is unless it holds nothing but images' paths:
// a path in the middle of a log is not one that the user chose.
func (w *Writer) fromFiles(text string, typed []byte) []byte {
	names := []string{strings.TrimSpace(text)}
	if len(text) > longestPaste {
		return typed
	}
	if _, err := os.Stat(localPath(names[0])); err != nil {
		names = splitPaths(text)
	}
	if len(names) == 0 || len(names) > mostImages {
		return typed
	}
	var images [][]byte
	for _, name := range names {
		image := readImage(localPath(name))
		if image == nil {
			return typed
		}
		images = append(images, image)
	}
	// One paste each, since not every agent takes a list.
	var out []byte
	for i, image := range images {
		base := filepath.Base(localPath(names[i]))
		name, err := w.options.Put(plainName(strings.TrimSuffix(base, filepath.Ext(base)))+extensionOf(image), image)
		if err != nil {
			return typed
		}
		if i > 0 {
			out = append(out, ' ')
		}
		out = append(out, pasteStart+name+pasteEnd...)
	}
	return out
}

// splitPaths undoes the quoting that terminals give dragged files.
func splitPaths(text string) (names []string) {
	var name []byte
	var quote byte
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\\' && quote != '\'' && i+1 < len(text):
			i++
			name = append(name, text[i])
		case c == quote:
			quote = 0
		case quote == 0 && (c == '\'' || c == '"'):
			quote = c
		case quote == 0 && (c == ' ' || c == '\n' || c == '\r' || c == '\t'):
			if len(name) > 0 {
				names, name = append(names, string(name)), nil
			}
		default:
			name = append(name, c)
		}
	}
	if len(name) > 0 {
		names = append(names, string(name))
	}
	return names
}

// localPath returns the absolute path that a name or a file: address stands for, or "".
func localPath(name string) string {
	if u, err := url.Parse(name); err == nil && u.Scheme == "file" && (u.Host == "" || u.Host == "localhost") {
		name = u.Path
	}
	if !filepath.IsAbs(name) {
		return ""
	}
	return name
}

// readImage returns nil unless both the name and the content are an image's.
func readImage(name string) []byte {
	if !slices.Contains([]string{".png", ".jpg", ".jpeg", ".gif", ".webp"}, strings.ToLower(filepath.Ext(name))) {
		return nil
	}
	file, err := os.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOCTTY, 0)
	if err != nil {
		return nil
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		return nil
	}
	image, err := io.ReadAll(io.LimitReader(file, MaxImage+1))
	if err != nil || extensionOf(image) == "" {
		return nil
	}
	return image
}

// extensionOf returns "" for anything but an image that the models take.
func extensionOf(image []byte) string {
	if len(image) > MaxImage {
		return ""
	}
	return map[string]string{"image/png": ".png", "image/jpeg": ".jpg", "image/gif": ".gif", "image/webp": ".webp"}[http.DetectContentType(image)]
}

func plainName(name string) string {
	name = strings.Map(func(r rune) rune {
		if 'a' <= r|0x20 && r|0x20 <= 'z' || '0' <= r && r <= '9' || r == '_' {
			return r
		}
		return '-'
	}, name)
	return name[:min(len(name), 64)]
}
