package review

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"bromure/sync/apply"
	"bromure/sync/statefile"
)

var notebookFormat = statefile.Format{Version: 1, Encoding: statefile.JSON}

// A notebook holds the comments that have yet to be sent, and what the review
// showed when the last were. Paths and lines are named by a hash, since JSON
// cannot hold every one of them.
type notebook struct {
	statefile.Header
	Comments []comment `json:"comments,omitempty"`
	// Sent is nil until feedback has reached the agent. Sending becomes it then.
	Sent    map[string]shown `json:"sent"`
	Sending map[string]shown `json:"sending,omitempty"`
}

// A comment is on the hunk that has the line Anchor nearest to Line. Without
// such a hunk it is on the file, and without a file on the work as a whole.
type comment struct {
	File   string `json:"file,omitempty"`
	Anchor string `json:"anchor,omitempty"`
	Line   int    `json:"line,omitempty"`
	Text   string `json:"text"`
}

// shown is one row as it was: its content, and its changed lines, sorted.
type shown struct {
	Content string   `json:"content"`
	Lines   []string `json:"lines,omitempty"`
}

func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:8])
}

func contentKey(row apply.Row) string {
	return digest(fmt.Sprintf("%d %o %x %s", row.New.Type, row.New.Mode, row.New.Hash, row.New.Target))
}

func changedLines(hunk apply.Hunk) (keys []string) {
	for _, line := range hunk.Lines {
		if line.Op != ' ' {
			keys = append(keys, digest(string(line.Op)+line.Text))
		}
	}
	return keys
}

// hunkOf returns the index of the comment's hunk, or -1.
func (c comment) hunkOf(hunks []apply.Hunk) int {
	distance := func(i int) int { return max(hunks[i].NewStart-c.Line, c.Line-hunks[i].NewStart) }
	found := -1
	for i, hunk := range hunks {
		if c.Anchor != "" && (found < 0 || distance(i) < distance(found)) && slices.Contains(changedLines(hunk), c.Anchor) {
			found = i
		}
	}
	return found
}

func (n *notebook) on(path string) (comments []comment) {
	if len(n.Comments) == 0 {
		return nil
	}
	file := digest(path)
	return slices.DeleteFunc(slices.Clone(n.Comments), func(c comment) bool { return c.File != file })
}

// isNew reports whether the agent has changed a row since it was sent feedback.
func (n *notebook) isNew(row apply.Row) bool {
	return n.Sent != nil && isWork(row) && n.Sent[digest(row.Path)].Content != contentKey(row)
}

func (n *notebook) newHunks(row apply.Row, hunks []apply.Hunk) map[int]bool {
	if !n.isNew(row) {
		return nil
	}
	fresh, seen := map[int]bool{}, n.Sent[digest(row.Path)].Lines
	for i, hunk := range hunks {
		fresh[i] = slices.ContainsFunc(changedLines(hunk), func(key string) bool {
			_, found := slices.BinarySearch(seen, key)
			return !found
		})
	}
	return fresh
}

func readNotebook(path string) (n notebook, err error) {
	switch err := notebookFormat.Read(path, &n); {
	case errors.Is(err, fs.ErrNotExist):
		return notebook{}, nil
	case errors.Is(err, statefile.ErrDamaged):
		return notebook{}, fmt.Errorf("the comments cannot be read: %w; remove that file to start afresh", err)
	case err != nil:
		return notebook{}, err
	}
	return n, nil
}

func (n notebook) save(path string) error { return notebookFormat.Write(path, &n) }

// Delivered records, in the file that was [Options.Comments], that
// [Outcome.Feedback] has reached the agent. Until then the comments stay.
func Delivered(path string) error {
	n, err := readNotebook(path)
	if err != nil {
		return err
	}
	if n.Sending == nil {
		n.Sending = map[string]shown{}
	}
	return notebook{Sent: n.Sending}.save(path)
}
