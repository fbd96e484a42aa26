// Package trust remembers what the user approved for a repository: the content
// of its project config, saved allow rules and includes, and the use of the host's
// credentials for private dependencies.
//
// Each repository has one JSON file under the state folder, replaced whole, so
// reading takes no lock. A field added later must be optional, and must come
// with a new format version if an older program could do harm by dropping it.
package trust

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/gofrs/flock"

	"bromure/detect/config"
	"bromure/sync/statefile"
)

const (
	// Worktrees on different branches each need their own content approved.
	maxConfigs = 8
)

// A Record is what was approved for one repository. The zero Record approves nothing.
type Record struct {
	// Configs holds the approved contents of the project file, newest last.
	Configs [][]byte `json:"configs,omitempty"`
	// Allow holds the rules of "bromure allow --save".
	Allow []config.Rule `json:"allow,omitempty"`
	// Include holds the patterns of "bromure include".
	Include []string `json:"include,omitempty"`
	// Redirects holds digests of the variables with which the project's files send an agent elsewhere.
	Redirects []string `json:"redirects,omitempty"`
	// PrivateShared and PrivateDeclined hold the answers about lending the
	// host's credentials, by source, as in "git https://git.example.com". A
	// source that the project names later is in neither, and is asked about.
	PrivateShared   []string `json:"private_shared,omitempty"`
	PrivateDeclined []string `json:"private_declined,omitempty"`
}

// Approved returns content if that exact content was approved, and otherwise
// the newest approved content, or nil. The result suits config.Options.Trusted,
// and is the old side of the diff to show when asking again.
func (r *Record) Approved(content []byte) []byte {
	if r.Trusts(content) {
		return content
	}
	if len(r.Configs) == 0 {
		return nil
	}
	return r.Configs[len(r.Configs)-1]
}

// Trusts reports whether that exact content of the project file was approved.
func (r *Record) Trusts(content []byte) bool {
	return slices.ContainsFunc(r.Configs, func(c []byte) bool { return bytes.Equal(c, content) })
}

// Approve records content, which must be the very bytes that were shown.
func (r *Record) Approve(content []byte) {
	r.Configs = slices.DeleteFunc(r.Configs, func(c []byte) bool { return bytes.Equal(c, content) })
	r.Configs = append(r.Configs, bytes.Clone(content))
	r.Configs = r.Configs[max(0, len(r.Configs)-maxConfigs):]
}

// SaveRule adds an allow rule, unless it is there.
func (r *Record) SaveRule(rule config.Rule) {
	if !slices.Contains(r.Allow, rule) {
		r.Allow = append(r.Allow, rule)
	}
}

var format = statefile.Format{Version: 1, Encoding: statefile.JSON}

type stored struct {
	statefile.Header
	// Repository is for people who look at the file; its name is the key.
	Repository string `json:"repository"`
	Record
}

// Path returns the file that holds the repository's record.
func Path(stateDir, repository string) string {
	sum := sha256.Sum256([]byte(filepath.Clean(repository)))
	return filepath.Join(stateDir, "trust", hex.EncodeToString(sum[:16])+".json")
}

// Load reads a repository's record. It writes nothing.
func Load(stateDir, repository string) (*Record, error) {
	var s stored
	switch err := format.Read(Path(stateDir, repository), &s); {
	case errors.Is(err, statefile.ErrDamaged):
		return nil, fmt.Errorf("%w; remove it, and approve this repository's settings again", err)
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		return nil, fmt.Errorf("cannot read this repository's approvals: %w", err)
	}
	return &s.Record, nil
}

// Update changes a repository's record under a lock. Ask the user first:
// other processes wait while change runs.
func Update(stateDir, repository string, change func(*Record)) error {
	path := Path(stateDir, repository)
	dir := filepath.Dir(path)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return saveError(err)
	}
	lock := flock.New(filepath.Join(dir, "lock"))
	if err := lock.Lock(); err != nil {
		return saveError(err)
	}
	defer lock.Close()
	record, err := Load(stateDir, repository)
	if err != nil {
		return err
	}
	change(record)
	if err := format.Write(path, &stored{Repository: repository, Record: *record}); err != nil {
		return saveError(err)
	}
	return nil
}

func saveError(err error) error {
	return fmt.Errorf("cannot save this repository's approvals: %w", err)
}
