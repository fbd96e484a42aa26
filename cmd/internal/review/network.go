package review

import (
	"context"
	"fmt"
	"net"
	"strconv"

	"charm.land/bubbles/v2/key"
	tea "charm.land/bubbletea/v2"
	"github.com/dustin/go-humanize"

	"bromure/cmd/internal/review/internal/document"
	"bromure/cmd/internal/review/internal/paint"
	"bromure/launcher/netlog"
)

const (
	verdictColumn = 11
	// Longer host names push their own row along, and leave the others aligned.
	widestHostColumn = 36
)

// The Network tab. A denied host's note has its index, plus one, as its item.
type networkTab struct {
	panes
	m       *model
	summary netlog.Summary
	err     error
	allowed map[string]bool
}

func newNetworkTab(m *model) *networkTab {
	n := &networkTab{m: m, panes: panes{doc: document.New(m.theme)}, allowed: map[string]bool{}}
	n.read()
	return n
}

func (n *networkTab) read() {
	if read := n.m.backend.Log; read != nil {
		n.summary, n.err = read()
	}
}

func (n *networkTab) enter() {
	n.read()
	n.doc.Show(n.part())
	n.doc.StepIn()
}

func (n *networkTab) refresh() { n.doc.Update(n.part()) }

func (n *networkTab) label() paint.Line {
	denied := 0
	for _, host := range n.summary.Hosts {
		if host.Verdict == netlog.Denied {
			denied++
		}
	}
	line := paint.Line{paint.Plain("Network")}
	if denied > 0 {
		line = append(line, n.m.theme.Danger.Span(fmt.Sprintf(" · %d denied", denied)))
	}
	return line
}

func (n *networkTab) heading(width int) string {
	var sent, received int64
	for _, host := range n.summary.Hosts {
		sent, received = sent+host.Sent, received+host.Received
	}
	text := fmt.Sprintf(" %s sent, %s received", size(sent), size(received))
	if len(n.summary.Models) > 0 {
		text += ", " + count(n.summary.Tokens(), "token")
	}
	if dollars, complete := n.summary.Cost(); dollars > 0 && complete {
		text += fmt.Sprintf(", about $%.2f", dollars)
	} else if dollars > 0 {
		text += fmt.Sprintf(", at least $%.2f", dollars)
	}
	return paint.Line{paint.Plain(text)}.Draw(width, n.m.theme.Band)
}

// rule is what would allow the host under the cursor, or "".
func (n *networkTab) rule() string {
	item := n.doc.Here().Item
	if item == 0 || n.m.backend.Allow == nil {
		return ""
	}
	if rule := n.summary.Hosts[item-1].Rule; !n.allowed[rule] {
		return rule
	}
	return ""
}

func (n *networkTab) hints() []hint {
	hints := []hint{{"j/k", "move"}, {"/", "search"}}
	if n.rule() != "" {
		return append([]hint{{"s", "allow and save"}}, hints...)
	}
	return hints
}

func (n *networkTab) press(k tea.KeyPressMsg) bool {
	if !key.Matches(k, n.m.keys.allow) {
		return false
	}
	m, rule := n.m, n.rule()
	if rule == "" {
		m.inform("the cursor is not on a denied host that can be allowed")
		return true
	}
	m.confirm("Allow this host from now on?", []document.Note{
		say(m.theme.Strong, rule), {},
		say(paint.Pen{}, "Every sandbox of this repository will be able to send anything to it, your code included."),
	}, "(capital) allow and save", func() { n.allow(rule) })
	return true
}

func (n *networkTab) allow(rule string) {
	b := n.m.backend
	n.m.run("saving the rule", "The host was not allowed", func(ctx context.Context, _ progressFunc) error {
		err := b.Allow(ctx, rule)
		if err == nil {
			b.outcome.Allowed = append(b.outcome.Allowed, rule)
		}
		return err
	}, func() {
		n.allowed[rule] = true
		n.refresh()
		n.m.inform("allowed " + rule + " for this repository")
	})
}

func (n *networkTab) part() document.Part {
	t := n.m.theme
	var notes []document.Note
	if n.err != nil {
		notes = append(notes, labelled(t.Danger, "Error", n.err.Error()))
	}
	section := func(title string, rows []document.Note) {
		if len(rows) == 0 {
			rows = []document.Note{say(t.Muted, "none")}
		}
		notes = append(append(notes, document.Note{}, say(t.Strong, title)), rows...)
	}
	var secrets, capabilities []document.Note
	for _, secret := range n.summary.Secrets {
		text := fmt.Sprintf("sent to %s in %s", secret.Host, count(secret.Uses, "request"))
		if secret.Masked > 0 {
			text += "; masked in replies " + count(secret.Masked, "time")
		}
		secrets = append(secrets, document.Note{Text: paint.Line{t.Accent.Span(secret.Name + "  "), paint.Plain(text)}})
	}
	for _, capability := range n.summary.Capabilities {
		capabilities = append(capabilities, say(t.Accent, capability.Path), marked(paint.Plain("  "), capability.Hash))
	}
	section("Hosts", n.hostNotes())
	section("Secrets", secrets)
	section("Models", n.modelNotes())
	section("Capabilities", capabilities)
	return document.Part{Notes: notes}
}

func address(host netlog.Host) string {
	if host.Port == 0 {
		return host.Name
	}
	return net.JoinHostPort(host.Name, strconv.Itoa(int(host.Port)))
}

func (n *networkTab) hostNotes() (notes []document.Note) {
	t, column := n.m.theme, 0
	pens := map[netlog.Verdict]paint.Pen{netlog.Denied: t.Danger.On(t.Strong), netlog.Failed: t.Warning, netlog.ReadOnly: t.Accent, netlog.Allowed: t.Good}
	for _, host := range n.summary.Hosts {
		column = max(column, min(len(address(host))+1, widestHostColumn))
	}
	for i, host := range n.summary.Hosts {
		row := marked(pens[host.Verdict].Span(padded(string(host.Verdict), verdictColumn)), padded(address(host), column))
		row.Text = append(row.Text, t.Muted.Span(fmt.Sprintf("%5d×  ↑ %-7s ↓ %s", host.Count, size(host.Sent), size(host.Received))))
		if host.Verdict == netlog.Denied {
			row.Item = i + 1
		}
		notes = append(notes, row)
		detail := func(pen paint.Pen, text string) {
			if text != "" {
				notes = append(notes, document.Note{Mark: paint.Line{paint.Plain(padded("", verdictColumn))}, Text: paint.Line{pen.Span(text)}})
			}
		}
		detail(t.Muted, host.Reason)
		detail(t.Muted, host.Request)
		if n.allowed[host.Rule] {
			detail(t.Good, "allowed from now on")
		}
	}
	return notes
}

func (n *networkTab) modelNotes() (notes []document.Note) {
	t := n.m.theme
	for _, model := range n.summary.Models {
		cost := "no price is known"
		if model.Cost != nil {
			cost = fmt.Sprintf("about $%.2f (prices: %s)", *model.Cost, model.PricedOn)
		}
		notes = append(notes,
			document.Note{Text: paint.Line{t.Accent.Span(model.Name + "  "), paint.Plain(count(model.Calls, "call") + ", " + cost)}},
			marked(paint.Plain("  "), fmt.Sprintf("tokens: %s in, %s out, %s read from cache, %s written to it",
				humanize.Comma(model.Input), humanize.Comma(model.Output), humanize.Comma(model.CacheRead), humanize.Comma(model.CacheWrite))))
	}
	return notes
}
