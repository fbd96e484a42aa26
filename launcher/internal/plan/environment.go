package plan

import (
	"os"
	"slices"
	"strings"

	"bromure/detect/agent"
	"bromure/detect/project"
	"bromure/guest/wire"
	"bromure/launcher/internal/egress/truststore"
	"bromure/launcher/internal/plan/provision"
	"bromure/launcher/internal/vm/boot"
)

// baseEnv is what every command has, unless something more particular replaces it.
func (in Input) baseEnv(provided provision.Result) []string {
	home := in.Project.Home
	path := slices.Concat(provided.Path, []string{home + "/.local/bin", boot.SystemPath, wire.BinDir})
	if provided.Personal != nil && slices.Contains(provided.Personal.Runtimes, agent.UV) {
		path = append(path, uvMount+"/bin") // last, so that the project's own toolchain wins
	}
	return append([]string{
		"PATH=" + strings.Join(path, ":"),
		"HOME=" + home, "PWD=" + in.Project.Cwd,
		"USER=" + wire.UserName, "LOGNAME=" + wire.UserName, "SHELL=/bin/bash", "LANG=C.UTF-8",
		"BROWSER=" + wire.BinDir + "/open-url",
		"BROMURE_SANDBOX=" + in.Sandbox.ID,
	}, truststore.Env()...)
}

// hostFiles are the user's git settings and time zone.
func hostFiles(p project.Project) ([]wire.File, error) {
	gitFiles, err := project.GuestGitFiles(p)
	if err != nil {
		return nil, err
	}
	var files []wire.File
	for _, file := range gitFiles {
		files = append(files, wire.File{Path: file.Path, Content: file.Content})
	}
	if zone, err := os.ReadFile("/etc/localtime"); err == nil {
		files = append(files, wire.File{Path: "/etc/localtime", Content: zone, Root: true})
	}
	return files, nil
}

// MergeEnv joins lists of NAME=VALUE. The last value of a name wins.
func MergeEnv(lists ...[]string) []string {
	var merged []string
	position := map[string]int{}
	for _, variable := range slices.Concat(lists...) {
		name, _, _ := strings.Cut(variable, "=")
		if at, seen := position[name]; seen {
			merged[at] = variable
		} else {
			position[name] = len(merged)
			merged = append(merged, variable)
		}
	}
	return merged
}
