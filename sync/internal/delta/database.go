package delta

import "strings"

// A database and its journals are one unit: either one beside another state of
// the other is a corrupt database. They are known by their names and by the
// database's size, which also holds for one that is encrypted.

// journalSuffixes are SQLite's three, and DuckDB's.
var journalSuffixes = [...]string{"-wal", "-journal", "-shm", ".wal"}

// DatabaseOf returns the path of the database that path would be a journal of, or "".
func DatabaseOf(path string) string {
	for _, suffix := range journalSuffixes {
		if database, ok := strings.CutSuffix(path, suffix); ok && Name(database) != "" {
			return database
		}
	}
	return ""
}

// DatabaseFiles lists a database, and then the paths that its journals would have.
func DatabaseFiles(database string) []string {
	paths := []string{database}
	for _, suffix := range journalSuffixes {
		paths = append(paths, database+suffix)
	}
	return paths
}

// Paged reports a file that could be a database, which is a whole number of pages.
func (n Node) Paged() bool {
	const smallestPage = 512
	return n.Type == File && n.Size > 0 && n.Size%smallestPage == 0
}

// SameData reports whether two states of one of a database's files mean the
// same. An empty journal is none, and the shared-memory file is only an index.
func SameData(path string, a, b Node) bool {
	if strings.HasSuffix(path, "-shm") {
		return true
	}
	return SameContent(a, b) || a.Size == 0 && b.Size == 0
}
