package review

import (
	"charm.land/bubbles/v2/key"

	"bromure/cmd/internal/review/internal/document"
	"bromure/cmd/internal/review/internal/paint"
)

type keyMap struct {
	down, up, pageDown, pageUp, halfDown, halfUp, home, end              key.Binding
	open, back, pane, nextHunk, previousHunk, nextFile, priorFile        key.Binding
	attention, search, nextMatch, previousMatch, tab                     key.Binding
	toggle, accept, reject, all, none, split, edit, mine, theirs, revert key.Binding
	sideBySide, more, less, zoom, fetch                                  key.Binding
	apply, branch, fastForward, allow, confirm                           key.Binding
	comment, feedback, sendEdits, worktree                               key.Binding
	help, quit, interrupt, suspend, escape, enter                        key.Binding
}

func newKeyMap() keyMap {
	bind := func(label, meaning string, keys ...string) key.Binding {
		if len(keys) == 0 {
			keys = []string{label}
		}
		return key.NewBinding(key.WithKeys(keys...), key.WithHelp(label, meaning))
	}
	return keyMap{
		down:          bind("j k ↓ ↑", "move", "j", "down"),
		up:            bind("k", "", "k", "up"),
		pageDown:      bind("pgdn pgup", "move a page", "pgdown", "ctrl+f"),
		pageUp:        bind("pgup", "", "pgup", "ctrl+b"),
		halfDown:      bind("ctrl+d ctrl+u", "scroll the diff half a page", "ctrl+d"),
		halfUp:        bind("ctrl+u", ""),
		home:          bind("g G", "first, last", "g", "home"),
		end:           bind("G", "", "G", "end"),
		open:          bind("enter l →", "open a diff, a folder or hidden lines", "enter", "l", "right"),
		back:          bind("esc h ←", "back to the list; close a folder", "esc", "h", "left"),
		pane:          bind("tab", "switch between the list and the diff", "tab", "shift+tab"),
		nextHunk:      bind("J K", "next, previous hunk", "J"),
		previousHunk:  bind("K", ""),
		nextFile:      bind("] [", "next, previous file", "]"),
		priorFile:     bind("[", ""),
		attention:     bind("!", "next conflict, guarded path or flagged file"),
		search:        bind("/", "search names and diffs; then n and N go through the matches, until esc"),
		nextMatch:     bind("n", "", "n", "ctrl+n"),
		previousMatch: bind("N", "", "N", "ctrl+p"),
		tab:           bind("1 2 3", "Files, Commits, Network", "1", "2", "3"),
		toggle:        bind("space", "accept or reject the file, folder or hunk"),
		accept:        bind("y n", "accept, reject, and go to the next", "y"),
		reject:        bind("n", ""),
		all:           bind("a", "accept all but guarded paths and ignored output"),
		none:          bind("A", "reject all"),
		split:         bind("s", "split the hunk"),
		edit:          bind("e", "edit the hunk, or a conflict's markers, in $EDITOR"),
		mine:          bind("m t", "settle a conflict with mine, or with theirs (the agent's)", "m"),
		theirs:        bind("t", ""),
		revert:        bind("u", "undo an edit, or the settling of a conflict"),
		sideBySide:    bind("v", "unified or side by side"),
		more:          bind("+ -", "more, less context", "+", "=", "}"),
		less:          bind("-", "", "-", "{"),
		zoom:          bind("z", "hide or show the list beside the diff"),
		fetch:         bind("o", "fetch content that is still in the sandbox"),
		apply:         bind("c", "apply what is accepted; nothing is written before"),
		branch:        bind("b", "import the commits as a new branch"),
		fastForward:   bind("f", "apply everything, and fast-forward the current branch"),
		allow:         bind("s", "on Network: allow a denied host, and save that"),
		comment:       bind("r", "comment on the hunk or file; on a folder, on the whole work"),
		feedback:      bind("R", "send the comments and what you rejected to the agent"),
		sendEdits:     bind("i", "send your own edits in, while the sandbox runs"),
		worktree:      bind("w", "next worktree that the agent made"),
		confirm:       bind("Y", ""),
		help:          bind("?", "this help"),
		quit:          bind("q", "quit; the changes and your choices are kept"),
		interrupt:     bind("ctrl+c", ""),
		suspend:       bind("ctrl+z", ""),
		escape:        bind("esc", ""),
		enter:         bind("enter", ""),
	}
}

// A hint is a key and what it does here, for the footer.
type hint struct{ key, does string }

func (m *model) hintLine(hints []hint, width int) (line paint.Line) {
	for _, h := range hints {
		next := paint.Line{paint.Plain(" "), m.theme.Accent.On(m.theme.Strong).Span(h.key), m.theme.Muted.Span(" " + h.does + " ")}
		if line.Width()+next.Width() <= width {
			line = append(line, next...)
		}
	}
	return line
}

func (m *model) showHelp() {
	const keyColumn = 15
	k, t := &m.keys, m.theme
	var notes []document.Note
	for _, group := range []struct {
		title    string
		bindings []key.Binding
	}{
		{"Choose", []key.Binding{k.toggle, k.accept, k.all, k.none, k.split, k.edit, k.mine, k.revert}},
		{"Finish", []key.Binding{k.apply, k.quit, k.branch, k.fastForward, k.allow}},
		{"Tell the agent", []key.Binding{k.comment, k.feedback, k.sendEdits}},
		{"Move", []key.Binding{k.down, k.open, k.back, k.pane, k.nextHunk, k.nextFile, k.attention, k.halfDown, k.pageDown, k.home, k.search, k.tab, k.worktree}},
		{"View", []key.Binding{k.sideBySide, k.more, k.zoom, k.fetch, k.help}},
	} {
		notes = append(notes, say(t.Strong, group.title))
		for _, binding := range group.bindings {
			notes = append(notes, marked(t.Accent.Span(padded(binding.Help().Key, keyColumn)), binding.Help().Desc))
		}
		notes = append(notes, document.Note{})
	}
	notes = append(notes, say(t.Strong, "Signs"),
		marked(t.Accent.Span(padded("[x] [~] [ ]", keyColumn)), "accepted, partly accepted, rejected"),
		marked(t.Accent.Span(padded("A M D R", keyColumn)), "added, modified, deleted, renamed"),
		marked(t.Accent.Span(padded("X T", keyColumn)), "mode changed, type changed"),
		marked(t.Accent.Span(padded("name/ name@", keyColumn)), "folder, symlink"),
		marked(t.Accent.Span(padded("*", keyColumn)), "a manifest, build script, workflow or agent instructions"),
		marked(t.Accent.Span(padded("mouse", keyColumn)), "click rows, boxes and tabs; hold shift to select text"))
	m.showDialog("Keys", notes)
}
