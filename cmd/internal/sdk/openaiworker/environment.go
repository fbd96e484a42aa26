package openaiworker

import (
	"errors"
	"fmt"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"bromure/cmd/internal/sdk"
	"bromure/guest/wire"
)

// DefaultWorkspace is the API's own default.
const DefaultWorkspace = "/workspace"

const maxCapabilities = 32

// An Environment is the part of a session that says where its commands run.
type Environment struct {
	Type         string   `json:"type"`
	ID           string   `json:"id"`
	RemoteURL    string   `json:"remote_url"`
	Workspace    string   `json:"workspace_directory"`
	Capabilities []string `json:"capability_directories"`
}

// spec places the project and the capabilities. shared are the user's own capability folders.
func (e Environment) spec(source *sdk.Source, shared []string) (spec sdk.Spec, err error) {
	if remote, err := url.Parse(e.RemoteURL); err != nil || remote.Host == "" || remote.Scheme != "https" && remote.Scheme != "http" {
		return spec, fmt.Errorf("%q is not a remote URL; pass on the session's environment.remote_url unchanged", e.RemoteURL)
	}
	if e.ID == "" {
		return spec, errors.New("the environment has no id")
	}
	if len(e.Capabilities) > maxCapabilities {
		return spec, fmt.Errorf("the session has more than %d capability directories", maxCapabilities)
	}
	workspace := path.Clean(e.Workspace)
	if err := source.CheckWorkspace(workspace); err != nil {
		return spec, fmt.Errorf("the project cannot be shown at the workspace directory: %w; create the session with another", err)
	}
	spec.Name, spec.Tool, spec.Workspaces = sdk.NameFor(e.ID), "codex", []string{workspace}
	root := source.Project.Root
	shared = absolute(shared, source.Project.Home)
	for _, place := range e.Capabilities {
		if !path.IsAbs(place) || slices.Contains(strings.Split(place, "/"), "..") {
			return spec, fmt.Errorf("the capability directory %q is not a plain absolute path", place)
		}
		if place = path.Clean(place); !sdk.Within(workspace, place) {
			dir, err := sharedFolder(place, shared, source)
			if err != nil {
				return spec, err
			}
			spec.Capabilities = append(spec.Capabilities, wire.Bind{From: dir, To: place})
			continue
		}
		dir := filepath.Join(root, strings.TrimPrefix(place, workspace))
		if info, err := os.Stat(dir); err != nil || !info.IsDir() || dir == root {
			return spec, fmt.Errorf("the capability directory %s must be a folder inside the project, at %s", place, dir)
		}
		if !slices.Contains(shared, dir) {
			spec.Pinned = append(spec.Pinned, dir)
		}
		// Under either of its names, the project must show the folder read-only.
		spec.Capabilities = append(spec.Capabilities, wire.Bind{From: dir, To: dir}, wire.Bind{From: dir, To: place})
	}
	return spec, nil
}

func absolute(names []string, home string) (dirs []string) {
	for _, name := range names {
		if rest, ok := strings.CutPrefix(name, "~/"); ok {
			name = filepath.Join(home, rest)
		}
		if dir, err := filepath.Abs(name); err == nil {
			dirs = append(dirs, dir)
		}
	}
	return dirs
}

// sharedFolder chooses among the user's folders: a session cannot name one of the host's.
func sharedFolder(place string, shared []string, source *sdk.Source) (string, error) {
	if slices.Contains(shared, place) {
		return place, nil
	}
	alike := slices.DeleteFunc(slices.Clone(shared), func(dir string) bool { return filepath.Base(dir) != path.Base(place) })
	if len(alike) != 1 {
		return "", fmt.Errorf("the capability directory %s lies outside the workspace; give --capabilities one folder named %s to show there", place, path.Base(place))
	}
	if err := source.CheckWorkspace(place); err != nil || place == source.Project.Root {
		return "", fmt.Errorf("no capability directory can be shown at %s; create the session with another", place)
	}
	return alike[0], nil
}
