package anthropicworker

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"bromure/cmd/internal/sdk"
	"bromure/guest/wire"
)

// skillStore holds a session's skills in the guest, outside the project.
const skillStore = "/opt/bromure/skills"

// skills shows a session's skills where its model is told that they are, in
// WORKDIR/skills. Each is a mount, and a mount's content is never exported.
type skills struct {
	sandbox Sandbox
	workdir string
	say     func(format string, args ...any)
	// mounted are the mount points, and made the folders that the project lacked.
	mounted, made []string
}

func (s *skills) offer(ctx context.Context, downloads string) (err error) {
	source := os.DirFS(downloads + "/skills")
	names, _ := fs.ReadDir(source, ".") // a session without skills has no such folder
	if len(names) == 0 {
		return nil
	}
	root := s.sandbox.Files(true)
	if _, err := root.Do(ctx, wire.Job{Op: wire.OpRemove, Path: skillStore}); err != nil {
		return err
	}
	for _, name := range names {
		if copyErr := copySkill(ctx, root, source, name.Name()); copyErr != nil {
			err = errors.Join(err, copyErr)
		} else {
			err = errors.Join(err, s.mount(ctx, root, name.Name()))
		}
	}
	return err
}

func copySkill(ctx context.Context, root *sdk.Files, source fs.FS, skill string) error {
	if err := fs.WalkDir(source, skill, func(name string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		file, err := source.Open(name)
		if err != nil {
			return err
		}
		defer file.Close()
		err = root.Write(ctx, path.Join(skillStore, name), file)
		if info, statErr := entry.Info(); err == nil && statErr == nil && info.Mode()&0o100 != 0 {
			_, err = root.Do(ctx, wire.Job{Op: wire.OpMakeRunnable, Path: path.Join(skillStore, name)})
		}
		return err
	}); err != nil {
		return err
	}
	// This keeps the skill out of the agent's commits.
	return root.Write(ctx, path.Join(skillStore, skill, ".gitignore"), strings.NewReader("*\n"))
}

func (s *skills) mount(ctx context.Context, root *sdk.Files, skill string) error {
	user := s.sandbox.Files(false)
	stored, place := path.Join(skillStore, skill), path.Join(s.workdir, "skills", skill)
	for _, dir := range []string{path.Dir(place), place} {
		if _, err := user.Do(ctx, wire.Job{Op: wire.OpMakeDir, Path: dir}); err == nil {
			s.made = append(s.made, dir)
		}
	}
	if !isEmptyFolder(ctx, user, place) {
		s.say("the project has its own skills/%s, so the session's skill of that name is at %s", skill, stored)
		return nil
	}
	_, err := root.Do(ctx, wire.Job{Op: wire.OpMount, Path: stored, To: place})
	if err == nil {
		s.mounted = append(s.mounted, place)
	}
	return err
}

func isEmptyFolder(ctx context.Context, files *sdk.Files, dir string) bool {
	entries, err := files.Do(ctx, wire.Job{Op: wire.OpList, Path: dir})
	return err == nil && len(entries) == 0
}

// withdraw leaves the project as it was, but for what the agent put beside the skills.
// Its failures leave only empty folders.
func (s *skills) withdraw() {
	if len(s.mounted)+len(s.made) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), 20*time.Second)
	defer cancel()
	root := s.sandbox.Files(true)
	for _, place := range s.mounted {
		_, _ = root.Do(ctx, wire.Job{Op: wire.OpUnmount, Path: place})
	}
	for _, dir := range slices.Backward(s.made) {
		if isEmptyFolder(ctx, root, dir) {
			_, _ = root.Do(ctx, wire.Job{Op: wire.OpRemove, Path: dir})
		}
	}
}
