package folder

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// tree makes files from "NAME", "NAME = CONTENT" and "NAME -> TARGET", where ~ is the tree's top.
func tree(t *testing.T, entries ...string) string {
	t.Helper()
	top, err := filepath.EvalSymlinks(t.TempDir())
	for _, entry := range entries {
		name, target, isLink := strings.Cut(entry, " -> ")
		name, content, _ := strings.Cut(name, " = ")
		name = filepath.Join(top, name)
		if err == nil {
			err = os.MkdirAll(filepath.Dir(name), 0o700)
		}
		if err == nil && isLink {
			err = os.Symlink(strings.Replace(target, "~", top, 1), name)
		} else if err == nil {
			err = os.WriteFile(name, []byte(content), 0o600)
		}
	}
	if err != nil {
		t.Fatal(err)
	}
	return top
}

func listed(t *testing.T, top string, options Options) string {
	t.Helper()
	files, err := List(top, options)
	if err != nil {
		t.Fatal(err)
	}
	var names []string
	for _, file := range files {
		names = append(names, strings.TrimSuffix(file.Path+" -> "+file.Link, " -> "))
	}
	return strings.Join(names, ", ")
}

func TestASkillsLinksReachNoOtherFolder(t *testing.T) {
	for name, links := range map[string][]string{
		"a chain in the skill":          {"skills/s/data -> x/skills/s/data", "skills/s/x/skills/s/data -> ~/private"},
		"a linked folder in the skill":  {"skills/s/private -> x/skills/s/private", "skills/s/x/skills/s -> ~"},
		"a chain beside a linked skill": {"skills/s -> ~/clone/s", "clone/s/data -> ../skills/s/data", "clone/skills/s/data -> ~/private"},
		"a skill named for the folder":  {"skills/private/diary -> ~/private/diary"},
	} {
		home := tree(t, append(links, "private/diary")...)
		files, err := List(home+"/skills", Options{Entries: true, Dotfiles: true})
		if err != nil || len(files) == 0 {
			t.Fatalf("%s: %d files, %v", name, len(files), err)
		}
		for _, file := range files {
			if file.Link == "" {
				t.Errorf("%s: %s was followed to %s", name, file.Path, file.Source)
			}
		}
	}
}

func TestADotfilesManagersLinksAreFollowed(t *testing.T) {
	home := tree(t, "repo/skills/a/SKILL.md", "repo/skills/b/lib/x", "own/SKILL.md", "dotfiles -> repo",
		"skills/a/SKILL.md -> ../../dotfiles/skills/a/SKILL.md", "skills/b/lib -> ~/repo/skills/b/lib", "skills/c -> ../own")
	if got := listed(t, home+"/skills", Options{Entries: true, Dotfiles: true}); got != "a/SKILL.md, b/lib/x, c/SKILL.md" {
		t.Errorf("got %s", got)
	}
	if got := listed(t, home+"/skills", Options{Dotfiles: true}); got != "a/SKILL.md, b/lib/x, c -> ../own" {
		t.Errorf("without Entries, got %s", got)
	}
}

func TestAProjectsLinksAreReadAsAGuestWould(t *testing.T) {
	for want, entries := range map[string][]string{
		"":                             {"p/a/other"},
		". -> /only/in/guest":          {"p/a/top -> /only/in/guest"},
		". -> /guest":                  {"p/a -> /guest"},
		". -> ../hop -> /guest":        {"p/a/top -> ../hop", "p/hop -> /guest"},
		". -> built":                   {"p/a/top -> built"},
		"x -> ../../hop -> /guest":     {"p/a/top/x -> ../../hop", "p/hop -> /guest"},
		"x -> ../../../back":           {"p/a/top/x -> ../../../back", "back -> p/file", "p/file"},
		"absolute, roundabout, up/one": {"p/a/top/absolute -> ~/p/d/one", "p/a/top/roundabout -> ~/gone/../p/d/one", "p/a/top/up -> ../../d", "p/d/one"},
	} {
		root := tree(t, entries...) + "/p"
		if got := listed(t, root+"/a/top", Options{Within: root}); got != want {
			t.Errorf("%q gave %q, want %q", entries, got, want)
		}
		frozen := t.TempDir() + "/copy"
		if err := os.Rename(root, frozen); err != nil {
			t.Fatal(err)
		}
		if got := listed(t, root+"/a/top", Options{Within: root, Copy: frozen}); got != want {
			t.Errorf("a copy of %q gave %q, want %q", entries, got, want)
		}
	}
	root := tree(t, "top -> top")
	if got := listed(t, root+"/top", Options{Within: root}); !strings.HasPrefix(got, ". -> top -> top") {
		t.Errorf("a loop gave %q", got)
	}
}

func TestOnlyLitterIsPassedOver(t *testing.T) {
	root := tree(t, "s/.DS_Store", "s/a/.DS_Store/SKILL.md", "s/__pycache__/SKILL.md", "s/alias.md -> .DS_Store",
		"s/__pycache__/timed.pyc = \xa7\r\r\n\x00\x00\x00\x00", "s/__pycache__/hashed.pyc = \xa7\r\r\n\x01\x00\x00\x00")
	if got, want := listed(t, root+"/s", Options{Within: root}), "__pycache__/SKILL.md, __pycache__/hashed.pyc, a/.DS_Store/SKILL.md, alias.md"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
