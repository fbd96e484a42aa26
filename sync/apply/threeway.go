package apply

import (
	"cmp"
	"fmt"
	"io/fs"
	"strings"

	"bromure/sync/internal/delta"
	"bromure/sync/internal/diff"
	"bromure/sync/internal/hostfs"
)

// resolveAny resolves a job, and returns any others that must land with it.
func (p *planner) resolveAny(j *job) []*job {
	if j.database != nil {
		return p.resolveDatabase(j)
	}
	p.resolve(j)
	return nil
}

// resolve merges a job with what look found, and sets its writes or holds it back.
func (p *planner) resolve(j *job) {
	if j.held != "" {
		return
	}
	var err error
	movable := j.mineFrom.Type == delta.File || j.mineFrom.Type == delta.Symlink && j.before.Type == delta.Symlink
	switch {
	case j.from == "":
		err = p.mergeAt(j, j.path, j.mine, j.mine)
	case j.mine.Type == delta.Absent && movable:
		// The host's edits follow the file to its new name.
		err = p.mergeAt(j, j.from, j.mineFrom, j.mine)
		j.write(j.from, j.mineFrom, delta.Node{})
	case j.mineFrom.Type == delta.Absent:
		err = p.mergeAt(j, j.path, j.mine, j.mine)
	default:
		conflict := "renamed in the sandbox, but the host has its own file of the new name"
		if j.mine.Type == delta.Absent {
			conflict = "renamed in the sandbox, but replaced on the host"
		}
		if j.mine == j.after || j.clash(conflict) == Theirs {
			j.write(j.path, j.mine, j.after)
			if j.mineFrom == j.before {
				j.write(j.from, j.mineFrom, delta.Node{})
			}
		}
	}
	if err != nil {
		j.held = plain(err)
	}
	if j.held != "" {
		j.writes, j.status.Merged = nil, false
	}
	j.status.Done = j.held == "" && j.status.Conflict == "" && len(j.writes) == 0
}

// clash records a conflict and returns how it is settled.
func (j *job) clash(conflict string) Resolution {
	j.status.Conflict, j.status.Resolution = cmp.Or(j.status.Conflict, conflict), j.settlement.how
	if j.settlement.how == Unresolved {
		j.held = "conflict: " + j.status.Conflict
	}
	return j.settlement.how
}

// mergeAt merges the job with mine, which the host has at source, and writes
// the outcome over what is at the job's path.
func (p *planner) mergeAt(j *job, source string, mine, replaced delta.Node) error {
	merged, err := p.merge(j, source, mine)
	j.write(j.path, replaced, merged)
	return err
}

func (p *planner) merge(j *job, source string, mine delta.Node) (delta.Node, error) {
	base, theirs := j.before, j.after
	makes, unmakes := makesFolder(delta.Step{Before: base, After: theirs}), unmakesFolder(delta.Step{Before: base, After: theirs})
	var conflict string
	switch {
	case mine == theirs, mine == base:
		return theirs, nil
	case unmakes && mine.Type == delta.Folder, (makes || unmakes) && mine.Type == delta.Absent:
		// What the folder holds is settled path by path.
		return theirs, nil
	case makes && mine.Type == delta.Folder:
		return mine, nil
	case mine.Type != theirs.Type && sameButForUmask(mine, base):
		return theirs, nil
	case mine.Type == theirs.Type && mine.Type != delta.Symlink:
		return p.mergeAlike(j, source, mine)
	case theirs.Type == delta.Absent:
		conflict = "deleted in the sandbox, but changed on the host"
	case mine.Type == delta.Absent:
		conflict = "changed in the sandbox, but deleted on the host"
	case mine.Type == theirs.Type:
		conflict = "the link points to different places on the two sides"
	default:
		conflict = fmt.Sprintf("a %s in the sandbox, but a %s on the host", theirs.Type, mine.Type)
	}
	if j.clash(conflict) == Theirs {
		return theirs, nil
	}
	return mine, nil
}

// mergeAlike merges two files, or two folders: content and mode apart.
func (p *planner) mergeAlike(j *job, source string, mine delta.Node) (merged delta.Node, err error) {
	base, theirs := j.before, j.after
	if base.Type != theirs.Type {
		base = delta.Node{}
	}
	switch {
	case delta.SameContent(mine, theirs), delta.SameContent(base, theirs):
		merged = mine
	case delta.SameContent(base, mine):
		merged = theirs
	default:
		if merged, err = p.mergeContent(j, source, base, mine); err != nil {
			return mine, err
		}
	}
	merged.Mode = mine.Mode
	switch {
	case mine.Mode == theirs.Mode:
	case base.Type == delta.Absent && (mine.Mode^theirs.Mode)&0o100 == 0:
		// Two new files that differ only by the umask that made them.
	case base.Type != delta.Absent && base.Mode == theirs.Mode:
	case base.Type != delta.Absent && base.Mode == mine.Mode:
		merged.Mode = theirs.Mode
	case base.Type != delta.Absent && (base.Mode^mine.Mode)&0o700 == 0:
		merged.Mode = withoutGain(mine.Mode, base.Mode, theirs.Mode)
	case j.clash(fmt.Sprintf("the mode is %03o in the sandbox, but %03o on the host", theirs.Mode, mine.Mode)) == Theirs:
		merged.Mode = theirs.Mode
	}
	j.status.Merged = !sameButForUmask(merged, theirs) && (merged != mine || j.from != "")
	return merged, nil
}

// sameButForUmask reports two states that differ at most in what the group and others may do.
func sameButForUmask(a, b delta.Node) bool {
	return delta.SameContent(a, b) && (a.Mode^b.Mode)&0o700 == 0
}

// withoutGain changes a mode as from base to theirs, but gives nothing to those who cannot read the file.
func withoutGain(mode, base, theirs fs.FileMode) fs.FileMode {
	readers := mode & 0o444
	readers |= readers>>1 | readers>>2
	return mode&^(base&^theirs) | theirs&^base&(readers|0o700)
}

// mergeStored merges three states that the planner can read, and reports whether they agree.
func (p *planner) mergeStored(base, mine, theirs delta.Node) (delta.Node, bool) {
	j := &job{task: &task{}, before: base, after: theirs}
	merged, err := p.merge(j, "", mine)
	return merged, err == nil && j.held == ""
}

// texts is the three versions of a file, by line.
type texts struct {
	encoding           diff.Encoding
	base, mine, theirs []string
}

func (p *planner) readTexts(source string, base, mine, theirs delta.Node) (texts, error) {
	if max(base.Size, mine.Size, theirs.Size) > diff.MaxSize {
		return texts{encoding: diff.Binary}, nil
	}
	host, err := p.readMine(source, mine)
	if err != nil {
		return texts{}, err
	}
	before, err := p.read(base)
	if err != nil {
		return texts{}, err
	}
	after, err := p.read(theirs)
	if err != nil {
		return texts{}, err
	}
	if diff.TooLong(before, host, after) {
		return texts{encoding: diff.Binary}, nil
	}
	t := texts{encoding: diff.Detect(before, host, after)}
	if t.encoding != diff.Binary {
		t.base, t.mine, t.theirs = t.encoding.Lines(before), t.encoding.Lines(host), t.encoding.Lines(after)
	}
	return t, nil
}

// readMine reads the host's file at source. With no source, mine is stored.
func (p *planner) readMine(source string, mine delta.Node) (string, error) {
	if source == "" {
		return p.read(mine)
	}
	var host strings.Builder
	if now, err := p.tree.Copy(&host, source); err != nil || now != mine {
		return "", cmp.Or(err, hostfs.ErrChanged)
	}
	return host.String(), nil
}

func (p *planner) mergeContent(j *job, source string, base, mine delta.Node) (delta.Node, error) {
	t, err := p.readTexts(source, base, mine, j.after)
	if err != nil {
		return mine, err
	}
	conflict := "the same lines were changed on the host"
	switch {
	case base.Type == delta.Absent:
		conflict = "the host has its own file of this name"
	case t.encoding == diff.Binary:
		conflict = "changed on both sides, and cannot be merged by line"
	default:
		favor := diff.Mine
		if j.settlement.how == Theirs {
			favor = diff.Theirs
		}
		merged, clashes := diff.Merge(t.base, t.mine, t.theirs, favor)
		if clashes == 0 || j.clash(conflict) != Edited {
			j.markable(t, clashes > 0)
			return p.file(merged, mine.Mode), nil
		}
	}
	j.markable(t, t.encoding != diff.Binary)
	switch j.clash(conflict) {
	case Theirs:
		return j.after, nil
	case Edited:
		return p.file(t.encoding.Encode(j.settlement.text), mine.Mode), nil
	}
	return mine, nil
}

// markable keeps what Markers needs.
func (j *job) markable(t texts, can bool) {
	if j.status.Markers = can; can {
		j.texts = &t
	}
}
