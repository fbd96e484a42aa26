package mirror

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"bromure/detect/risk"
	"bromure/detect/secret"
	"bromure/sync/internal/delta"
)

// A judge decides which entries of one folder of the project are mirrored.
type judge struct {
	*scanner
	f   folder
	dir int
	in  scope
	// sameTerms is set if the baseline's files were judged on the same terms.
	sameTerms bool
	// journals has the names of each database's journals.
	journals map[string][]string
}

func (s *scanner) newJudge(f folder, dir int, entries []dirEntry, in scope) *judge {
	j := &judge{scanner: s, f: f, dir: dir, in: in}
	f.text = in.terms
	if in.omitted != kept || in.bare {
		f.text = extendTerms(in.terms, fmt.Sprint(in.omitted, in.bare))
	}
	j.sameTerms = f.old != nil && f.old.text == f.text
	if !j.sameTerms {
		s.cacheStale.Store(true)
	}
	for _, entry := range entries {
		if database := delta.DatabaseOf(entry.name); database != "" && hasEntry(entries, database) {
			if j.journals == nil {
				j.journals = map[string][]string{}
			}
			j.journals[database] = append(j.journals[database], entry.name)
		}
	}
	return j
}

// entry decides whether n is mirrored, and for a folder, on what terms.
func (j *judge) entry(n *node) (scope, reason, error) {
	old := j.f.old.child(n.name)
	unchanged := n.kind == kindFile && old != nil && old.kind == kindFile && !old.racy && old.stamp == n.stamp
	n.clean = unchanged && old.clean && j.top.old.text == j.top.text
	// This is nearly every file of nearly every refresh.
	if unchanged && j.sameTerms && j.journals == nil {
		return j.in, kept, nil
	}
	path := joinPath(j.in.path, n.name)
	switch {
	case j.filter.hide.Match(path, n.isFolder() || n.name == ".git"):
		return j.in, omitHidden, nil
	case n.isFolder():
		below, why := j.folder(n.name, path)
		return below, why, nil
	}
	why, err := j.file(n, path)
	if isGone(err) {
		why, err = kept, nil // copying it finds that too
	} else if _, isDisk := errors.AsType[unix.Errno](err); isDisk {
		err = j.unreadable(j.f.source+"/"+n.name, err)
	}
	return j.in, why, err
}

func (j *judge) file(n *node, path string) (reason, error) {
	switch {
	case j.in.foreign:
		if n.kind == kindFile && isSettingsFile(n.name) {
			n.kind = kindRedacted
		}
		return kept, nil
	case j.filter.include.Match(path, false):
		n.clean = false
		return kept, nil
	case j.in.repo.tracks(path):
		return j.tracked(n, path)
	}
	if why, isJournal := j.journal(n.name); isJournal {
		return why, nil
	}
	personal := j.in.personal || j.filter.isPersonal(path)
	// The guest's git needs a folder's rules, even if they ignore themselves.
	ignorable := !j.in.included && n.name != ".gitignore" && !j.filter.isPersonal(path)
	switch {
	case j.in.omitted != kept && (!personal || !j.in.agents):
		return j.in.omitted, nil
	case n.name == ".git":
		return kept, nil
	case ignorable && j.in.rules.Match(path, false):
		if secret.Name(path) {
			return omitSecret, nil
		}
		return omitIgnored, nil
	case n.kind != kindFile:
		return kept, nil
	case personal && n.size <= maxRedacted && !secret.Name(path):
		return j.redacted(n, path)
	}
	return j.screened(n, path)
}

// journal gives a database's journal the verdict on the database, which precedes it.
func (j *judge) journal(name string) (why reason, isJournal bool) {
	database := delta.DatabaseOf(name)
	if j.journals[database] == nil {
		return kept, false
	}
	if n := j.f.child(database); n != nil {
		return kept, delta.Node{Type: delta.File, Size: n.size}.Paged()
	}
	j.found.Lock()
	defer j.found.Unlock()
	for _, o := range slices.Backward(j.omitted) {
		if o.path == joinPath(j.in.path, database) {
			return o.reason, !o.folder
		}
	}
	return kept, false
}

// tracked judges only what no commit holds as the work tree does: a new file, one that is kept local, or one that a filter cleans.
func (j *judge) tracked(n *node, path string) (reason, error) {
	if len(j.in.repo.Filters) > 0 {
		if _, err := j.in.repo.filters(); err != nil {
			return kept, err
		}
	}
	filter := strings.ToLower(j.in.repo.filterOf(path))
	switch {
	case n.kind != kindFile, filter == "" && !j.in.repo.isUncommitted(path):
		n.clean = false
		return kept, nil
	case slices.ContainsFunc([]string{"crypt", "strongbox", "sops", "secret", "vault", "gpg"}, func(word string) bool { return strings.Contains(filter, word) }):
		return omitEncrypted, nil
	}
	return j.screened(n, path)
}

// screened leaves out a file that holds a credential, in itself or in a journal.
func (j *judge) screened(n *node, path string) (reason, error) {
	names := slices.Clone(j.journals[n.name])
	if !n.clean {
		names = append(names, n.name)
	}
	for _, name := range names {
		found, err := holdsSecret(j.dir, joinPath(j.in.path, name))
		unreadable := err != nil && name == n.name // a journal may come and go
		if found || unreadable {
			return omitSecret, err
		}
	}
	if j.in.bare && n.name == "config" {
		content, _ := readAt(j.dir, n.name, unix.O_NOFOLLOW) // copying it reports a fault
		if text := strings.ToLower(string(content)); secret.WithoutLogins(text) != text || strings.Contains(text, "extraheader") {
			return omitSecret, nil
		}
	}
	n.clean = true
	return kept, nil
}

// holdsSecret judges the file of dir that is at path in the project.
func holdsSecret(dir int, path string) (bool, error) {
	if secret.Name(path) {
		return true, nil
	}
	name := delta.Name(path)
	fd, err := openAt(dir, name, unix.O_NOFOLLOW, 0)
	if err != nil {
		return false, err
	}
	file := os.NewFile(uintptr(fd), name)
	defer file.Close()
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() {
		return false, err
	}
	what, err := secret.Content(path, file, info.Size())
	return what != "", err
}

// maxRedacted is the size of the largest of an agent's files that arrives without its credentials.
const maxRedacted = 1 << 20

// redacted takes the credentials out of one of an agent's own files.
func (j *judge) redacted(n *node, path string) (reason, error) {
	if n.clean {
		return kept, nil
	}
	content, err := readAt(j.dir, n.name, unix.O_NOFOLLOW)
	if err != nil {
		return kept, err
	}
	text := j.filter.redact(path, content)
	if what, _ := secret.Content(path, bytes.NewReader(text), int64(len(text))); what != "" { // reading memory does not fail
		return omitSecret, nil
	}
	n.clean = bytes.Equal(text, content)
	if !n.clean {
		n.kind, n.text = kindText, string(text)
		j.omit(j.f, n.name, false, omitCredentials)
	}
	return kept, nil
}

func (j *judge) folder(name, path string) (scope, reason) {
	in := j.in
	if path == j.filter.store {
		return in, omitStore
	}
	below := in
	below.path, below.agents = path, false
	switch {
	case name == ".git", in.foreign:
		return below, in.omitted
	case name == ".jj" && in.omitted == kept:
		// It names commits that hold untracked files, which the guest does not get.
		return below, omitSnapshots
	case risk.IsRepositoryName(name):
		below.foreign = true
		return below, in.omitted
	case j.filter.include.Match(path, true):
		below.omitted, below.included = kept, true
	case j.filter.isPersonal(path) && (in.omitted == kept || in.agents):
		below.omitted, below.personal = kept, true
		if in.agents || in.rules.Match(path, true) {
			below.rules = nil // what ignores the folder would ignore its files
		}
	case in.omitted != kept:
	case secret.Folder(name):
		below.omitted = omitSecret
	case in.included:
	case isDependency(j.dir, name) && !in.repo.tracksBelow(path):
		below.omitted = omitDependency
	case in.rules.Match(path, true):
		below.omitted, below.agents = omitIgnored, j.filter.holdsPersonal(name)
	}
	if below.omitted == kept || below.agents {
		return below, kept
	}
	host := j.project.Root + "/" + path
	if in.repo.tracks(path) || host == j.project.CommonDir { // a submodule, or the git folder itself
		below.omitted = kept
		return below, kept
	}
	_, holdsGitFolder := within(host, j.project.CommonDir)
	if in.repo.tracksBelow(path) || j.filter.include.Reaches(path) || holdsGitFolder {
		return below, kept
	}
	return below, below.omitted
}
