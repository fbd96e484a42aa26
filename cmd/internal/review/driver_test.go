package review

import (
	"context"
	"strings"
	"testing"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/colorprofile"
	"github.com/charmbracelet/x/ansi"
)

// A driver runs the model without a terminal. After each message it does all
// the background work, so that tests need not wait.
type driver struct {
	testing.TB
	m       *model
	pending []tea.Cmd
	ended   bool
}

func startOn(t testing.TB, options Options, profile colorprofile.Profile, width, height int) *driver {
	d := &driver{TB: t, m: newModel(context.Background(), must(openBackend(t.Context(), options)), profile, width, height)}
	d.pending = append(d.pending, d.m.Init())
	t.Cleanup(func() { d.close() })
	return d
}

func start(t testing.TB, s *sandbox) *driver {
	return startOn(t, s.options(), colorprofile.ASCII, 120, 40).settle()
}

func (d *driver) close() Outcome {
	outcome, err := d.m.backend.close()
	check(d, err)
	return outcome
}

// deliver leaves the background work for settle.
func (d *driver) deliver(msg tea.Msg) *driver {
	_, cmd := d.m.Update(msg)
	d.pending = append(d.pending, cmd)
	return d
}

func (d *driver) settle() *driver {
	for len(d.pending) > 0 {
		d.step()
	}
	return d
}

// step does the oldest piece of background work.
func (d *driver) step() {
	cmd := d.pending[0]
	if d.pending = d.pending[1:]; cmd == nil {
		return
	}
	switch msg := cmd().(type) {
	case tea.BatchMsg:
		d.pending = append(d.pending, msg...)
	case tea.QuitMsg:
		d.ended = true
	default:
		d.deliver(msg)
	}
}

func keyPress(name string) tea.KeyPressMsg {
	named := map[string]rune{"enter": tea.KeyEnter, "esc": tea.KeyEscape, "tab": tea.KeyTab, "space": tea.KeySpace, "pgdown": tea.KeyPgDown}
	if code, ok := named[name]; ok {
		return tea.KeyPressMsg{Code: code}
	}
	if letter, ok := strings.CutPrefix(name, "ctrl+"); ok {
		return tea.KeyPressMsg{Code: rune(letter[0]), Mod: tea.ModCtrl}
	}
	return tea.KeyPressMsg{Code: []rune(name)[0], Text: name}
}

// press takes keys' names, separated by spaces.
func (d *driver) press(keys string) *driver {
	for name := range strings.FieldsSeq(keys) {
		d.deliver(keyPress(name)).settle()
	}
	return d
}

func (d *driver) paste(text string) *driver { return d.deliver(tea.PasteMsg{Content: text}).settle() }

func (d *driver) search(query string) *driver { return d.press("/").paste(query).press("enter") }

// visit puts the list's cursor on a path.
func (d *driver) visit(path string) *driver {
	d.Helper()
	d.press("esc g")
	for f := d.m.files; f.tree.Nodes[f.node()].Path != path; d.press("j") {
		if f.cursor == f.count-1 {
			d.Fatalf("%q is not in the list:\n%s", path, d.screen())
		}
	}
	return d
}

// clickOn clicks the first place where text is drawn.
func (d *driver) clickOn(text string) *driver {
	d.Helper()
	for y, row := range strings.Split(d.screen(), "\n") {
		if before, _, ok := strings.Cut(row, text); ok {
			return d.deliver(tea.MouseClickMsg{X: ansi.StringWidth(before), Y: y, Button: tea.MouseLeft}).settle()
		}
	}
	d.Fatalf("%q is not on the screen:\n%s", text, d.screen())
	return d
}

func (d *driver) screen() string { return ansi.Strip(d.m.frame()) }

// shows ignores how many spaces there are between words.
func (d *driver) shows(text string) bool {
	return strings.Contains(strings.Join(strings.Fields(d.screen()), " "), text)
}

func (d *driver) sees(texts ...string) *driver {
	d.Helper()
	for _, text := range texts {
		if !d.shows(text) {
			d.Fatalf("%q is not on the screen:\n%s", text, d.screen())
		}
	}
	return d
}

func (d *driver) lacks(text string) *driver {
	d.Helper()
	if d.shows(text) {
		d.Fatalf("%q is on the screen:\n%s", text, d.screen())
	}
	return d
}

func (d *driver) hasEnded() {
	d.Helper()
	if !d.ended {
		d.Fatalf("the review is still open:\n%s", d.screen())
	}
}
