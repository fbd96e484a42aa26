package apply

import (
	"crypto/sha256"
	"errors"
	"io"
	"io/fs"
	"slices"
	"strings"

	"bromure/sync/internal/blob"
	"bromure/sync/internal/codec"
	"bromure/sync/internal/delta"
	"bromure/sync/internal/hostfs"
)

// task is one change that lands whole or not at all: what it writes, and how
// base moves. An apply holds one for each path, so it is kept small.
type task struct {
	label string // how results name it, or "" for a folder that others imply
	path  string
	held  string // why it does not land
	// together is the same, and not empty, for tasks that all land or all stay.
	together string
	writes   []delta.Step // the target's, then a rename's source's
	moves    []delta.Step // of base
	ops      []op         // one for each write, once it is under way

	removed  *delta.Access // of the file or folder that it takes away
	original *delta.Unit   // the unit that it undoes

	merged  bool // with an edit on the host
	implied bool // a folder that is made only if something lands in it
	aliased bool // the host has path under another spelling
	vacant  bool // the host has nothing at path
	deletes bool
}

// job is a task while it is merged with the host's state. Undo uses jobs too,
// with the states before and after the apply swapped.
type job struct {
	*task
	from           string
	before, after  delta.Node // the change
	mine, mineFrom delta.Node // the host's state at path and at from
	database       *database  // that the file is part of, if any
	settlement     settlement

	status Status
	texts  *texts // of a conflict that can be shown with markers
}

func newJob(label string, c *delta.Change) *job {
	j := &job{task: &task{label: label, path: c.Path}, from: c.From, before: c.Old, after: c.New}
	j.moves = []delta.Step{{Path: c.Path, Before: c.Old, After: c.New}}
	if c.From != "" {
		j.moves = []delta.Step{{Path: c.Path, After: c.New}, {Path: c.From, Before: c.Old}}
	}
	return j
}

func (j *job) write(path string, before, after delta.Node) {
	if before != after {
		j.writes = append(j.writes, delta.Step{Path: path, Before: before, After: after})
	}
}

// planned returns all that is needed of a job once it has been merged.
func (j *job) planned() *task {
	j.merged, j.vacant, j.deletes = j.status.Merged, j.mine.Type == delta.Absent, j.after.Type == delta.Absent
	if slices.Equal(j.writes, j.moves) {
		j.writes = j.moves // to save memory
	}
	return j.task
}

// planner works out what jobs would write. It changes nothing.
type planner struct {
	set  *delta.Set
	tree *hostfs.Tree
	// made holds content that exists only in memory so far: parts of files, and merges.
	made map[delta.Hash]string
	// onHost names files of the project whose content no store has.
	onHost map[delta.Hash]string
	// copies maps a new path to the host's file whose content and access it takes.
	copies map[string]string
	// others are further stores to read content from.
	others  []*delta.Set
	folders map[string]delta.Node // the host's state at the folders above the jobs
}

func newPlanner(options Options, set *delta.Set) (*planner, error) {
	tree, err := options.openProject()
	if err != nil {
		return nil, err
	}
	return &planner{
		set: set, tree: tree, made: map[delta.Hash]string{}, onHost: map[delta.Hash]string{}, copies: map[string]string{}, folders: map[string]delta.Node{},
	}, nil
}

func (p *planner) close() { p.tree.Close() }

// file returns the node of a file with this content.
func (p *planner) file(content string, mode fs.FileMode) delta.Node {
	n := delta.Node{Type: delta.File, Mode: mode, Size: int64(len(content)), Hash: sha256.Sum256([]byte(content))}
	p.made[n.Hash] = content
	return n
}

func (p *planner) open(n delta.Node) (io.ReadCloser, error) {
	if content, ok := p.made[n.Hash]; ok {
		return io.NopCloser(strings.NewReader(content)), nil
	}
	if path, ok := p.onHost[n.Hash]; ok {
		file, _, err := p.tree.OpenFile(path)
		if err != nil {
			return nil, err
		}
		return blob.Verify(file, n.Size, n.Hash), nil
	}
	content, err := p.set.Open(n)
	for _, other := range p.others {
		if err != nil {
			content, err = other.Open(n)
		}
	}
	return content, err
}

func (p *planner) read(n delta.Node) (string, error) {
	if content, ok := p.made[n.Hash]; ok {
		return content, nil
	}
	content, err := p.open(n)
	if err != nil {
		return "", err
	}
	return delta.ReadAll(content, n)
}

// find returns what the host has under exactly this spelling of path.
func (p *planner) find(path string, describe func(string) (delta.Node, error)) (n delta.Node, aliased bool, err error) {
	if path != "" && p.above(delta.Parent(path)).Type != delta.Folder {
		return delta.Node{}, false, nil
	}
	if n, err = describe(path); err != nil || n.Type == delta.Absent || path == "" {
		return n, false, err
	}
	if exact, err := p.tree.Exact(path); !exact {
		return delta.Node{}, err == nil, err
	}
	return n, false, nil
}

// above is find, remembered, for a path that should be a folder. One that
// cannot be examined passes for a folder, so that looking inside it fails.
func (p *planner) above(path string) delta.Node {
	n, ok := p.folders[path]
	if !ok {
		var err error
		if n, _, err = p.find(path, p.tree.Stat); err != nil {
			n = delta.Node{Type: delta.Folder}
		}
		p.folders[path] = n
	}
	return n
}

// look reads the host's side of a job.
func (p *planner) look(j *job) {
	var err error
	if j.mine, j.aliased, err = p.find(j.path, p.tree.Look); err == nil && j.from != "" {
		j.mineFrom, _, err = p.find(j.from, p.tree.Look)
	}
	if err != nil {
		j.held = "cannot be read on the host: " + plain(err)
	}
}

// identify hashes both sides of the jobs, so that a resolution lapses when either changes.
func identify(jobs []*job) delta.Hash {
	var e codec.Encoder
	for _, j := range jobs {
		if j.database != nil {
			j.database.identify(&e)
			continue
		}
		for _, n := range [...]delta.Node{j.mine, j.mineFrom, j.after} {
			delta.PutNode(&e, n)
		}
	}
	return sha256.Sum256(e.Bytes)
}

// plain words an error for a line that names the path already.
func plain(err error) string {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	return err.Error()
}
