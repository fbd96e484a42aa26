package change

// Stat is a change with its line counts.
type Stat struct {
	Change
	Added, Removed int
	Binary         bool // not text, or too large to compare by line
}
