package risk

import (
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
)

// A Classifier judges changes to one project on the host. It is safe for
// concurrent use.
type Classifier struct {
	root   string
	survey func() survey
}

// NewClassifier returns a Classifier for the project at root. It reads nothing
// until it has a change to judge; then it reads the project's symlinks and git
// settings once, so make a new one to see later edits on the host.
func NewClassifier(root string) *Classifier {
	if abs, err := filepath.Abs(root); err == nil {
		root = abs
	}
	if resolved, err := filepath.EvalSymlinks(root); err == nil {
		root = resolved
	}
	return &Classifier{root, sync.OnceValue(func() survey { return surveyProject(root) })}
}

// Classify returns a verdict for each change, in order. Pass the whole change
// set at once, since one change (a new symlink) can make another dangerous. The
// verdicts hold for whichever subset is accepted.
func (c *Classifier) Classify(changes []Change) []Verdict {
	if len(changes) == 0 {
		return nil
	}
	found := c.survey()
	j := judge{tree: newTree(c.root, found.links, changes), marks: map[string]mark{}}
	for _, use := range found.uses {
		j.markReach(use.path, anywhere, mark{Verdict{Guarded, use.reason}, use.folder})
	}
	links := slices.Clone(found.links)
	for _, change := range changes {
		if change.Link != "" && !change.Deleted {
			links = append(links, change.Path)
		}
	}
	j.markLinkTargets(links)
	verdicts := make([]Verdict, len(changes))
	for i, change := range changes {
		verdicts[i] = j.change(change)
		for _, m := range found.manifests {
			if change.Read == nil || m.path != c.root+"/"+change.Path {
				continue
			}
			if !slices.Equal(m.commandsIn(readScript(m.path)), m.commandsIn(change.Read())) {
				verdicts[i] = stricter(verdicts[i], Verdict{Guarded, m.reason})
			}
		}
	}
	return verdicts
}

type judge struct {
	*tree
	marks map[string]mark // by folded path; "" is the project itself
}

// A mark is the verdict on a path that its name does not give away.
type mark struct {
	Verdict
	folder bool // it covers what is below the path too
}

func stricter(a, b Verdict) Verdict {
	if b.Level > a.Level {
		return b
	}
	return a
}

// markReach marks where abs leads and the links on the way, since replacing
// one of those would redirect it. It reports whether anything was new.
func (j *judge) markReach(abs string, scope scope, m mark) (grew bool) {
	set := func(name string, m mark) {
		key := fold(name)
		old := j.marks[key]
		wider := m.Level == old.Level && m.folder && !old.folder
		if m.Level > old.Level || wider {
			j.marks[key], grew = m, true
		}
	}
	reach := j.follow(abs, scope)
	for _, name := range reach.ends {
		set(name, m)
	}
	for _, name := range reach.links {
		set(name, mark{m.Verdict, false})
	}
	return grew
}

// markLinkTargets passes each link's verdict on to its target, which may in
// turn hold links.
func (j *judge) markLinkTargets(links []string) {
	passed := make([]Level, len(links))
	for _, link := range links {
		for _, c := range guardedChildren(fold(path.Base(link))) {
			j.markReach(j.abs(link+"/"+c.name), withinProject, mark{Verdict{Guarded, "reached as " + link + "/" + c.name + ": " + c.reason}, true})
		}
	}
	for round, grew := 0, true; grew && round < maxLinks; round++ {
		grew = false
		for i, link := range links {
			// A mark on the link itself has been followed already.
			v := stricter(Path(link), j.markAbove(fold(link)))
			v.Level = min(v.Level, Guarded)
			if v.Level <= passed[i] {
				continue
			}
			passed[i] = v.Level
			v.Reason = "target of the symlink " + link + ": " + rootReason(v.Reason)
			grew = j.markReach(j.abs(link), withinProject, mark{v, v.Level == Guarded}) || grew
		}
	}
}

// rootReason drops what earlier links added, so that a chain reads as one step.
func rootReason(reason string) string {
	if i := strings.LastIndex(reason, ": "); i >= 0 {
		return reason[i+2:]
	}
	return reason
}

// place judges a path by its name and by the marks on it and above it.
func (j *judge) place(name string) Verdict {
	verdict := Path(name)
	if len(j.marks) == 0 {
		return verdict
	}
	key := fold(name)
	return stricter(stricter(verdict, j.marks[key].Verdict), j.markAbove(key))
}

func (j *judge) markAbove(key string) (verdict Verdict) {
	for key != "" {
		key = parent(key)
		if m := j.marks[key]; m.folder {
			verdict = stricter(verdict, m.Verdict)
		}
	}
	return verdict
}

func (j *judge) change(c Change) Verdict {
	if c.Path == "" || !filepath.IsLocal(c.Path) {
		return Verdict{Never, "the path is outside the project"}
	}
	verdict := j.place(c.Path)
	if verdict.Level == Never {
		return verdict
	}
	if !c.Deleted && j.inBareRepository(c.Path) {
		verdict = stricter(verdict, Verdict{Guarded, "git takes this folder for a repository, and runs what its config names"})
	}
	verdict = stricter(verdict, j.throughLinks(c.Path))
	if c.Link != "" && !c.Deleted {
		verdict = stricter(verdict, j.newLink(c))
	}
	return verdict
}

// throughLinks judges where a path lands if a folder above it is a symlink.
func (j *judge) throughLinks(name string) (verdict Verdict) {
	reach := j.followFolder(parent(name))
	if len(reach.links) == 0 {
		return Verdict{}
	}
	via := "reached through the symlink " + reach.links[0]
	// Replacing a link by a real folder is ordinary work.
	replaced := j.unlinked[fold(reach.links[0])]
	if reach.leaves && !replaced {
		verdict = Verdict{Guarded, via + ", which leaves the project"}
	}
	for _, end := range reach.ends {
		v := j.place(path.Join(end, path.Base(name)))
		if replaced {
			v.Level = min(v.Level, Guarded)
		}
		verdict = stricter(verdict, Verdict{v.Level, via + ": " + rootReason(v.Reason)})
	}
	return verdict
}

func (j *judge) newLink(c Change) Verdict {
	target := c.Link
	if !path.IsAbs(target) {
		target = j.abs(parent(c.Path)) + "/" + target
	}
	reach := j.follow(target, withinProject)
	if reach.leaves {
		return Verdict{Guarded, "a symlink that leaves the project"}
	}
	if reach.tangled {
		return Verdict{Guarded, "a symlink in a loop, or in too long a chain to follow"}
	}
	for _, end := range reach.ends {
		if j.place(end).Level >= Guarded {
			return Verdict{Guarded, "a symlink to the guarded path " + path.Clean(end)}
		}
	}
	return Verdict{}
}

// inBareRepository reports whether name is a working part of a folder that git
// would take for a repository, with the changes and the host's files together.
func (j *judge) inBareRepository(name string) bool {
	for ; name != ""; name = parent(name) {
		switch fold(path.Base(name)) {
		case "head", "objects", "refs", "commondir", "config", "config.worktree", "hooks", "info", "index":
			has := func(part string) bool { return j.mayExist(path.Join(parent(name), part)) }
			if has("HEAD") && (has("commondir") || has("objects") && has("refs")) {
				return true
			}
		}
	}
	return false
}

// parent returns the folder of a relative path, and "" for the top.
func parent(name string) string { return name[:max(0, strings.LastIndexByte(name, '/'))] }
