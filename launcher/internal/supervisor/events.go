package supervisor

import (
	"sync"

	"bromure/guest/wire"
)

// maxEvents bounds what is kept for clients that have yet to hear it.
const maxEvents = 100

// events is the sandbox's news so far. Its zero value is ready.
type events struct {
	mu      sync.Mutex
	past    []Event
	changed chan struct{}
}

func (e *events) notice(line string) { e.add(Event{Notice: line}) }
func (e *events) end()               { e.add(Event{Ended: true}) }

func (e *events) add(event Event) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if len(e.past) < maxEvents || event.Ended {
		e.past = append(e.past, event)
	}
	if e.changed != nil {
		close(e.changed)
		e.changed = nil
	}
}

// since returns the events from position n on, and a channel that is closed at the next.
func (e *events) since(n int) ([]Event, <-chan struct{}) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.changed == nil {
		e.changed = make(chan struct{})
	}
	return e.past[n:], e.changed
}

// watch returns what sends a client the notices so far, then all later events.
func (e *events) watch(gone <-chan struct{}) func(*wire.Stream) {
	earlier, _ := e.since(0)
	return func(stream *wire.Stream) {
		for sent := 0; ; {
			news, changed := e.since(sent)
			for _, event := range news {
				stale := event.Browse != "" && sent < len(earlier)
				sent++
				if !stale {
					if err := wire.WriteMessage(stream, event); err != nil {
						return
					}
				}
				if event.Ended {
					return
				}
			}
			select {
			case <-changed:
			case <-gone:
				return
			}
		}
	}
}
