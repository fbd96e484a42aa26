package risk

import (
	"cmp"
	"path"
	"slices"
	"strings"
	"unicode/utf8"
)

// Path judges a path by its name alone, at any depth and in any spelling. Use a
// Classifier to take the project's git settings and symlinks into account.
func Path(name string) Verdict {
	parts := components(fold(name))
	var verdict Verdict
	for i, part := range parts {
		if part == ".git" || part == "git~1" {
			return Verdict{Never, "git's own data is never applied"}
		}
		if slices.Contains(repositoryNames, part) {
			return Verdict{Never, "a version-control system's own data is never applied"}
		}
		if verdict.Level >= Guarded {
			continue
		}
		last := i == len(parts)-1
		reason := guardedTree(part)
		if reason == "" && i > 0 {
			reason = guardedChild(parts[i-1], part)
		}
		if reason == "" && last {
			reason = cmp.Or(guardedFile(part), unknownSettings(parts))
		}
		if reason != "" {
			verdict = Verdict{Guarded, reason}
		} else if verdict.Level == None {
			if reason = labelledTree(parts[:i+1]); reason == "" && last {
				reason = labelledFile(part)
			}
			if reason != "" {
				verdict = Verdict{Labelled, reason}
			}
		}
	}
	return verdict
}

// repositoryNames are where version-control systems keep their data. Most can hold hooks.
var repositoryNames = []string{".git", ".hg", ".jj", ".sl", ".svn", ".bzr", "_darcs", ".pijul", ".repo", ".fslckout", "_fossil_"}

// IsRepositoryName reports whether some file system would take name for that of a version-control system's data.
func IsRepositoryName(name string) bool {
	if name == "" || name[0] != '.' && name[0] != '_' && name[0] < utf8.RuneSelf {
		return false
	}
	return slices.Contains(repositoryNames, fold(name))
}

// inertFolders are the dot-folders whose settings nothing on the host reads by itself.
var inertFolders = []string{
	".github", ".gitlab", ".gitea", ".forgejo", ".circleci", ".buildkite", ".woodpecker", ".teamcity", ".changeset", ".well-known", ".sqlx",
	".storybook", ".vitepress", ".vuepress", ".maestro",
}

// unknownSettings guards settings in any other dot-folder, since each new tool brings its own.
func unknownSettings(parts []string) string {
	folders, name := parts[:len(parts)-1], parts[len(parts)-1]
	at := slices.IndexFunc(folders, func(folder string) bool { return folder[0] == '.' && folder != "." && folder != ".." })
	if at < 0 || slices.Contains(inertFolders, folders[at]) {
		return ""
	}
	isSettings := slices.Contains([]string{".json", ".jsonc", ".json5", ".toml", ".yaml", ".yml", ".ini", ".cfg", ".conf", ".config", ".xml", ".lua"}, path.Ext(name)) ||
		strings.HasSuffix(name, "rc") || strings.Contains(name, "config") || strings.Contains(name, "settings")
	runs := slices.ContainsFunc(folders[at:], func(folder string) bool {
		return slices.Contains([]string{"hooks", "plugins", "plugin", "extensions"}, strings.TrimPrefix(folder, "."))
	})
	if isSettings || runs {
		return "a tool may run commands from the settings in " + folders[at]
	}
	return ""
}

const (
	editorRuns   = "an editor can run commands from here on opening the folder"
	agentRuns    = "an agent on the host loads hooks and servers from here"
	gitRuns      = "git hooks run on the host"
	shellRuns    = "a shell runs this on entering the folder"
	managerLoads = "a package manager loads code or commands from here on any use"
)

// guardedTree covers a name and everything below it.
func guardedTree(name string) string {
	switch name {
	case ".vscode", ".idea", ".zed", ".fleet", ".helix", ".run":
		return editorRuns
	case ".claude", ".codex", ".cursor", ".gemini", ".opencode", ".windsurf", ".continue", ".kiro", ".roo", ".amazonq":
		return agentRuns
	case ".devcontainer":
		return "dev container settings run commands on the host"
	case ".husky", ".githooks", ".lefthook", ".lefthook-local":
		return gitRuns
	case ".direnv", ".mise":
		return shellRuns
	}
	return ""
}

// A child is guarded, with everything below it, inside a folder of that name.
type child struct{ name, reason string }

func guardedChildren(folder string) []child {
	switch folder {
	case ".github":
		return []child{{"hooks", agentRuns}}
	case ".cargo":
		return []child{{"config", managerLoads}, {"config.toml", managerLoads}}
	case ".yarn":
		return []child{{"releases", managerLoads}, {"plugins", managerLoads}, {"sdks", editorRuns}}
	case ".config":
		return []child{{"mise", shellRuns}, {"mise.toml", shellRuns}, {"lefthook.yml", gitRuns}}
	case "mise":
		return []child{{"config.toml", shellRuns}}
	}
	return nil
}

func guardedChild(folder, name string) string {
	for _, c := range guardedChildren(folder) {
		if c.name == name {
			return c.reason
		}
	}
	return ""
}

func guardedFile(name string) string {
	switch name {
	case ".bromure.toml":
		return "bromure's own settings for this project"
	case ".envrc", ".autoenv", ".autoenv.zsh", ".rvmrc", ".rtx.toml":
		return shellRuns
	case ".bashrc", ".bash_profile", ".profile", ".zshrc", ".zshenv", ".zprofile":
		return "a shell runs this when it starts"
	case ".mcp.json", "opencode.json", "opencode.jsonc", ".aider.conf.yml":
		return agentRuns
	case ".devcontainer.json":
		return guardedTree(".devcontainer")
	case ".gitattributes":
		return "chooses the filters and diff programs that git runs"
	case ".gitmodules", ".lfsconfig":
		return "tells git where to fetch from and send to"
	case ".gitconfig":
		return "git settings can name commands to run"
	case ".pre-commit-config.yaml", ".pre-commit-config.yml", ".overcommit.yml":
		return gitRuns
	case ".exrc", ".nvimrc", ".nvim.lua", ".vimrc", ".lvimrc", ".lazy.lua", ".dir-locals.el", ".dir-locals-2.el":
		return editorRuns
	case ".npmrc", ".yarnrc", ".yarnrc.yml", ".pnpmfile.cjs", ".pnpmfile.mjs", ".pnp.cjs", "bunfig.toml":
		return managerLoads
	case ".gdbinit", ".lldbinit", ".rprofile", "sitecustomize.py", "usercustomize.py":
		return "a debugger or interpreter runs this when it starts"
	}
	ext := path.Ext(name)
	stem, _, _ := strings.Cut(strings.TrimPrefix(name, "."), ".")
	isTemplate := slices.Contains([]string{".example", ".sample", ".template", ".dist"}, ext)
	switch {
	case isTemplate:
	case name == ".env", strings.HasPrefix(name, ".env."):
		return "many tools load this into their environment"
	case strings.HasPrefix(name, ".envrc."), stem == "mise" && ext == ".toml":
		return shellRuns
	case ext == ".code-workspace", ext == ".sublime-project":
		return editorRuns
	case (stem == "lefthook" || stem == "lefthook-local") && ext != "" && ext != ".md",
		stem == "huskyrc", stem == "lintstagedrc", strings.HasPrefix(name, "lint-staged.config."):
		return gitRuns
	}
	return ""
}

const (
	manifest     = "package manifest"
	lockfile     = "lockfile"
	buildScript  = "build script"
	workflow     = "CI workflow"
	instructions = "agent instructions"
)

// labelledTree looks at the end of a path, and covers everything below it.
func labelledTree(parts []string) string {
	name := parts[len(parts)-1]
	switch name {
	case ".circleci", ".buildkite", ".woodpecker", ".teamcity":
		return workflow
	case ".agents", ".clinerules", ".junie":
		return instructions
	case ".mvn", "buildsrc":
		return buildScript
	}
	if len(parts) < 2 {
		return ""
	}
	switch parts[len(parts)-2] {
	case ".github", ".gitea", ".forgejo", ".gitlab":
		switch name {
		case "workflows", "actions", "ci":
			return workflow
		case "instructions", "prompts", "agents", "skills":
			return instructions
		}
	case "gradle":
		if name == "wrapper" {
			return buildScript
		}
	}
	return ""
}

func labelledFile(name string) string {
	switch name {
	case "package.json", "pnpm-workspace.yaml", "deno.json", "deno.jsonc", "go.mod", "go.work", "cargo.toml",
		"pyproject.toml", "setup.cfg", "pipfile", "environment.yml", "gemfile", "composer.json", "pom.xml",
		"mix.exs", "pubspec.yaml", "package.swift", "podfile", "brewfile", "vcpkg.json", "conanfile.txt",
		".tool-versions", "rust-toolchain", "rust-toolchain.toml":
		return manifest
	case "package-lock.json", "npm-shrinkwrap.json", "pnpm-lock.yaml", "bun.lockb", "go.sum", "go.work.sum":
		return lockfile
	case "makefile", "gnumakefile", "makefile.am", "makefile.in", "justfile", ".justfile", "taskfile.yml", "taskfile.yaml",
		"rakefile", "magefile.go", "cmakelists.txt", "meson.build", "configure", "configure.ac", "sconstruct",
		"build.rs", "build.zig", "build.xml", "build.sh", "install.sh", "setup.py", "conftest.py", "noxfile.py", "tox.ini",
		"conanfile.py", "binding.gyp", "gulpfile.js", "gruntfile.js", "gradlew", "mvnw", "vagrantfile", "tiltfile",
		"dockerfile", "containerfile", "compose.yml", "compose.yaml", ".bazelrc", ".eslintrc.js", ".eslintrc.cjs",
		".goreleaser.yml", ".goreleaser.yaml", "goreleaser.yaml":
		return buildScript
	case ".gitlab-ci.yml", ".travis.yml", ".drone.yml", ".woodpecker.yml", ".cirrus.yml", "jenkinsfile", "appveyor.yml",
		"azure-pipelines.yml", "bitbucket-pipelines.yml", "cloudbuild.yaml", "buildspec.yml", "action.yml", "action.yaml":
		return workflow
	case "claude.md", "claude.local.md", "agents.md", "agents.override.md", "agent.md", "gemini.md", "skill.md",
		"copilot-instructions.md", ".cursorrules", ".windsurfrules":
		return instructions
	}
	switch ext := path.Ext(name); ext {
	case ".lock":
		return lockfile
	case ".gemspec", ".csproj", ".fsproj", ".cabal":
		return manifest
	case ".mk", ".cmake", ".gradle", ".sbt", ".bazel", ".bzl", ".nix", ".rake", ".dockerfile", ".pbxproj":
		return buildScript
	case ".txt", ".in":
		if strings.HasPrefix(name, "requirements") {
			return manifest
		}
	case ".js", ".cjs", ".mjs", ".ts", ".mts", ".cts", ".kts":
		if stem := strings.TrimSuffix(name, ext); strings.HasSuffix(stem, ".config") || strings.HasSuffix(stem, ".gradle") {
			return buildScript
		}
	}
	if strings.HasPrefix(name, "dockerfile.") || strings.HasPrefix(name, "docker-compose.") {
		return buildScript
	}
	return ""
}
