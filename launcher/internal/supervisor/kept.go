package supervisor

import (
	"context"
	"io"
	"time"

	"bromure/guest/wire"
	"bromure/launcher/internal/plan/provision"
	"bromure/launcher/internal/vm/boot"
)

// keepInterval is short because a parallel run needs a refreshed login before
// it tries the spent one.
const keepInterval = time.Second

func (s *supervisor) keepFilesUntil(done <-chan struct{}) {
	for len(s.kept) > 0 && sleep(keepInterval, done) {
		s.exchangeKeptFiles()
	}
}

// exchangeKeptFiles copies the files that outlive a sandbox, in whichever
// direction they have changed. What fails is tried again next time.
func (s *supervisor) exchangeKeptFiles() {
	s.keeping.Lock()
	defer s.keeping.Unlock()
	ctx, cancel := context.WithTimeout(context.Background(), killGrace)
	defer cancel()
	for i := range s.kept {
		kept := &s.kept[i]
		found, err := s.guest.Ask(ctx, wire.Request{Read: &wire.Read{Path: kept.GuestPath, Limit: provision.MaxKept}})
		if err != nil {
			continue
		}
		if update, err := kept.Sync(found.Content, !found.Missing); err != nil || !update {
			continue
		}
		if len(kept.Content) == 0 {
			remove := wire.Exec{Args: []string{"rm", "-f", "--", kept.GuestPath}, Env: []string{"PATH=" + boot.SystemPath}}
			_ = s.guest.Run(ctx, remove, nil, io.Discard, io.Discard)
			continue
		}
		_, _ = s.guest.Ask(ctx, wire.Request{Write: &wire.Write{Files: []wire.File{{Path: kept.GuestPath, Content: kept.Content, Mode: 0o600}}}})
	}
}
