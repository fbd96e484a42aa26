package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"bromure/cmd/internal/cli"
)

func TestCommittedCompletionsAreCurrent(t *testing.T) {
	dir := t.TempDir()
	if err := writeCompletions(dir); err != nil {
		t.Fatal(err)
	}
	fresh, _ := os.ReadDir(dir)
	committed, _ := os.ReadDir("../../../../completions")
	if len(fresh) != 3 || len(committed) != 3 {
		t.Fatalf("made %d scripts and found %d, want one for each of three shells", len(fresh), len(committed))
	}
	for _, script := range fresh {
		if read(t, dir, script.Name()) != read(t, "../../../../completions", script.Name()) {
			t.Errorf("completions/%s is out of date; run `make generate`", script.Name())
		}
	}
}

func TestEveryCommandHasAManualPage(t *testing.T) {
	dir := t.TempDir()
	if err := writeManual(dir); err != nil {
		t.Fatal(err)
	}
	index := read(t, dir, "bromure.1")
	for _, command := range cli.Commands().Commands() {
		if name := "bromure-" + command.Name(); command.IsAvailableCommand() {
			if !strings.Contains(read(t, dir, name+".1"), ".SH SYNOPSIS") || !strings.Contains(index, name+"(1)") {
				t.Errorf("%s(1) is empty, or bromure(1) does not list it", name)
			}
		}
	}
	if page := read(t, dir, "bromure-run.1"); !strings.Contains(page, "--allow") {
		t.Errorf("the page of run lacks its flags:\n%s", page)
	}
}

func read(t *testing.T, dir, name string) string {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(dir, name))
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}
