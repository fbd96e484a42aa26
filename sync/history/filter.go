package history

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"bromure/detect/project"
)

// checkFiltered refuses commits with content that one of the host's git filters
// should have cleaned, such as a file that git-crypt encrypts. The guest has no filter.
func (r *repo) checkFiltered(ctx context.Context, dir string, tips []string) error {
	home, _ := os.UserHomeDir() // without one there are no global settings
	settings, err := project.Project{Root: r.Tree, GitDir: r.GitDir, CommonDir: r.CommonDir, Home: home}.Settings()
	if err != nil || len(settings.Filters) == 0 {
		return err
	}
	reached, g := map[string]bool{}, r.graph()
	for _, tip := range tips {
		g.reach(tip, reached)
	}
	// Attributes differ by branch, and the agent may have changed them.
	versions := slices.Clone(tips)
	var files []File
	var paths []string
	for _, c := range r.Commits {
		for _, f := range c.Files {
			if reached[c.ID] && path.Base(f.Path) == ".gitattributes" {
				versions = slices.Concat(versions, c.Parents, []string{c.ID})
			}
			if reached[c.ID] && f.Object != "" && f.Link == "" && f.Mode != modeSubmodule {
				f.Path = strings.TrimPrefix(f.Path, strings.TrimPrefix(r.Path+"/", "/"))
				files, paths = append(files, f), append(paths, f.Path)
			}
		}
	}
	filters := map[string]string{}
	found, err := r.userGit().Filters(ctx, paths, settings.Filters)
	maps.Copy(filters, found)
	slices.Sort(versions)
	for _, commit := range slices.Compact(versions) {
		if err == nil {
			found, err = r.quarantine(dir).filtersIn(ctx, commit, paths, settings.Filters)
			maps.Copy(filters, found)
		}
	}
	for _, f := range files {
		if filters[f.Path] == "" || err != nil {
			continue
		}
		// Content that the repository has already is no news to it.
		var known bool
		if _, known, err = r.userGit().Ask(ctx, "cat-file", "-e", f.Object); err == nil && !known {
			return fmt.Errorf("a commit holds %q without git's filter %s, which the sandbox lacks; apply the files and commit them here", f.Path, filters[f.Path])
		}
	}
	return err
}

// filtersIn is Filters by the attributes that a commit has.
func (q quarantine) filtersIn(ctx context.Context, commit string, paths, names []string) (map[string]string, error) {
	scratch, err := os.MkdirTemp("", "bromure-index-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(scratch)
	g := q.With("GIT_INDEX_FILE=" + filepath.Join(scratch, "index"))
	if _, err := g.Output(ctx, "", "read-tree", commit+"^{tree}"); err != nil {
		return nil, err
	}
	return g.Filters(ctx, paths, names, "--cached")
}
