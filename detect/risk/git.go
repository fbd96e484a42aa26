package risk

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"bromure/detect/project"
)

// gitUses lists what git, run in the work tree at top, would run or include.
// It asks git, which alone knows all the places that its settings come from;
// "git config" runs nothing that they name. If it gives no answer, any path could be one.
func gitUses(top string) []use {
	home, _ := os.UserHomeDir() // without one, paths under ~ lead nowhere
	p, err := project.At(top, home)
	if err != nil || p.GitDir == "" {
		return nil // git finds no repository here either
	}
	uses := hookUses(top, filepath.Join(p.CommonDir, "hooks"))
	for _, dir := range []string{p.GitDir, p.CommonDir} {
		uses = append(uses, use{dir, "git keeps its own data here", true})
	}
	uses = append(uses, use{filepath.Join(p.CommonDir, "info", "attributes"), guardedFile(".gitattributes"), false})

	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	cmd := exec.CommandContext(ctx, "git", "--git-dir="+p.GitDir, "config", "-z", "--list", "--includes", "--show-origin")
	cmd.Dir = top
	cmd.Env = slices.DeleteFunc(os.Environ(), func(v string) bool {
		return strings.HasPrefix(v, "GIT_") && !strings.HasPrefix(v, "GIT_CONFIG_")
	})
	out, err := cmd.Output()
	if err != nil && !errors.Is(err, exec.ErrNotFound) {
		return append(uses, use{top, "'git config --list' fails here, so any file may be a hook", true})
	}
	fields := strings.Split(string(out), "\x00")
	seen := map[string]bool{}
	for ; len(fields) >= 2; fields = fields[2:] {
		origin, isFile := strings.CutPrefix(fields[0], "file:")
		if origin = locate(top, origin); isFile && !seen[origin] {
			seen[origin] = true
			uses = append(uses, use{origin, includedReason, false})
		}
		key, value, _ := strings.Cut(fields[1], "\n")
		if value != "" {
			uses = append(uses, settingUses(top, origin, key, value)...)
		}
	}
	return uses
}

const includedReason = "git reads settings from this, and they can name commands"

func settingUses(top, origin, key, value string) []use {
	section, _, _ := strings.Cut(key, ".")
	name := key[strings.LastIndexByte(key, '.')+1:]
	switch {
	case key == "core.hookspath":
		return hookUses(top, locate(top, value))
	case key == "core.attributesfile":
		return []use{{locate(top, value), guardedFile(".gitattributes"), false}}
	case key == "init.templatedir":
		return []use{{locate(top, value), "git copies hooks from here into new repositories", true}}
	case name == "path" && (section == "include" || section == "includeif"):
		// Also one that does not exist yet, or whose condition does not hold now.
		return []use{{locate(origin[:strings.LastIndexByte(origin, '/')], value), includedReason, false}}
	case !runsCommand(section, name, value):
		return nil
	}
	var uses []use
	reason := "git runs this for " + section + "." + name
	for _, word := range commandWords(strings.TrimPrefix(value, "!")) {
		path := locate(top, word)
		if info, err := os.Stat(path); strings.ContainsAny(word, "/.") || err == nil && info.Mode().IsRegular() {
			uses = append(uses, use{path, reason, false})
		}
		// As in "$(git rev-parse --show-toplevel)/script" and "$PWD/script".
		if before, rest, ok := strings.Cut(word, "/"); ok && (before == "" || before[0] == '$') {
			uses = append(uses, use{top + "/" + rest, reason, false})
		}
	}
	return uses
}

func runsCommand(section, name, value string) bool {
	switch section {
	case "alias", "submodule":
		return strings.HasPrefix(value, "!")
	case "pager":
		return true
	case "difftool", "mergetool", "browser", "man", "lfs":
		if name == "path" || name == "args" {
			return true
		}
	}
	switch name {
	case "fsmonitor", "editor", "pager", "askpass", "gitproxy", "external", "textconv", "driver", "clean", "smudge",
		"process", "helper", "program", "difffilter", "uploadpack", "receivepack", "smtpserver", "tunnel":
		return true
	}
	return strings.HasSuffix(name, "cmd") || strings.HasSuffix(name, "command") || strings.HasSuffix(name, "hook")
}

// commandWords returns every piece of a shell command that could be a path. It
// errs towards too many: a piece that names no changed file costs nothing.
func commandWords(command string) []string {
	words := strings.FieldsFunc(command, func(r rune) bool { return strings.ContainsRune(" \t\n\"'`;|&()<>=", r) })
	for _, quote := range []string{`"`, `'`} {
		for i, piece := range strings.Split(command, quote) {
			if i%2 == 1 && piece != "" {
				words = append(words, piece)
			}
		}
	}
	return append(words, command)
}

const hooksFolder = "git runs hooks from here"

// hookUses covers a hooks folder and whatever its entries link to.
func hookUses(top, dir string) []use {
	var uses []use
	if filepath.Clean(dir) != top {
		uses = append(uses, use{dir, hooksFolder, true})
	} else {
		for name := range strings.FieldsSeq(hookNames) {
			uses = append(uses, use{dir + "/" + name, "git runs this as its " + name + " hook", false})
		}
	}
	for _, e := range list(dir) {
		if e.Type() == fs.ModeSymlink {
			uses = append(uses, use{dir + "/" + e.Name(), "git runs this as its " + e.Name() + " hook", true})
		}
	}
	return uses
}

const hookNames = `applypatch-msg pre-applypatch post-applypatch pre-commit pre-merge-commit prepare-commit-msg
	commit-msg post-commit pre-rebase post-checkout post-merge pre-push pre-receive update proc-receive post-receive
	post-update reference-transaction push-to-checkout pre-auto-gc post-rewrite sendemail-validate post-index-change`

// locate makes a path from git's settings absolute, without cleaning it.
func locate(base, path string) string {
	for _, prefix := range []string{"~/", "$HOME/", "${HOME}/"} {
		if rest, ok := strings.CutPrefix(path, prefix); ok {
			return os.Getenv("HOME") + "/" + rest
		}
	}
	if filepath.IsAbs(path) {
		return path
	}
	return base + "/" + path
}
