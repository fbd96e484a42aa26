package supervisor

import (
	"bytes"
	"os"
	"slices"

	"bromure/guest/wire"
	"bromure/launcher/internal/state"
)

// clearScreen gives a replay the blank terminal that the output first met.
const clearScreen = "\x1b[H\x1b[2J"

// redraw replaces the output that is waiting with what draws the whole screen.
func (p *process) redraw() {
	replay := wire.Frame{Kind: wire.FrameStdout, Data: append([]byte(clearScreen), p.screen.Replay()...)}
	exit := slices.DeleteFunc(p.backlog, func(frame wire.Frame) bool { return frame.Kind != wire.FrameExit })
	p.backlog, p.backlogSize = append([]wire.Frame{replay}, exit...), frameCost(replay)
}

// saveLastOutput stores the last output of a process that ended with nobody attached.
func (p *process) saveLastOutput(sandbox *state.Sandbox) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.owner != nil || !p.detached {
		return nil
	}
	frames := p.backlog
	if p.terminal {
		frames = []wire.Frame{{Kind: wire.FrameStdout, Data: p.screen.Replay()}}
	}
	var content bytes.Buffer
	out := wire.NewFrameWriter(&content)
	for _, frame := range frames {
		if err := out.Write(frame); err != nil {
			return err
		}
	}
	return os.WriteFile(sandbox.Output(), content.Bytes(), 0o600)
}

// LastOutput returns the last output of a command that ended with nobody attached.
func LastOutput(sandbox *state.Sandbox) (frames []wire.Frame) {
	content, _ := os.ReadFile(sandbox.Output()) // most commands leave none
	for rest := bytes.NewReader(content); ; {
		frame, err := wire.ReadFrame(rest)
		if err != nil {
			return frames
		}
		frames = append(frames, frame)
	}
}
