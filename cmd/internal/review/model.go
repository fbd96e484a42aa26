package review

import (
	"context"
	"strings"
	"time"

	"charm.land/bubbles/v2/key"
	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/colorprofile"

	"bromure/cmd/internal/review/internal/document"
	"bromure/cmd/internal/review/internal/paint"
	"bromure/cmd/internal/review/internal/theme"
)

// A tab is one page of the screen.
type tab interface {
	label() paint.Line
	layout() *panes
	// enter is called when the tab comes to the front, and refresh when its pens change.
	enter()
	refresh()
	// press reports whether the key meant something here.
	press(tea.KeyPressMsg) bool
	hints() []hint
	heading(width int) string
}

type model struct {
	ctx     context.Context
	backend *backend
	send    func(tea.Msg)
	keys    keyMap

	profile       colorprofile.Profile
	theme         *theme.Theme
	width, height int
	diffLayout    document.Layout
	viewChosen    bool // the user picked unified or side by side, so the width no longer does
	zoomed        bool
	listKept      bool // even on a narrow screen

	files   *filesTab
	commits *commitsTab
	tabs    []tab
	current tab

	// At most one of these has the keyboard.
	job    *job
	dialog *dialog
	prompt *prompt

	search     search
	editor     editor
	message    paint.Line
	strayKeyAt time.Time // when a letter was last typed that is no key of ours
	// untouched is set until the first key, and hesitating while a first c waits for the rest of a word.
	untouched, hesitating bool
	colouring             bool
	quitting              bool
	failure               error
	feedback              string
	switched              bool // to the sandbox's next source
	queued                []tea.Cmd
}

// A continuation finishes background work, on the model's goroutine.
type continuation func()

func newModel(ctx context.Context, b *backend, profile colorprofile.Profile, width, height int) *model {
	dark := theme.New(profile, true)
	m := &model{ctx: ctx, backend: b, send: func(tea.Msg) {}, keys: newKeyMap(), profile: profile, theme: &dark, width: width, height: height}
	m.files, m.commits = newFilesTab(m), newCommitsTab(m)
	m.tabs = []tab{m.files, m.commits, newNetworkTab(m)}
	m.current = m.files
	m.arrange()
	m.files.load(b.session)
	if len(m.files.rows) == 0 && m.commits.count > 0 {
		m.switchTo(m.commits)
	}
	if notices := b.outcome.Notices; len(notices) > 0 {
		m.warn(strings.Join(notices, "; "))
	}
	return m
}

func (m *model) Init() tea.Cmd {
	if m.profile >= colorprofile.ANSI256 {
		m.later(tea.RequestBackgroundColor)
	}
	return m.flush()
}

func (m *model) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	switch msg := msg.(type) {
	case continuation:
		msg()
	case tea.WindowSizeMsg:
		m.width, m.height = msg.Width, msg.Height
		m.files.refresh()
	case tea.BackgroundColorMsg:
		*m.theme = theme.New(m.profile, msg.IsDark())
		for _, t := range m.tabs {
			t.refresh()
		}
	case tea.KeyPressMsg:
		m.press(msg)
	case tea.PasteMsg:
		if m.prompt != nil {
			m.prompt.insert(msg.Content)
		}
	case tea.MouseClickMsg:
		m.click(msg.Mouse())
	case tea.MouseWheelMsg:
		m.wheel(msg.Mouse())
	}
	return m, m.flush()
}

func (m *model) later(cmd tea.Cmd) { m.queued = append(m.queued, cmd) }

// background runs work on another goroutine, then what it returns on this one.
func (m *model) background(work func() func()) {
	m.later(func() tea.Msg { return continuation(work()) })
}

func (m *model) flush() tea.Cmd {
	m.arrange()
	if !m.colouring && m.profile >= colorprofile.ANSI256 {
		if work := m.current.layout().doc.Colouring(); work != nil {
			m.colouring = true
			m.background(func() func() {
				finish := work()
				return func() { finish(); m.colouring = false }
			})
		}
	}
	queued := m.queued
	m.queued = nil
	return tea.Batch(queued...)
}

func (m *model) quit() {
	m.quitting = true
	m.later(tea.Quit)
}

func (m *model) inform(text string) { m.message = paint.Line{m.theme.Accent.Span(text)} }
func (m *model) warn(text string)   { m.message = paint.Line{m.theme.Warning.Span(text)} }

// failed shows err, if there is one, in a dialog: the status line could cut it short.
func (m *model) failed(title string, err error) bool {
	if err != nil {
		m.showDialog(title, sayLines(err.Error()))
	}
	return err != nil
}

func (m *model) press(k tea.KeyPressMsg) {
	m.message = nil
	defer func() { m.untouched = false }()
	switch {
	case m.hesitating:
		m.hesitating, m.strayKeyAt = false, time.Now()
		m.pressApply()
	case m.quitting || m.editor.running:
		// Keys typed ahead must not act on a screen that is going away.
	case m.job != nil:
		if key.Matches(k, m.keys.interrupt) {
			m.job.cancel()
		}
	case key.Matches(k, m.keys.suspend):
		m.later(tea.Suspend)
	case m.tooSmall():
		if key.Matches(k, m.keys.quit, m.keys.interrupt) {
			m.quit()
		}
	case m.prompt != nil:
		m.pressInPrompt(k)
	case key.Matches(k, m.keys.interrupt):
		m.quit()
	case m.dialog != nil:
		m.pressInDialog(k)
	case m.pressInSearch(k), m.current.press(k), m.pressInPanes(k), m.pressForSandbox(k):
	default:
		m.pressAnywhere(k)
	}
	// The next key can be waiting already, and must find the panes at their new size.
	m.arrange()
}

func (m *model) pressAnywhere(k tea.KeyPressMsg) {
	switch keys := &m.keys; {
	case key.Matches(k, keys.quit):
		m.quit()
	case key.Matches(k, keys.help):
		m.showHelp()
	case key.Matches(k, keys.tab):
		m.switchTo(m.tabs[k.String()[0]-'1'])
	case key.Matches(k, keys.search):
		m.ask("/", "", m.startSearch)
	case key.Matches(k, keys.apply):
		m.pressApply()
	case key.Matches(k, keys.branch):
		m.commits.askForBranch()
	case key.Matches(k, keys.fastForward):
		m.commits.applyAndFastForward()
	case key.Matches(k, keys.sideBySide):
		m.diffLayout.SideBySide, m.viewChosen = !m.diffLayout.SideBySide, true
	case key.Matches(k, keys.zoom):
		p := m.current.layout()
		m.zoomed = m.listWidth(p) > 0
		m.listKept = !m.zoomed
		p.inDoc = p.inDoc || m.zoomed
	case k.Text != "":
		m.strayKeyAt = time.Now()
		m.inform("that key does nothing here; ? lists the keys")
	}
}

func (m *model) switchTo(t tab) {
	m.endSearch()
	m.current = t
	m.arrange()
	t.enter()
}
