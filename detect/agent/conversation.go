package agent

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"
)

// Conversations lists what an agent remembers from one run to the next.
type Conversations struct {
	Folders []ConversationFolder
	// Latest are the flags that continue the latest conversation. Pick are the
	// flags and subcommands that take one's id, or else offer a list.
	Latest, Pick []string
	// Print are the flags that print a list, and continue nothing.
	Print []string
}

// A ConversationFolder is some of the files in one of the agent's folders.
//
// Dir and Mark may hold the fields of [PlaceFields].
type ConversationFolder struct {
	Kind FolderKind
	// Dir is relative to the home folder, and Files are patterns below it, in which ** spans folders.
	Dir   string
	Files []string
	// Mark, where projects may share Dir, is text in the first line of this project's
	// files. With MarkKey, it is in the first line that holds that text.
	Mark, MarkKey string
	// Private is set if the host's copy covers other projects too, and so must stay there.
	Private bool
}

// A FolderKind says how a folder's files travel.
type FolderKind string

const (
	// Transcripts are many and large, and enter the guest only as they are needed.
	Transcripts FolderKind = "transcripts"
	// Memory is small, and is there at every start.
	Memory FolderKind = "memory"
	// Database files are valid only together. Files are then plain names, the main one first.
	Database FolderKind = "database"
)

// A Selection is what a command line asks of earlier conversations. The zero value asks nothing.
type Selection struct {
	Kind SelectionKind
	// Name is the id, title or number that was given.
	Name string
}

// A SelectionKind says how a conversation is chosen.
type SelectionKind string

// The kinds of Selection.
const (
	Latest  SelectionKind = "latest"
	Named   SelectionKind = "named"
	Picked  SelectionKind = "picked"  // from a list
	Printed SelectionKind = "printed" // none is, but the list is wanted
)

// Selects reads a command's arguments.
func (c Conversations) Selects(args []string) Selection {
	if end := slices.Index(args, "--"); end >= 0 {
		args = args[:end]
	}
	at := slices.IndexFunc(args, func(arg string) bool { return slices.Contains(c.Pick, arg) || HasFlag([]string{arg}, c.Pick) })
	name := ""
	if at >= 0 {
		_, name, _ = strings.Cut(args[at], "=")
		if name == "" && at+1 < len(args) && !isFlag(args[at+1]) {
			name = args[at+1]
		}
		// A subcommand's flags may come before the id.
		if i := slices.IndexFunc(args[at:], IsUUID); name == "" && i >= 0 && !isFlag(args[at]) {
			name = args[at+i]
		}
	}
	switch {
	case HasFlag(args, c.Print):
		return Selection{Kind: Printed}
	case IsUUID(name):
		return Selection{Named, name}
	case slices.Contains(c.Latest, name), slices.ContainsFunc(args, func(arg string) bool { return slices.Contains(c.Latest, arg) && isFlag(arg) }):
		return Selection{Kind: Latest}
	case name != "":
		return Selection{Named, name}
	case at >= 0:
		return Selection{Kind: Picked}
	}
	return Selection{}
}

// IsUUID reports whether text has the form of most agents' conversation ids.
func IsUUID(text string) bool {
	return len(text) == 36 && text[8] == '-' && text[13] == '-' && text[18] == '-' && text[23] == '-' &&
		strings.Count(text, "-") == 4 && strings.Trim(text, "0123456789abcdef-") == ""
}

// PlaceFields returns the ways in which agents name a working folder, and the
// main work tree of its repository:
//
//	{cwd_dashed}, {main_dashed}  the path, with a dash for all but letters and digits
//	{cwd_slug}                   the last name, in lower case and likewise dashed
//	{cwd_json}                   the path as a JSON string
//	{cwd_sha256}                 the path's hash
func PlaceFields(cwd, main string) *strings.Replacer {
	var quoted strings.Builder
	encoder := json.NewEncoder(&quoted)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(cwd) // a string always encodes
	slug := strings.Join(strings.FieldsFunc(dashed(strings.ToLower(path.Base(cwd))), func(r rune) bool { return r == '-' }), "-")
	slug = cmp.Or(slug, "project")
	return strings.NewReplacer(
		"{cwd_dashed}", dashed(cwd), "{main_dashed}", dashed(main), "{cwd_slug}", slug,
		"{cwd_json}", strings.TrimSpace(quoted.String()), "{cwd_sha256}", fmt.Sprintf("%x", sha256.Sum256([]byte(cwd))),
	)
}

// dashed counts in UTF-16, as JavaScript does, and ends a long name with the path's hash.
func dashed(name string) string {
	const longest = 200
	var text []byte
	var hash int32
	for _, unit := range utf16.Encode([]rune(name)) {
		hash = hash*31 + int32(unit)
		if 'a' <= unit && unit <= 'z' || 'A' <= unit && unit <= 'Z' || '0' <= unit && unit <= '9' {
			text = append(text, byte(unit))
		} else {
			text = append(text, '-')
		}
	}
	if len(text) <= longest {
		return string(text)
	}
	return string(text[:longest]) + "-" + strconv.FormatInt(max(int64(hash), -int64(hash)), 36)
}
