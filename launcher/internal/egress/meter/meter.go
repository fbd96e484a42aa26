// Package meter reads token counts from the replies of model APIs as they
// stream past, and knows what they cost. It understands Anthropic's Messages,
// OpenAI's Responses and Chat Completions, Gemini, and Bedrock's event streams.
//
// A call whose reply gives no final count is not free: it gets an estimate.
package meter

import (
	"cmp"
	"sync"
)

// What an estimate assumes. Each errs on the high side.
const (
	bytesPerToken = 3
	// packedRatio is how much larger a compressed request is when unpacked.
	packedRatio = 8
	// eventOverhead is the least that a stream wraps each piece of text in.
	eventOverhead = 80
	// unseenOutput stands for what a model thinks before it writes, or writes after the client has gone.
	unseenOutput = 1000
)

// A Meter follows one request and its reply, or one WebSocket. Its two
// directions may be fed from different goroutines.
type Meter struct {
	report func(before, after Usage)

	mu             sync.Mutex
	request, reply scanner
	sent, received document // still being read
	asked          string   // the model that the request named
	context        int64    // the tokens of the last call, which the next on a WebSocket builds on

	// owed is the number of calls that were made and have no final count.
	owed      int64
	sentBytes int64
	call      call
}

// A call is the one whose reply is being read.
type call struct {
	model            string
	warmsUp, running bool
	counts           counts
	reported         Usage
	settled          bool
	bytes, documents int64
}

// New returns a meter that reports each change in a call's usage as soon as it
// is read. At a call's first report, before is zero. The model is the one to
// assume if the traffic names none.
func New(model string, report func(before, after Usage)) *Meter {
	m := &Meter{report: report, asked: model}
	m.request = scanner{value: m.sent.read, end: m.readRequest}
	m.reply = scanner{value: m.received.read, end: m.readReply}
	return m
}

// Begin notes a call: a request that was sent, or a message on a WebSocket.
func (m *Meter) Begin() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.owed++
}

// Request takes the next bytes that the client sent.
func (m *Meter) Request(data []byte) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.sentBytes += int64(len(data))
	m.request.scan(data)
}

// PackedRequest is Request for a compressed body, which is only measured.
func (m *Meter) PackedRequest(data []byte) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.sentBytes += packedRatio * int64(len(data))
}

// Reply takes the next bytes that the server sent.
func (m *Meter) Reply(data []byte) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.call.bytes += int64(len(data))
	m.reply.scan(data)
}

// Rejected notes that the server refused the request, which then costs nothing.
func (m *Meter) Rejected() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.owed = 0
}

// Complete notes that the reply was read to its end, so its running counts are final.
func (m *Meter) Complete() {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.call.running && m.call.reported.Total() > 0 {
		m.settle()
	}
}

// End reports an estimate for the calls that have no final count.
func (m *Meter) End() {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.owed == 0 {
		return
	}
	usage := m.call.reported
	usage.Model, usage.Estimated = m.model(), true
	if usage.prompt() == 0 || m.owed > 1 {
		usage.Input += m.sentBytes / bytesPerToken
		usage.CacheRead += m.owed * m.context
	}
	text := max(m.call.bytes-m.call.documents*eventOverhead, 0)
	usage.Output = max(usage.Output, m.call.documents+text/bytesPerToken) + m.owed*unseenOutput
	m.report(m.call.reported, usage)
	m.owed = 0
}

func (m *Meter) model() string {
	return cmp.Or(m.call.reported.Model, m.call.model, m.asked, "unknown")
}

func (m *Meter) readRequest() {
	m.asked = cmp.Or(m.sent.model, m.asked)
	m.call.warmsUp = m.sent.warmsUp
	m.sent = document{}
}

func (m *Meter) readReply() {
	doc, c := m.received, &m.call
	m.received = document{}
	c.documents++
	c.model = cmp.Or(doc.model, c.model)
	c.counts = c.counts.atLeast(doc.counts).atLeast(doc.steps)
	c.running = c.running || doc.running

	usage := c.counts.usage()
	usage.Model = m.model()
	if usage.Total() > 0 && usage != c.reported {
		m.report(c.reported, usage)
		c.reported = usage
	}
	switch {
	case doc.counts.usage().Total() > 0 && !doc.running && doc.kind != "message_start":
		m.settle()
	case doc.kind == "response.completed" && c.warmsUp:
		m.settle()
	case (doc.kind == "error" || doc.kind == "response.failed") && c.documents <= beforeOutput:
		m.settle()
	}
	switch doc.kind {
	case "message_stop", "response.completed", "response.done", "response.incomplete", "response.failed", "error":
		if c.settled {
			m.context, m.call = c.reported.Total(), call{}
		}
	}
}

// beforeOutput is how many events a call has when it fails before the model has begun.
const beforeOutput = 3

func (m *Meter) settle() {
	if m.call.settled {
		return
	}
	m.call.settled = true
	if m.owed = max(m.owed-1, 0); m.owed == 0 {
		m.sentBytes = 0
	}
}
