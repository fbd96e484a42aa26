package mirror

import (
	"fmt"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"bromure/detect/project"
	"bromure/sync/mirror/internal/ignore"
)

// A scope is what a folder of the project hands down to its entries.
type scope struct {
	path     string // within the project
	repo     *repository
	rules    *ignore.Rules
	omitted  reason // why its entries are left out, unless tracked or included
	included bool   // it is, or lies in, a folder that Include names
	bare     bool   // it looks like a bare repository
	agents   bool   // it is an agent's folder that only git's ignoring leaves out
	personal bool   // it is, or lies in, one of an agent's own folders
	foreign  bool   // it is, or lies in, the folder of a version-control system other than git
	terms    string // changes with the rules, the indexes and the options
}

func (s *scanner) scanWorkTree(f folder, in scope) error {
	dir, entries, err := s.list(f)
	if len(entries) == 0 {
		return err
	}
	defer unix.Close(dir)
	// A folder that merely looks like git's may be an agent's work, so its
	// symlinks, includes and alternates must lead nowhere.
	if in.repo != nil && f.source == in.repo.CommonDir && in.path != in.repo.path {
		s.postpone(&s.gitFolders, f)
		return nil
	}
	in.bare = hasEntry(entries, "HEAD") && hasEntry(entries, "objects")
	if in.omitted == kept && hasEntry(entries, ".git") {
		if err := s.enterRepository(f, &in); err != nil {
			return err
		}
	}
	if hasEntry(entries, ".gitignore") {
		content, _ := readAt(dir, ".gitignore", unix.O_NOFOLLOW) // copying it reports a fault
		in.rules = in.rules.With(in.path, string(content), in.repo != nil && in.repo.IgnoreCase)
		in.terms = extendTerms(in.terms, string(content))
	}
	if in.repo != nil && len(in.repo.Filters) > 0 && hasEntry(entries, ".gitattributes") {
		content, _ := readAt(dir, ".gitattributes", unix.O_NOFOLLOW) // copying it reports a fault
		in.terms = extendTerms(in.terms, string(content))
	}
	j := s.newJudge(f, dir, entries, in)

	f.children = make([]node, 0, len(entries)) // never grows, so tasks can point into it
	for _, entry := range entries {
		n := node{name: entry.name}
		if err := s.stat(dir, &n); err != nil {
			if s.filter.hide.Match(joinPath(in.path, n.name), entry.folder) {
				s.omit(f, n.name, false, omitHidden)
			} else if err := s.skip(f, n.name, err); err != nil {
				return err
			}
			continue
		}
		below, why, err := j.entry(&n)
		if err != nil {
			return err
		}
		if why != kept {
			s.omit(f, n.name, n.isFolder(), why)
			continue
		}
		if n.name == ".git" && !n.isFolder() && in.repo != nil && in.repo.path == in.path {
			pointer, _ := readAt(dir, n.name, unix.O_NOFOLLOW) // a symlink becomes a pointer file
			n.kind, n.mode = kindText, 0o644
			n.text = "gitdir: " + guestPointer(f.source, strings.TrimPrefix(string(pointer), "gitdir: "), in.repo.GitDir)
		}
		s.keep(f, dir, &n)
		if !n.isFolder() {
			continue
		}
		if child := f.enter(&f.children[len(f.children)-1]); n.name == ".git" {
			s.postpone(&s.gitFolders, child)
		} else {
			s.add(func() error { return s.scanWorkTree(child, below) })
		}
	}
	return nil
}

// enterRepository switches to the index and ignore rules of the work tree at f.
func (s *scanner) enterRepository(f folder, in *scope) error {
	p, err := project.At(f.source, s.project.Home)
	if err != nil && in.path == "" {
		return err
	} else if p.GitDir == "" {
		return nil // a broken pointer further down is a file like any other
	}
	settings, err := p.Settings()
	if err != nil {
		return err
	}
	in.repo = &repository{Project: p, Settings: settings, path: in.path, outer: in.repo}
	r := in.repo
	r.filters = sync.OnceValues(func() (map[string]string, error) { return r.askFilters(s.ctx) })
	r.added = sync.OnceValue(func() map[string]bool { return r.askAdded(s.ctx) })
	in.rules = (*ignore.Rules)(nil).With(in.path, string(settings.Excludes), settings.IgnoreCase)
	in.terms = extendTerms(in.terms, fmt.Sprint(settings, s.indexStamp(p.GitDir)))
	s.found.Lock()
	defer s.found.Unlock()
	// A copied work tree points to its original's git folder.
	if other := s.repositories[p.GitDir]; other == nil || in.path < other.path {
		s.repositories[p.GitDir] = in.repo
	}
	return nil
}

// indexStamp is never the same again if the index could change and keep its own.
func (s *scanner) indexStamp(gitDir string) stamp {
	var st unix.Stat_t
	if unix.Stat(gitDir+"/index", &st) != nil {
		return stamp{}
	}
	if now := stampOf(&st); !now.racyAt(s.started) {
		return now
	}
	return stamp{ctime: s.started}
}

// outsideGitFolders lists the git folders that the project's work trees need.
func (s *scanner) outsideGitFolders() (paths []string) {
	for _, r := range s.repositories {
		hidden := s.filter.hide.Match(joinPath(r.path, ".git"), true)
		if !hidden && (r.path == "" || r.claimed()) {
			paths = append(paths, r.CommonDir, r.GitDir)
		}
	}
	return paths
}
