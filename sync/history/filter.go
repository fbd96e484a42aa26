package history

import (
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"bromure/detect/project"
)

// checkFiltered refuses commits with content that one of the host's git filters
// should have cleaned, such as a file that git-crypt encrypts. The guest has no filter.
func (r *repo) checkFiltered(ctx context.Context, tips []string) error {
	home, _ := os.UserHomeDir() // without one there are no global settings
	settings, err := project.Project{Root: r.Tree, GitDir: r.GitDir, CommonDir: r.CommonDir, Home: home}.Settings()
	if err != nil || len(settings.Filters) == 0 {
		return err
	}
	reached, g := map[string]bool{}, r.graph()
	for _, tip := range tips {
		g.reach(tip, reached)
	}
	var files []File
	var paths []string
	for _, c := range r.Commits {
		for _, f := range c.Files {
			if reached[c.ID] && f.Object != "" && f.Link == "" && f.Mode != modeSubmodule {
				f.Path = strings.TrimPrefix(f.Path, strings.TrimPrefix(r.Path+"/", "/"))
				files, paths = append(files, f), append(paths, f.Path)
			}
		}
	}
	filters, err := r.userGit().Filters(ctx, paths, settings.Filters)
	if err != nil || len(filters) == 0 {
		return err
	}
	files = slices.DeleteFunc(files, func(f File) bool { return filters[f.Path] == "" })
	// Content that the repository has at a filtered path has been through the filter.
	clean, err := r.filteredObjects(ctx, settings.Filters)
	for _, f := range files {
		if err == nil && !clean[f.Object] {
			return fmt.Errorf("a commit holds %q without git's filter %s, which the sandbox lacks; apply the files and commit them here", f.Path, filters[f.Path])
		}
	}
	return err
}

// filteredObjects returns the objects that the user's index has at filtered paths.
func (r *repo) filteredObjects(ctx context.Context, names []string) (map[string]bool, error) {
	index, err := readIndex(ctx, r.userGit())
	if err != nil {
		return nil, err
	}
	filters, err := r.userGit().Filters(ctx, slices.Collect(maps.Keys(index)), names)
	objects := map[string]bool{}
	for path := range filters {
		objects[index[path].ID] = true
	}
	return objects, err
}
