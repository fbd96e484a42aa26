package apply

import (
	"slices"
	"strings"
	"testing"

	"bromure/sync/change"
)

func TestWhatHasChangedSinceItWasShown(t *testing.T) {
	shownFirst := tree{"a": file("shown"), "b": file("shown too"), "run.log": file("1"), "node_modules/big": file(strings.Repeat("x", 8<<20+1))}
	for name, c := range map[string]struct {
		later              tree
		fetch, paths, want []string
	}{
		"nothing":                  {},
		"rewritten":                {later: tree{"a": file("later")}, want: []string{"a"}},
		"made executable":          {later: tree{"a": file("shown").Perm(0o755)}, want: []string{"a"}},
		"added":                    {later: tree{"c": file("new")}, want: []string{"c"}},
		"taken back":               {later: tree{"b": gone}, want: []string{"b"}},
		"deleted":                  {later: tree{"kept": gone}, want: []string{"kept"}},
		"a path that is not named": {later: tree{"a": file("later")}, paths: []string{"b"}},
		"ignored output":           {later: tree{"run.log": file("2")}},
		"named ignored output":     {later: tree{"run.log": file("2")}, paths: []string{"run.log"}, want: []string{"run.log"}},
		"only fetched":             {fetch: []string{"node_modules"}, paths: []string{"node_modules", "a"}},
		"rewritten before a fetch": {later: tree{"a": file("later")}, fetch: []string{"node_modules"}, paths: []string{"node_modules", "a"}, want: []string{"a"}},
	} {
		t.Run(name, func(t *testing.T) {
			b, note := newSandbox(t, tree{"a": file("old"), "kept": file("kept")}), t.TempDir()+"/shown"
			b.inGuest(shownFirst)
			if err := b.open().Shown().Save(note); err != nil {
				t.Fatal(err)
			}
			b.inGuest(c.later, c.fetch...)
			shown, err := change.LoadShown(note)
			if err != nil {
				t.Fatal(err)
			}
			if got := b.open().Unseen(*shown, c.paths, false); !slices.Equal(got, c.want) {
				t.Errorf("unseen: %q, want %q", got, c.want)
			}
		})
	}
}

func TestAnUndoBringsBackNothingUnseen(t *testing.T) {
	b := newSandbox(t, nil)
	b.inGuest(tree{"a": file("work")})
	b.applyPaths()
	shown := b.open().Shown()
	b.undo()
	if got := b.open().Unseen(shown, nil, false); len(got) > 0 {
		t.Errorf("unseen: %q", got)
	}
}
