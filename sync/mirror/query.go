package mirror

import (
	"bytes"
	"io"
	"os"
	"path/filepath"
	"slices"
	"sort"
	"strings"

	"golang.org/x/sys/unix"

	"bromure/sync/internal/delta"
	"bromure/sync/mirror/internal/ignore"
)

// LeftOut reports whether path, or a folder above it, existed on the host and
// was kept out of the mirror. Paths are relative to the project, with slashes.
func (m *Mirror) LeftOut(path string) bool {
	leftOut := m.leftOut()
	return delta.AtOrAbove(path, func(path string) bool { return leftOut[path] })
}

func (m *Mirror) readLeftOut() map[string]bool {
	data, _ := os.ReadFile(filepath.Join(m.Dir, leftOutName)) // absent when empty
	paths := map[string]bool{}
	for path := range strings.SplitSeq(string(data), "\x00") {
		paths[path] = true
	}
	return paths
}

// Ignored reports whether path, which need not exist, is output and not source:
// git's rules, as they stood in the mirror, ignore it, or it lies in a
// dependency folder. A tracked file, or a folder that holds one, never is.
func (m *Mirror) Ignored(path string, dir bool) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	ignored, rules := false, m.rulesIn("", nil)
	for end := 0; end < len(path); end++ {
		if next := strings.IndexByte(path[end:], '/'); next >= 0 {
			end += next
		} else {
			end = len(path)
		}
		prefix, isDir := path[:end], dir || end < len(path)
		if !ignored {
			ignored = rules.Match(prefix, isDir) || isDir && m.dependency(prefix)
		}
		if ignored && !m.tracks(prefix) {
			return true
		}
		if _, isTop := m.workTree(prefix); isTop {
			ignored = false // a submodule
		}
		if !ignored && end < len(path) {
			rules = m.rulesIn(prefix, rules)
		}
	}
	return false
}

// IgnoredAfter returns [Mirror.Ignored] as it is after edits to the rules.
// gitignores holds the new content of each folder's .gitignore that changed,
// and the project's info/exclude has gone from oldExclude to newExclude.
func (m *Mirror) IgnoredAfter(gitignores map[string]string, oldExclude, newExclude string) func(path string, dir bool) bool {
	edited := newMirror(m.Dir, m.info)
	edited.editedRules = gitignores
	edited.info.WorkTrees = slices.Clone(m.info.WorkTrees)
	if trees := edited.info.WorkTrees; len(trees) > 0 && trees[0].Path == "" {
		trees[0].Excludes = strings.TrimSuffix(trees[0].Excludes, oldExclude) + newExclude
	}
	return edited.Ignored
}

// Installed reports whether path lies in a folder of installed dependencies.
func (m *Mirror) Installed(path string) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return delta.AtOrAbove(path, m.dependency)
}

// Tracks reports whether git tracked path, or something below it.
func (m *Mirror) Tracks(path string) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.tracks(path)
}

// Excludes returns the rules that ignore paths of the project beside its .gitignore files.
func (m *Mirror) Excludes() string {
	top, _ := m.workTree("")
	return top.Excludes
}

// DependencyRules returns ignore rules for the folders of installed dependencies.
func DependencyRules() string { return strings.Join(dependencyFolders, "/\n") + "/\n" }

func (m *Mirror) dependency(path string) bool {
	name := delta.Name(path)
	known, marker := dependencyFolder(name)
	if !known {
		return false
	}
	if marker != "" && !m.leftOut()[path] {
		// Of the names that need a marker, only this one is safe to judge without it.
		if _, err := os.Lstat(filepath.Join(m.Tree(), path)); name != "venv" || err == nil {
			return false
		}
	}
	return !m.tracks(path)
}

func (m *Mirror) workTree(dir string) (workTreeInfo, bool) {
	i, found := slices.BinarySearchFunc(m.info.WorkTrees, dir, func(w workTreeInfo, dir string) int {
		return strings.Compare(w.Path, dir)
	})
	if !found {
		return workTreeInfo{}, false
	}
	return m.info.WorkTrees[i], true
}

// rulesIn returns the rules for the entries of dir, given those of its parent.
func (m *Mirror) rulesIn(dir string, outer *ignore.Rules) *ignore.Rules {
	if rules, ok := m.rules[dir]; ok {
		return rules
	}
	tree, found := m.workTree(dir)
	if found {
		outer = (*ignore.Rules)(nil).With(dir, tree.Excludes, tree.IgnoreCase)
	}
	for above := dir; !found && above != ""; {
		above = delta.Parent(above)
		tree, found = m.workTree(above)
	}
	m.rules[dir] = outer.With(dir, m.ignoreFile(dir), tree.IgnoreCase)
	return m.rules[dir]
}

// ignoreFile reads dir's .gitignore. The path comes from the guest, so no
// symlink is followed on the way.
func (m *Mirror) ignoreFile(dir string) string {
	if content, edited := m.editedRules[dir]; edited {
		return content
	}
	fd, err := openPath(m.Tree(), unix.O_DIRECTORY)
	if err != nil {
		return ""
	}
	for name := range strings.FieldsFuncSeq(dir, func(r rune) bool { return r == '/' }) {
		parent := fd
		fd, err = openAt(parent, name, unix.O_DIRECTORY|unix.O_NOFOLLOW, 0)
		unix.Close(parent)
		if err != nil {
			return ""
		}
		if name == ".." {
			unix.Close(fd)
			return ""
		}
	}
	defer unix.Close(fd)
	content, _ := readAt(fd, ".gitignore", unix.O_NOFOLLOW) // most folders have none
	return string(content)
}

// searchesOnDisk is how many questions are answered before reading the whole
// list of tracked paths becomes the cheaper way.
const searchesOnDisk = 200

// tracks reports whether git tracks path or something below it. At first it
// searches the list where it lies, so that a large project costs little more.
func (m *Mirror) tracks(path string) bool {
	if answer, ok := m.tracked[path]; ok {
		return answer
	}
	file := filepath.Join(m.Dir, trackedName)
	if len(m.tracked) == searchesOnDisk {
		m.trackedList, _ = os.ReadFile(file) // absent when empty
	}
	answer := false
	if len(m.tracked) >= searchesOnDisk {
		answer = listHolds(bytes.NewReader(m.trackedList), int64(len(m.trackedList)), path)
	} else if list, err := os.Open(file); err == nil {
		size, _ := list.Seek(0, io.SeekEnd) // an open file knows its size
		answer = listHolds(list, size, path)
		list.Close()
	}
	m.tracked[path] = answer
	return answer
}

// listHolds reports whether a sorted list has path or something below it.
func listHolds(list io.ReaderAt, size int64, path string) bool {
	ceiling := func(key string) string {
		at := sort.Search(int(size), func(at int) bool {
			entry := entryFrom(list, int64(at))
			return entry == "" || entry >= key
		})
		return entryFrom(list, int64(at))
	}
	return ceiling(path) == path || strings.HasPrefix(ceiling(path+"/"), path+"/")
}

// entryFrom returns the first entry of a list that starts at or after offset,
// or "" if there is none.
func entryFrom(list io.ReaderAt, offset int64) string {
	for size := 256; ; size *= 4 {
		data := make([]byte, size)
		n, err := list.ReadAt(data, max(offset-1, 0))
		data = data[:n]
		if offset > 0 {
			_, data, _ = bytes.Cut(data, []byte{0})
		}
		if entry, _, whole := bytes.Cut(data, []byte{0}); whole {
			return string(entry)
		} else if err != nil {
			return ""
		}
	}
}

// encodeList sorts paths and ends each with NUL.
func encodeList(paths []string) []byte {
	if len(paths) == 0 {
		return nil
	}
	slices.Sort(paths)
	return []byte(strings.Join(paths, "\x00") + "\x00")
}
