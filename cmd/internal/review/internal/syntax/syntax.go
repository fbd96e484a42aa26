// Package syntax finds the keywords, strings and comments in source code.
package syntax

import (
	"path"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/alecthomas/chroma/v2"
	"github.com/alecthomas/chroma/v2/lexers"
)

// A Class is a kind of token that has its own colour.
type Class uint8

// The classes, and how many there are.
const (
	Plain Class = iota
	Keyword
	Type
	Function
	String
	Constant
	Comment
	Tag
	Classes
)

const (
	// Longer lines are minified or generated, and make the lexers' patterns crawl.
	longestLine = 2000
	timeLimit   = 2 * time.Second
)

// Classify returns the class of each byte of each line, for the language that
// the file's name or its first line implies. Lines keep their line endings. A
// line's entry is short or nil where nothing is known. It can take tens of
// milliseconds, and is safe for concurrent use.
func Classify(name, firstLine string, lines []string) (classes [][]Class) {
	classes = make([][]Class, len(lines))
	lexer := lexerFor(name, firstLine)
	if lexer == nil {
		return classes
	}
	// Chroma panics when a lexer's states go wrong. Colour is not worth a crash.
	defer func() { _ = recover() }()

	var source strings.Builder
	for _, line := range lines {
		if len(line) <= longestLine {
			source.WriteString(keepOffsets(strings.TrimRight(line, "\r\n")))
		}
		source.WriteByte('\n')
	}
	next, err := lexer.Tokenise(&chroma.TokeniseOptions{State: "root"}, source.String())
	if err != nil {
		return classes
	}
	deadline, line := time.Now().Add(timeLimit), 0
	for token := next(); token != chroma.EOF && time.Now().Before(deadline); token = next() {
		class := classOf(token.Type)
		for i := 0; i < len(token.Value) && line < len(lines); i++ {
			if token.Value[i] == '\n' {
				line++
			} else {
				classes[line] = append(classes[line], class)
			}
		}
	}
	return classes
}

// keepOffsets replaces each invalid byte with one byte; Chroma would make it three.
func keepOffsets(line string) string {
	if utf8.ValidString(line) {
		return line
	}
	out := []byte(line)
	for i, r := range line {
		if r == utf8.RuneError && !strings.HasPrefix(line[i:], "\ufffd") {
			out[i] = '?'
		}
	}
	return string(out)
}

func lexerFor(name, firstLine string) chroma.Lexer {
	switch path.Base(name) {
	case ".envrc":
		return lexers.GlobalLexerRegistry.Get("bash")
	case "go.mod": // *.mod is claimed by unrelated languages
		return nil
	}
	if lexer := lexers.GlobalLexerRegistry.Match(name); lexer != nil {
		return lexer
	}
	command, ok := strings.CutPrefix(firstLine[:min(len(firstLine), longestLine)], "#!")
	if !ok {
		return nil
	}
	for word := range strings.FieldsSeq(command) {
		switch program := strings.TrimRight(path.Base(word), "0123456789."); {
		case program == "env" || strings.HasPrefix(word, "-"):
		case program == "node":
			return lexers.GlobalLexerRegistry.Get("javascript")
		default:
			return lexers.GlobalLexerRegistry.Get(program)
		}
	}
	return nil
}

func classOf(t chroma.TokenType) Class {
	switch {
	case t == chroma.KeywordType, t == chroma.NameClass, t == chroma.NameException, t == chroma.NameDecorator:
		return Type
	case t == chroma.KeywordConstant, t == chroma.NameConstant, t == chroma.NameAttribute,
		t.InSubCategory(chroma.NameBuiltin), t.InSubCategory(chroma.LiteralNumber),
		t == chroma.GenericHeading, t == chroma.GenericSubheading:
		return Constant
	case t.InCategory(chroma.Keyword), t == chroma.OperatorWord, t == chroma.CommentPreproc:
		return Keyword
	case t.InSubCategory(chroma.NameFunction):
		return Function
	case t.InCategory(chroma.Literal):
		return String
	case t.InCategory(chroma.Comment):
		return Comment
	case t == chroma.NameTag:
		return Tag
	}
	return Plain
}
