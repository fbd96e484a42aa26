// Package visible makes untrusted text safe to print on a terminal.
//
// Control bytes, invalid UTF-8, and characters that are invisible or change the
// direction of text become escapes in Go's notation: \x1b, \r, \xff, \u202e.
// Backslashes are left alone so that code stays readable, which means that the
// result is for people to read and cannot be turned back into the original.
package visible

import (
	"fmt"
	"io"
	"strconv"
	"unicode"
	"unicode/utf8"
)

// String escapes s for use within one line, so newlines and tabs are escaped too.
func String(s string) string {
	return string(appendEscaped(nil, s, false))
}

// Text escapes s but keeps its newlines and tabs.
func Text(s string) string {
	return string(appendEscaped(nil, s, true))
}

// Next decodes the first character of s, which must not be empty. It returns
// the escape to show in its place, or "" if it can be shown as it is.
func Next(s string) (r rune, size int, escape string) {
	r, size = utf8.DecodeRuneInString(s)
	switch {
	case r >= ' ' && r <= '~':
	case r == '\n':
		escape = `\n`
	case r == '\r':
		escape = `\r`
	case r == '\t':
		escape = `\t`
	case size == 1:
		escape = fmt.Sprintf(`\x%02x`, s[0])
	case leavesInk(r):
	case r > 0xffff:
		escape = fmt.Sprintf(`\U%08x`, r)
	default:
		escape = fmt.Sprintf(`\u%04x`, r)
	}
	return r, size, escape
}

// leavesInk is stricter than IsPrint, which passes the blank letters, blank
// symbols and variation selectors that are used to hide data in source code.
func leavesInk(r rune) bool {
	const brailleBlank, objectReplacement, nullNotehead = 0x2800, 0xfffc, 0x1d159
	return strconv.IsPrint(r) && r != brailleBlank && r != objectReplacement && r != nullNotehead &&
		!unicode.In(r, unicode.Other_Default_Ignorable_Code_Point, unicode.Variation_Selector)
}

func appendEscaped(out []byte, s string, keepLayout bool) []byte {
	for s != "" {
		r, size, escape := Next(s)
		if escape == "" || keepLayout && (r == '\n' || r == '\t') {
			out = append(out, s[:size]...)
		} else {
			out = append(out, escape...)
		}
		s = s[size:]
	}
	return out
}

// Writer returns a writer that passes what it is given to w, escaped like
// [Text]. A character may be split across writes. Close writes out an
// unfinished one, and does not close w.
func Writer(w io.Writer) io.WriteCloser {
	return &writer{to: w}
}

type writer struct {
	to         io.Writer
	unfinished string
}

func (w *writer) Write(p []byte) (int, error) {
	s := w.unfinished + string(p)
	end := len(s)
	for i := len(s) - 1; i >= max(0, len(s)-utf8.UTFMax+1); i-- {
		if utf8.RuneStart(s[i]) {
			if !utf8.FullRuneInString(s[i:]) {
				end = i
			}
			break
		}
	}
	w.unfinished = s[end:]
	if _, err := w.to.Write(appendEscaped(nil, s[:end], true)); err != nil {
		return 0, err
	}
	return len(p), nil
}

func (w *writer) Close() error {
	if w.unfinished == "" {
		return nil
	}
	_, err := io.WriteString(w.to, Text(w.unfinished))
	w.unfinished = ""
	return err
}
