// Package risk says which of an agent's changes deserve a second look: paths
// that run on the host by themselves, and added lines that hold a likely secret
// or characters that a reader cannot see.
//
// No list is complete, since accepted source code also runs.
package risk

// A Level says how a change is treated. A higher level is stricter.
type Level uint8

const (
	// None is an ordinary change.
	None Level = iota
	// Labelled runs or is obeyed when someone builds, or starts an agent.
	Labelled
	// Guarded can run on the host by itself. It lands only when it is chosen
	// on its own.
	Guarded
	// Never is a version-control system's own data, and is not applied.
	Never
)

// String returns "none", "labelled", "guarded" or "never".
func (l Level) String() string {
	return [...]string{"none", "labelled", "guarded", "never"}[min(l, Never)]
}

// A Verdict is a level with its reason, a short lower-case phrase. The reason
// can quote a path, so it must be escaped for a terminal like any file name.
type Verdict struct {
	Level  Level
	Reason string
}

// A Change is one path that would be written or deleted.
type Change struct {
	// Read, unless nil, returns the new content of a package.json.
	Read    func() string
	Path    string // relative to the project, separated by slashes
	Link    string // the new target, if the path becomes a symlink
	Deleted bool
}

// A Flag is something found in an added line.
type Flag struct {
	Kind   FlagKind
	Reason string // never holds text from the line
}

// FlagKind sorts flags.
type FlagKind uint8

// The kinds of Flag.
const (
	LikelySecret FlagKind = iota + 1
	Invisible
	DirectionChange
)
