package mirror

import (
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"bromure/sync/internal/delta"
	"bromure/sync/internal/gitindex"
	"bromure/sync/mirror/internal/clone"
)

// maxHashed is the largest file that is hashed to spare the guest doing so.
// Larger ones are mostly LFS files, whose entry names other content anyway.
const maxHashed = 16 << 20

// writeIndex writes the guest's index for repo, whose git folder is f.
//
// In the guest git can compare only a file's size and the second of its mtime.
// So here, where ctimes still tell, each entry is made to match its file
// exactly if the file is unchanged.
func (b *builder) writeIndex(f folder, n *node, repo *repository, hidden map[string]bool) error {
	source := lazyFolder{path: f.source}
	defer source.close()
	before := n.stamp
	content, err := b.readWhole(&source, n)
	if errors.Is(err, errVanished) {
		return b.scan.unreadable(f.source+"/"+n.name, unix.ENOENT)
	} else if err != nil {
		return err
	}
	if n.stamp != before {
		b.gitMoved.Store(true)
	}
	mtime := n.mtime
	if index, err := gitindex.Parse(content, f.source, repo.hash()); err != nil {
		b.report.Lock()
		b.warnings = append(b.warnings, fmt.Sprintf("cannot read git's index %q (%v), so no file counts as tracked; see what 'git status' says", b.scan.shown(f.source+"/"+n.name), err))
		b.report.Unlock()
	} else {
		if err := b.adjustIndex(index, repo, n.mtime, hidden); err != nil {
			return err
		}
		// Git rereads files as new as the index. Now, that is only those which
		// the guest could still change within the same second.
		content, mtime = index.Encode(), time.Now().UnixNano()
	}
	target, err := openPath(b.share+"/"+f.target, unix.O_DIRECTORY)
	if err != nil {
		return err
	}
	defer unix.Close(target)
	return b.writeFile(target, n, content, mtime)
}

// unstage takes out of the index what the guest's objects lack.
func unstage(index *gitindex.Index, edits clone.IndexEdits) {
	if edits.StaleTrees || len(edits.Unstaged) > 0 {
		index.DropCachedTrees()
	}
	index.Entries = slices.DeleteFunc(index.Entries, func(e gitindex.Entry) bool {
		committed, unstaged := edits.Unstaged[e.Path]
		if unstaged {
			name, _ := hex.DecodeString(committed) // git printed it
			e.SetObject(name)
		}
		return unstaged && committed == ""
	})
}

// A suspect is an entry that may or may not match its file.
type suspect struct {
	entry *gitindex.Entry
	file  *node
	path  string // within the project
}

func (b *builder) adjustIndex(index *gitindex.Index, repo *repository, written int64, hidden map[string]bool) error {
	workTree := b.scan.top.child(projectRoot).find(repo.path)
	unstage(index, b.scan.indexEdits[repo.GitDir])
	var suspects []suspect
	parent, parentPath := workTree, ""
	for i := range index.Entries {
		e := &index.Entries[i]
		dir, name := delta.Parent(e.Path), delta.Name(e.Path)
		if dir != parentPath {
			parent, parentPath = workTree.find(dir), dir
		}
		switch n := parent.child(name); {
		case repo.filterOf(joinPath(repo.path, e.Path)) != "":
			e.SkipWorktree() // without its filter, git would take the file for changed
		case n == nil:
			if delta.AtOrAbove(joinPath(repo.path, e.Path), func(path string) bool { return hidden[path] }) {
				e.SkipWorktree()
			}
		case !e.Ordinary() || n.kind != kindFile && n.kind != kindSymlink:
		case e.Size() != uint32(n.size) && e.Size() != 0: // plainly modified; git zeroes the size of a doubtful entry
		case e.Size() != uint32(n.size) || e.ModTime() != n.mtime || e.ChangeTime() != n.ctime || n.racyAt(written):
			suspects = append(suspects, suspect{entry: e, file: n, path: joinPath(repo.path, e.Path)})
		}
	}
	const batch = 64
	hashers := workPool{ctx: b.ctx}
	for chunk := range slices.Chunk(suspects, batch) {
		hashers.add(func() error {
			for _, s := range chunk {
				b.resolve(s, repo.hash())
			}
			return nil
		})
	}
	return hashers.wait()
}

// resolve makes the entry vouch for its file, or else makes git read the file.
func (b *builder) resolve(s suspect, format gitindex.Hash) {
	const second = int64(time.Second)
	if s.file.mtime >= 0 && b.objectName(s, format) == string(s.entry.Object()) {
		s.entry.SetStat(s.file.mtime, uint32(s.file.size))
	} else if s.entry.ModTime()/second == s.file.mtime/second {
		s.entry.SetStat((s.file.mtime/second^1)*second, s.entry.Size())
	}
}

// objectName returns the name that git gives the file's content when no filter
// applies, or "" if it cannot tell.
func (b *builder) objectName(s suspect, format gitindex.Hash) string {
	n := s.file
	if n.kind == kindFile && len(n.text) == int(format) {
		return n.text
	}
	if n.size > maxHashed {
		return ""
	}
	sum := format.NewBlob(n.size)
	if n.kind == kindSymlink {
		_, _ = io.WriteString(sum, n.text) // a hash takes all
		return string(sum.Sum(nil))
	}
	share := b.share
	if !b.wants(n) {
		share = b.scan.old.ShareDir()
	}
	fd, err := openPath(share+"/"+projectRoot+"/"+s.path, unix.O_NOFOLLOW)
	if err != nil {
		return ""
	}
	defer unix.Close(fd)
	buf := buffers.Get().(*buffer)
	defer buffers.Put(buf)
	for offset := int64(0); offset < n.size; offset += int64(len(buf)) {
		length, err := readFull(fd, buf[:min(int64(len(buf)), n.size-offset)], offset)
		if err != nil {
			return ""
		}
		sum.Write(buf[:length])
	}
	n.text = string(sum.Sum(nil))
	return n.text
}
