package syntax

import (
	"strings"
	"testing"
)

func TestClassify(t *testing.T) {
	for _, c := range []struct {
		name, source, word string
		want               Class
	}{
		{"a/main.go", "package main\nfunc f() {}\n", "func", Keyword},
		{"main.go", "/* one\r\ntwo */\r\n", "two", Comment},
		{"main.go", "x := \"\xe9\xe9\xe9\xe9\" + 42", "42", Constant},
		{"main.go", "x := `raw`\n", "raw", String},
		{"app.tsx", "const a = 'b'\n", "const", Keyword},
		{"page.html", "<script>return 1</script>\n", "return", Keyword},
		{"README.md", "```go\nfunc f()\n```\n", "func", Keyword},
		{"tool", "#!/usr/bin/env python3\nimport os\n", "import", Keyword},
		{".envrc", "# note\n", "note", Comment},
	} {
		lines := strings.SplitAfter(c.source, "\n")
		classes, got := Classify(c.name, lines[0], lines), Plain
		for i, line := range lines {
			if at := strings.Index(line, c.word); at >= 0 && at < len(classes[i]) {
				got = classes[i][at]
			}
		}
		if got != c.want {
			t.Errorf("%s: %q has class %d, want %d", c.name, c.word, got, c.want)
		}
	}
}

func TestUnknownLanguagesAndHugeLinesStayPlain(t *testing.T) {
	if got := Classify("notes.unknown", "if x", []string{"if x"}); got[0] != nil {
		t.Errorf("got %v", got)
	}
	got := Classify("a.js", "", []string{strings.Repeat("if(a)b;", 1000), "return"})
	if got[0] != nil || got[1][0] != Keyword {
		t.Errorf("got %v", got)
	}
}
