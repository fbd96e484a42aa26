package risk

import (
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"
)

// A survey is what the host's project holds that gives a plain name meaning.
type survey struct {
	links     []string // every symlink, relative to the root
	uses      []use
	manifests []manifestUse
}

// A use is a path that something on the host runs or takes settings from.
type use struct {
	path   string // absolute, not cleaned, and perhaps outside the project
	reason string
	folder bool
}

func surveyProject(root string) survey {
	s := &surveyor{root: root}
	s.group.SetLimit(4)
	s.spawn(func() { s.add(nil, gitUses(root)) })
	s.add(nil, homeUses(root))
	s.folder("")
	_ = s.group.Wait() // no task returns an error
	called, manifests := calledScripts(root, s.uses, s.hookFiles)
	s.uses, s.manifests = append(s.uses, called...), manifests
	slices.Sort(s.links)
	slices.SortFunc(s.uses, func(a, b use) int { return strings.Compare(a.path+a.reason, b.path+b.reason) })
	return s.survey
}

type surveyor struct {
	root  string
	group errgroup.Group
	mu    sync.Mutex
	// hookFiles are the guarded files that may name scripts, relative to the root.
	hookFiles []string
	survey
}

func (s *surveyor) spawn(task func()) {
	if !s.group.TryGo(func() error { task(); return nil }) {
		task()
	}
}

func (s *surveyor) add(links []string, uses []use) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.links, s.uses = append(s.links, links...), append(s.uses, uses...)
}

func (s *surveyor) addHookFiles(names ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.hookFiles = append(s.hookFiles, names...)
}

func (s *surveyor) folder(name string) {
	entries := list(filepath.Join(s.root, name))
	generated := func(e fs.DirEntry) bool { return e.Name() == "CACHEDIR.TAG" || e.Name() == "pyvenv.cfg" }
	isOutput := name != "" && slices.ContainsFunc(entries, generated)
	for _, e := range entries {
		switch {
		case e.Name() == ".git":
			if name != "" {
				s.spawn(func() { s.add(nil, gitUses(filepath.Join(s.root, name))) })
			}
		case IsRepositoryName(e.Name()):
			// Mercurial's and Sapling's settings name hooks.
			s.addHookFiles(path.Join(name, e.Name(), "hgrc"), path.Join(name, e.Name(), "config"))
		case e.Type().IsRegular() && namesScripts(name, e.Name()):
			s.addHookFiles(path.Join(name, e.Name()))
		case e.Type() == fs.ModeSymlink:
			s.add([]string{path.Join(name, e.Name())}, nil)
		case e.IsDir() && !isOutput && e.Name() != "node_modules":
			s.spawn(func() { s.folder(path.Join(name, e.Name())) })
		}
	}
}

// list returns what it can of a folder, unsorted. What the user cannot read,
// the user's tools cannot run either.
func list(dir string) []fs.DirEntry {
	f, err := os.Open(dir + "/.") // the dot keeps a fifo from being opened
	if err != nil {
		return nil
	}
	defer f.Close()
	entries, _ := f.ReadDir(-1)
	return entries
}

// homeUses finds the dotfiles that are symlinks into the project.
func homeUses(root string) (uses []use) {
	home, err := os.UserHomeDir()
	if err != nil {
		return nil
	}
	for _, dir := range []string{"", ".config", ".claude", ".codex", ".ssh"} {
		for _, e := range list(filepath.Join(home, dir)) {
			name := path.Join(dir, e.Name())
			if e.Type() != fs.ModeSymlink || name[0] != '.' {
				continue
			}
			// Guarding every file of a project would single out none.
			link := filepath.Join(home, name)
			if target, err := filepath.EvalSymlinks(link); err == nil && strings.HasPrefix(target, root+"/") {
				uses = append(uses, use{link, "the host's ~/" + name + " is a symlink to this", true})
			}
		}
	}
	return uses
}
