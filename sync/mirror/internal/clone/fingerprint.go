package clone

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"
)

// fingerprint covers all that a copy depends on. It is "" if a file is so new
// that it could change again and keep its time.
func fingerprint(r Request) string {
	sum, racy := sha256.New(), false
	fmt.Fprintf(sum, "%q %q %v\n", r.Terms, r.LeftOut, r.WorkTrees)
	stamp := func(path string) {
		info, err := os.Stat(path)
		if err != nil {
			return
		}
		grain := 25 * time.Millisecond
		if info.ModTime().Nanosecond() == 0 {
			grain = 2 * time.Second
		}
		racy = racy || time.Since(info.ModTime()).Abs() < grain
		fmt.Fprintln(sum, path, info.Size(), info.ModTime().UnixNano(), info.Sys().(*syscall.Stat_t).Ino)
	}
	eachFile(r.CommonDir+"/refs", stamp)
	eachFile(r.CommonDir+"/lfs/objects", func(path string) { fmt.Fprintln(sum, path) })
	for _, name := range []string{"packed-refs", "logs/refs/stash", "shallow"} {
		stamp(r.CommonDir + "/" + name)
	}
	for _, dir := range gitDirs(r.CommonDir) {
		for _, name := range slices.Concat(operationFiles, []string{"HEAD", "reftable/tables.list"}) {
			stamp(dir + "/" + name)
		}
	}
	for _, tree := range r.WorkTrees {
		stamp(tree.GitDir + "/index")
	}
	if racy {
		return ""
	}
	return string(sum.Sum(nil))
}

// eachFile passes over what it cannot read, which git then cannot either.
func eachFile(dir string, visit func(path string)) {
	_ = filepath.WalkDir(dir+"/.", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			visit(path)
		}
		return nil
	})
}

// gitDirs lists a repository's own folder, and those of its linked work trees.
func gitDirs(commonDir string) []string {
	dirs := []string{commonDir}
	linked, _ := os.ReadDir(commonDir + "/worktrees") // absent if there are none
	for _, entry := range linked {
		dirs = append(dirs, commonDir+"/worktrees/"+entry.Name())
	}
	return dirs
}
