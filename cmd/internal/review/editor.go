package review

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	tea "charm.land/bubbletea/v2"

	"bromure/cmd/internal/review/internal/document"
	"bromure/cmd/internal/review/internal/paint"
)

// The editor works in a private folder, on a file whose name the guest did not choose.
type editor struct {
	folder  string
	running bool
}

func (e *editor) cleanUp() {
	if e.folder != "" {
		_ = os.RemoveAll(e.folder) // at worst a temporary folder stays
		e.folder = ""
	}
}

func (e *editor) write(name string, text []byte) (path string, err error) {
	if e.folder, err = os.MkdirTemp("", "bromure-edit-"); err != nil {
		return "", err
	}
	path = filepath.Join(e.folder, name)
	return path, os.WriteFile(path, text, 0o600)
}

// editorCommand goes through the shell, as git does, so that the setting can hold arguments.
func editorCommand(path string) (*exec.Cmd, string) {
	setting := cmp.Or(os.Getenv("VISUAL"), os.Getenv("EDITOR"), "vi")
	return exec.Command("/bin/sh", "-c", setting+` "$@"`, setting, path), setting
}

// editText lets the user change draft, and gives the result to use. If use
// refuses it, the user can go back to what they wrote.
func (m *model) editText(name string, original, draft []byte, use func([]byte) error) {
	path, err := m.editor.write(name, draft)
	if m.failed("Could not start the editor", err) {
		m.editor.cleanUp()
		return
	}
	command, setting := editorCommand(path)
	m.editor.running = true
	m.later(tea.ExecProcess(command, func(err error) tea.Msg {
		return continuation(func() {
			m.editor.running = false
			edited, readErr := os.ReadFile(path)
			m.editor.cleanUp()
			if err != nil {
				readErr = fmt.Errorf("%s failed (%w); set $EDITOR to choose another", setting, err)
			}
			if m.failed("Nothing was changed", readErr) {
				return
			}
			if bytes.Equal(edited, original) {
				m.inform("nothing was changed; an editor with its own window needs --wait")
			} else if err := use(edited); err != nil {
				m.showDialog("Your edit cannot be used yet", []document.Note{say(paint.Pen{}, err.Error())},
					answer{m.keys.edit, "go on editing", func() { m.editText(name, original, edited, use) }})
			}
		})
	}))
}

func (f *filesTab) edit() {
	row := f.row()
	start := func(name string, text []byte, err error, use func([]byte) error) {
		if f.m.failed("This cannot be edited", err) {
			return
		}
		f.guard(row, true, func() {
			f.m.editText(name+plainExtension(f.rows[row].Path), text, text, func(edited []byte) error {
				err := use(edited)
				if err == nil {
					f.chose(row, nil)
				}
				return err
			})
		})
	}
	if f.open != nil && f.open.status.Markers {
		text, err := f.session.Markers(row)
		start("conflict", text, err, func(edited []byte) error { return f.session.ResolveWith(row, edited) })
	} else if hunk := f.needHunk(); hunk >= 0 {
		text, err := f.session.HunkText(row, hunk)
		start("hunk", text, err, func(edited []byte) error { return f.session.EditHunk(row, hunk, edited) })
	}
}

// plainExtension keeps a name's extension, for the editor's colours, if it is short and plain.
func plainExtension(path string) string {
	extension := filepath.Ext(path)
	if len(extension) > 8 || strings.Trim(extension, ".abcdefghijklmnopqrstuvwxyz0123456789") != "" {
		return ""
	}
	return extension
}
