package trace

import (
	"io"
	"strings"
	"testing"
)

func TestAGuestsOutputIsSplitIntoBoundedLines(t *testing.T) {
	var lines []string
	console := Log(func(line string) { lines = append(lines, line) }).Lines("console")
	for _, part := range []string{"one\r\ntw", "o\n", strings.Repeat("x", 3*longestLine), strings.Repeat("\n", 2*mostLines)} {
		if _, err := io.WriteString(console, part); err != nil {
			t.Fatal(err)
		}
	}
	if len(lines) != mostLines || lines[0] != "console: one" || lines[1] != "console: two" || len(lines[2]) != len("console: ")+longestLine {
		t.Errorf("got %d lines, starting %.40q", len(lines), lines[:3])
	}
}
