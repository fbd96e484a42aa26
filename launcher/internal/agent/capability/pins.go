package capability

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
)

// IsFolder tells a capability folder from one of the project's own paths.
func (s Subject) IsFolder() bool { return filepath.IsAbs(s.Path) }

// Split parts the project's own files from the capability folders.
func Split(snapshots []*Snapshot) (files, folders []*Snapshot) {
	for _, snapshot := range snapshots {
		if snapshot.IsFolder() {
			folders = append(folders, snapshot)
		} else {
			files = append(files, snapshot)
		}
	}
	return files, folders
}

// TakeAll reads each subject.
func TakeAll(root string, subjects []Subject) (snapshots []*Snapshot, err error) {
	for _, subject := range subjects {
		snapshot, err := Take(root, subject)
		if err != nil {
			return nil, err
		}
		snapshots = append(snapshots, snapshot)
	}
	return snapshots, nil
}

// Pins are all that bear on one repository: its own, and those of capability folders.
type Pins struct{ files, folders Store }

// OpenPins returns a repository's.
func OpenPins(stateDir, repository string) Pins {
	return Pins{ForRepository(stateDir, repository), ForFolders(stateDir)}
}

// Check is [Store.Check].
func (p Pins) Check(snapshots []*Snapshot) (fresh []*Snapshot, changed []Change, err error) {
	files, folders := Split(snapshots)
	freshFiles, changedFiles, filesErr := p.files.Check(files)
	freshFolders, changedFolders, foldersErr := p.folders.Check(folders)
	return slices.Concat(freshFiles, freshFolders), slices.Concat(changedFiles, changedFolders), errors.Join(filesErr, foldersErr)
}

// Approve is [Store.Approve].
func (p Pins) Approve(snapshots []*Snapshot) error {
	files, folders := Split(snapshots)
	if err := errors.Join(p.files.Approve(files...), p.folders.Approve(folders...)); err != nil {
		return fmt.Errorf("cannot pin the agent's capabilities: %w", err)
	}
	return nil
}

// Subjects is [Store.Subjects].
func (p Pins) Subjects() ([]Subject, error) {
	files, filesErr := p.files.Subjects()
	folders, foldersErr := p.folders.Subjects()
	return slices.Concat(files, folders), errors.Join(filesErr, foldersErr)
}

// Advance reads a subject again, and approves what has changed in it since before.
func (p Pins) Advance(root string, before *Snapshot) error {
	after, err := Take(root, before.Subject)
	if err != nil {
		return err
	}
	if before.IsFolder() {
		return p.folders.Advance(before, after)
	}
	return p.files.Advance(before, after)
}
