package layer

import (
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"path"
	"slices"
	"strings"
	"syscall"

	"bromure/detect/config"
	"bromure/detect/toolchain"
)

// A Survey is what a look at a project, or at its mirror, has found.
type Survey struct {
	manifests []string
	// inputs is a hash of the files that decide a layer, and ignores of the project's .gitignore.
	inputs, ignores string
}

// Look surveys the tree at root. Without a manifest or a setting it opens no file.
func Look(root, cwd string, settings config.Tools) Survey {
	var s Survey
	if settings.Toolchain != config.ToolchainOff && settings.Image == "" || len(settings.Setup) > 0 {
		s.manifests = toolchain.Manifests(root, cwd)
	}
	if len(s.manifests)+len(settings.Setup)+len(settings.Packages) == 0 {
		return s
	}
	tree, err := os.OpenRoot(root)
	if err != nil {
		return s // the mirror reports it
	}
	defer tree.Close()
	inputs := slices.Concat(s.manifests, namedFiles(settings.Setup))
	inputs = append(inputs, toolchain.Included(tree.FS(), inputs)...)
	s.inputs, s.ignores = hashFiles(tree, inputs), hashFiles(tree, []string{".gitignore"})
	return s
}

// Empty reports whether there is nothing to build.
func (s Survey) Empty() bool { return s.inputs == "" }

// namedFiles returns the words of the commands, any of which may be a script of the project's.
func namedFiles(commands []string) (names []string) {
	for _, command := range commands {
		for word := range strings.FieldsFuncSeq(command, func(r rune) bool { return strings.ContainsRune(" \t\n;&|<>()='\"", r) }) {
			names = append(names, path.Clean(word))
		}
	}
	return names
}

func hashFiles(tree *os.Root, names []string) string {
	hash := sha256.New()
	for _, name := range names {
		file, err := tree.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
		if err != nil {
			continue
		}
		if info, err := file.Stat(); err == nil && info.Mode().IsRegular() {
			fmt.Fprintf(hash, "%q %d\n", name, info.Size())
			_, _ = io.Copy(hash, file) // a short read only makes another key
		}
		file.Close()
	}
	return fmt.Sprintf("%x", hash.Sum(nil))
}
