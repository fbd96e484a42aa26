package change

import (
	"bufio"
	"cmp"
	"encoding/hex"
	"fmt"
	"io"
	"strings"

	"bromure/sync/internal/delta"
	"bromure/sync/internal/diff"
	"bromure/sync/internal/gitindex"
)

// PatchOptions adjusts a patch.
type PatchOptions struct {
	// SHA256 names blobs for a repository with that object format, which git
	// needs in order to apply a binary change there.
	SHA256 bool
}

// WritePatch writes what is pending as a patch for git apply. The notices name
// what it leaves out: ignored output, what is never applied, and what the
// format cannot express.
func (s *Set) WritePatch(w io.Writer, options PatchOptions) (notices []string, err error) {
	p := patch{bufio.NewWriterSize(w, 64<<10), s.set, options}
	var ignored, never, folders, modes, damaged []string
	for _, row := range s.rows() {
		c := *row.Change
		switch {
		case c.Never != "":
			never = append(never, c.Path)
			continue
		case c.Ignored:
			ignored = append(ignored, c.Path)
			continue
		case !p.canRead(c):
			damaged = append(damaged, c.Path)
			continue
		case gitMode(c.Old) == "" && gitMode(c.New) == "":
			folders = append(folders, c.Path)
		case c.New.Type == File && c.Old.Mode != c.New.Mode && c.New.Mode != 0o644 && c.New.Mode != 0o755,
			c.Kind() == ModeChanged && gitMode(c.Old) == gitMode(c.New):
			modes = append(modes, c.Path)
		}
		if err := p.change(c); err != nil {
			return nil, err
		}
	}
	for _, left := range []struct {
		what  string
		paths []string
	}{
		{"what is damaged in the sandbox's store", damaged}, {"ignored output", ignored}, {"what is never applied", never},
		{"empty folders and folder modes", folders}, {"modes other than 644 and 755", modes},
	} {
		if len(left.paths) == 0 {
			continue
		}
		notice := fmt.Sprintf("the patch leaves out %s: %q", left.what, left.paths[0])
		if len(left.paths) > 1 {
			notice += fmt.Sprintf(" and %d more", len(left.paths)-1)
		}
		notices = append(notices, notice)
	}
	return append(s.set.Notices(), notices...), p.Flush()
}

// canRead is asked first, because half of a file's patch would spoil all that follows.
func (p patch) canRead(c Change) bool {
	return delta.SameContent(c.Old, c.New) || p.set.CanRead(c.Old) && p.set.CanRead(c.New)
}

// A patch's writer remembers its first error, which Flush reports.
type patch struct {
	*bufio.Writer
	set     *delta.Set
	options PatchOptions
}

// gitMode is empty for what git does not track.
func gitMode(n Node) string {
	switch {
	case n.Type == Symlink:
		return "120000"
	case n.Type != File:
		return ""
	case n.Mode&0o100 != 0:
		return "100755"
	}
	return "100644"
}

func (p patch) change(c Change) error {
	if c.Kind() == TypeChanged {
		if err := p.change(Change{Path: c.Path, Old: c.Old}); err != nil {
			return err
		}
		return p.change(Change{Path: c.Path, New: c.New})
	}
	oldMode, newMode, sameContent := gitMode(c.Old), gitMode(c.New), delta.SameContent(c.Old, c.New)
	if oldMode == newMode && (oldMode == "" || sameContent && c.From == "") {
		return nil
	}
	from, to := quote("a/"+cmp.Or(c.From, c.Path)), quote("b/"+c.Path)
	fmt.Fprintf(p, "diff --git %s %s\n", from, to)
	keptMode := ""
	switch {
	case oldMode == "":
		fmt.Fprintf(p, "new file mode %s\n", newMode)
		from = "/dev/null"
	case newMode == "":
		fmt.Fprintf(p, "deleted file mode %s\n", oldMode)
		to = "/dev/null"
	case oldMode != newMode:
		fmt.Fprintf(p, "old mode %s\nnew mode %s\n", oldMode, newMode)
	default:
		keptMode = " " + newMode
	}
	if c.From != "" {
		fmt.Fprintf(p, "rename from %s\nrename to %s\n", quote(c.From), quote(c.Path))
	}
	if sameContent {
		return nil
	}
	text, err := p.set.Compare(c)
	if err != nil {
		return err
	}
	binary := text.TooLarge || text.Encoding != diff.Bytes
	if err := p.index(c, binary, keptMode); err != nil {
		return err
	}
	if binary {
		return p.binary(c)
	}
	if len(text.Edits) > 0 {
		fmt.Fprintf(p, "--- %s\n+++ %s\n", from, to)
		for _, edits := range diff.Group(text.Edits) {
			p.hunk(text, edits)
		}
	}
	_, err = p.Write(nil)
	return err
}

// index writes the blobs' names, which git needs in full for a binary change.
func (p patch) index(c Change, full bool, mode string) error {
	var ids [2]string
	for i, n := range []Node{c.Old, c.New} {
		format := gitindex.SHA1
		if p.options.SHA256 {
			format = gitindex.SHA256
		}
		id := make([]byte, format)
		if n.Type != Absent {
			sum := format.NewBlob(n.Size + int64(len(n.Target)))
			if err := p.copy(sum, n); err != nil {
				return err
			}
			id = sum.Sum(nil)
		}
		if ids[i] = hex.EncodeToString(id); !full {
			ids[i] = ids[i][:12]
		}
	}
	fmt.Fprintf(p, "index %s..%s%s\n", ids[0], ids[1], mode)
	return nil
}

func (p patch) copy(w io.Writer, n Node) error {
	r, err := p.set.Open(n)
	if err != nil {
		return err
	}
	defer r.Close()
	_, err = io.CopyBuffer(w, r, make([]byte, min(n.Size+1, 64<<10)))
	return err
}

func (p patch) hunk(text delta.Text, edits []diff.Edit) {
	first, last := edits[0], edits[len(edits)-1]
	before, after := min(first.A0, diff.Context), min(len(text.Old)-last.A1, diff.Context)
	fmt.Fprintf(p, "@@ -%s +%s @@\n", span(first.A0-before, last.A1+after), span(first.B0-before, last.B1+after))
	at := first.A0 - before
	for _, e := range edits {
		p.lines(' ', text.Old[at:e.A0])
		p.lines('-', text.Old[e.A0:e.A1])
		p.lines('+', text.New[e.B0:e.B1])
		at = e.A1
	}
	p.lines(' ', text.Old[at:at+after])
}

func span(from, to int) string {
	switch to - from {
	case 0:
		return fmt.Sprintf("%d,0", from)
	case 1:
		return fmt.Sprint(to)
	}
	return fmt.Sprintf("%d,%d", from+1, to-from)
}

func (p patch) lines(op byte, lines []string) {
	for _, line := range lines {
		_ = p.WriteByte(op)
		_, _ = p.WriteString(line)
		if !strings.HasSuffix(line, "\n") {
			_, _ = p.WriteString("\n\\ No newline at end of file\n")
		}
	}
}

// quote writes a name in C's notation, unless it is plain ASCII.
func quote(name string) string {
	var quoted strings.Builder
	for _, c := range []byte(name) {
		if i := strings.IndexByte("\a\b\t\n\v\f\r\"\\", c); i >= 0 {
			quoted.WriteByte('\\')
			quoted.WriteByte(`abtnvfr"\`[i])
		} else if c < ' ' || c > '~' {
			fmt.Fprintf(&quoted, `\%03o`, c)
		} else {
			quoted.WriteByte(c)
		}
	}
	// Git itself leaves spaces bare, and then cannot always tell where such a name ends.
	if quoted.Len() == len(name) && !strings.Contains(name, " ") {
		return name
	}
	return `"` + quoted.String() + `"`
}
