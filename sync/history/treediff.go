package history

import (
	"bufio"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"strconv"
	"strings"

	"bromure/detect/risk"
	"bromure/sync/internal/gitcmd"
)

// Bounds over all the commits of a repository.
const (
	maxPathBytes  = 128 << 20
	maxOpenTrees  = 128 << 20 // bytes of the trees between the top and one file
	maxPathLength = 4096
)

// listFiles fills in what each commit changes. It compares the trees itself
// because git diff-tree gathers its whole answer in memory first, and a few
// nested trees can name billions of paths.
func (q quarantine) listFiles(ctx context.Context, commits []Commit, limit int) error {
	requests, ask, err := os.Pipe()
	if err != nil {
		return err
	}
	return pipe(ctx, func(ctx context.Context, w io.Writer) error {
		defer requests.Close()
		return q.Run(ctx, requests, w, "cat-file", "--batch")
	}, func(answers io.Reader) error {
		defer ask.Close()
		d := treeDiff{ask: ask, answers: bufio.NewReader(answers), limit: limit}
		for i := range commits {
			d.commit = &commits[i]
			var parent string
			if len(d.commit.Parents) > 0 {
				parent = d.commit.Parents[0] + "^{tree}"
			}
			if err := d.compare("", parent, d.commit.ID+"^{tree}"); err != nil {
				return err
			}
		}
		return nil
	})
}

type treeDiff struct {
	ask     io.Writer
	answers *bufio.Reader
	commit  *Commit

	limit, paths, pathBytes, openBytes int
}

// read returns a tree's raw content. No name stands for the empty tree.
func (d *treeDiff) read(name string) (string, error) {
	if name == "" {
		return "", nil
	}
	if _, err := io.WriteString(d.ask, name+"\n"); err != nil {
		return "", err
	}
	header, err := d.answers.ReadString('\n')
	if err != nil {
		return "", err
	}
	f := strings.Fields(header)
	if len(f) != 3 || f[1] != "tree" {
		return "", fmt.Errorf("a folder of commit %s is missing", d.commit.ID[:12])
	}
	size, _ := strconv.Atoi(f[2]) // the host's git prints a number
	if d.openBytes += size; d.openBytes > maxOpenTrees {
		return "", fmt.Errorf("a folder is too large: %w", gitcmd.LimitError{Limit: maxOpenTrees})
	}
	content := make([]byte, size+1)
	_, err = io.ReadFull(d.answers, content)
	return string(content[:size]), err
}

// A treeEntry's name ends in a slash for a folder, which is how git sorts it.
type treeEntry struct {
	name, rawID string
	mode        uint32
}

func (e treeEntry) id() string { return hex.EncodeToString([]byte(e.rawID)) }

// next takes the first entry off a tree that has passed fsck.
func (d *treeDiff) next(tree *string) (e treeEntry) {
	mode, rest, _ := strings.Cut(*tree, " ")
	e.name, rest, _ = strings.Cut(rest, "\x00")
	n := min(len(rest), len(d.commit.ID)/2)
	e.rawID, *tree = rest[:n], rest[n:]
	const kind, folder, regular = 0o170000, 0o40000, 0o100000
	switch raw := parseMode(mode); {
	case raw == 0:
	case raw&kind == folder:
		e.name += "/"
	case raw&kind == regular && raw&0o100 != 0:
		e.mode = regular | 0o755
	case raw&kind == regular:
		e.mode = regular | 0o644
	case raw&kind == modeSymlink:
		e.mode = modeSymlink
	default:
		e.mode = modeSubmodule
	}
	return e
}

func (d *treeDiff) compare(dir, oldID, newID string) error {
	defer func(before int) { d.openBytes = before }(d.openBytes)
	oldTree, err := d.read(oldID)
	if err != nil {
		return err
	}
	newTree, err := d.read(newID)
	if err != nil {
		return err
	}
	for a, b := d.next(&oldTree), d.next(&newTree); a.name != "" || b.name != ""; {
		var before, after treeEntry
		takeOld := a.name != "" && (b.name == "" || a.name <= b.name)
		takeNew := b.name != "" && (a.name == "" || b.name <= a.name)
		if takeOld {
			before, a = a, d.next(&oldTree)
		}
		if takeNew {
			after, b = b, d.next(&newTree)
		}
		if before != after {
			if err := d.changed(dir+max(before.name, after.name), before, after); err != nil {
				return err
			}
		}
	}
	return nil
}

func (d *treeDiff) changed(name string, before, after treeEntry) error {
	d.paths++
	d.pathBytes += len(name)
	switch {
	case d.paths > d.limit || d.pathBytes > maxPathBytes:
		return fmt.Errorf("they change too many paths (the limit is %d)", d.limit)
	case len(name) > maxPathLength:
		return errors.New("a path is too long: " + name)
	case after.name != "" && risk.Path(name).Level == risk.Never:
		return fmt.Errorf("commit %s writes into a .git folder: %s", d.commit.ID[:12], name)
	case strings.HasSuffix(name, "/"):
		return d.compare(name, before.id(), after.id())
	}
	f := File{Path: path.Join(d.commit.Repo, name), Status: 'M', OldMode: before.mode, Mode: after.mode, Object: after.id()}
	switch {
	case before.mode == 0:
		f.Status = 'A'
	case after.mode == 0:
		f.Status = 'D'
	case before.mode>>12 != after.mode>>12:
		f.Status = 'T'
	}
	d.commit.Files = append(d.commit.Files, f)
	return nil
}
