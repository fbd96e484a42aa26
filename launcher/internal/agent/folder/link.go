package folder

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// maxLinks is Linux's limit for one path.
const maxLinks = 40

// onHost returns where the file of that name is read.
func (l *lister) onHost(name string) string {
	if l.Copy == "" {
		return name
	}
	return l.Copy + strings.TrimPrefix(name, l.Within)
}

// An ending is where a path leads.
type ending struct {
	path  string
	links string // the text of each link on the way
	found bool
}

// trace follows an absolute path through the links of Within, and through no others.
func (l *lister) trace(name string) (ending, error) {
	at, rest := "/", strings.Split(name, "/")
	var links []string
	end := func(found bool) ending {
		return ending{filepath.Join(at, filepath.Join(rest...)), strings.Join(links, " -> "), found}
	}
	for len(rest) > 0 {
		if at, rest = filepath.Join(at, rest[0]), rest[1:]; !Holds(l.Within, at) {
			continue
		}
		info, err := os.Lstat(l.onHost(at))
		if missing(err) || len(links) > maxLinks {
			return end(false), nil
		}
		if err != nil {
			return ending{}, err
		}
		if info.Mode()&fs.ModeSymlink == 0 {
			continue
		}
		text, err := os.Readlink(l.onHost(at))
		if err != nil {
			return ending{}, err
		}
		if at = filepath.Dir(at); filepath.IsAbs(text) {
			at = "/"
		}
		links, rest = append(links, text), append(strings.Split(text, "/"), rest...)
	}
	return end(Holds(l.Within, at)), nil
}

func (l *lister) follow(name, link string, roots, above []string) error {
	end, err := l.destination(name, link, roots)
	if err != nil {
		return err
	}
	if !end.found || slices.ContainsFunc(above, func(dir string) bool { return Holds(end.path, dir) }) {
		l.files = append(l.files, File{Path: name, Link: end.links, Target: end.path})
		return nil
	}
	return l.visit(name, end.path, append(roots, end.path), above)
}

// destination finds only what the link may lead to.
func (l *lister) destination(name, link string, roots []string) (ending, error) {
	if l.Within != "" {
		return l.trace(link)
	}
	text, err := os.Readlink(link)
	if err != nil {
		return ending{}, err
	}
	target, err := filepath.EvalSymlinks(link)
	isEntry := l.Entries && !strings.Contains(name, "/")
	allowed := err == nil && (inAny(roots, target) || isEntry)
	if err == nil && !allowed && l.Dotfiles {
		allowed = isManaged(link, text, target, "/"+l.base+"/"+name, roots)
	}
	return ending{target, text, allowed}, nil
}

func inAny(dirs []string, name string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool { return Holds(dir, name) })
}

// isManaged reports whether a link leads to the same place in another tree. Its
// text proves nothing, nor does a second link that the same stranger could have made.
func isManaged(link, text, target, place string, roots []string) bool {
	if !filepath.IsAbs(text) {
		text = filepath.Dir(link) + "/" + text // not cleaned, since ".." may follow a link
	}
	dir, base := filepath.Split(text)
	dir, err := filepath.EvalSymlinks(dir)
	hop := filepath.Join(dir, base)
	if err != nil || !strings.HasSuffix(hop, place) || inAny(roots, hop) {
		return false
	}
	// Home Manager's tree is itself made of links, in a store that only its daemon writes.
	return strings.HasSuffix(target, place) || inAny([]string{"/nix/store", "/gnu/store"}, hop)
}
