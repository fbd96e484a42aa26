package launcher

import (
	"context"
	"fmt"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"strings"

	"bromure/detect/config"
	"bromure/detect/project"
	"bromure/launcher/internal/cache/download"
	"bromure/launcher/internal/plan"
	"bromure/launcher/internal/state"
	"bromure/launcher/trace"
	"bromure/sync/mirror"
)

// refreshMirror freezes the project as it is now. The mirror stays for as long as the lease.
func (l *Launcher) refreshMirror(ctx context.Context, p project.Project, settings config.Config, lease string) (*mirror.Mirror, error) {
	defer trace.From(ctx).Step("mirroring the project")()
	return mirror.Refresh(ctx, state.MirrorsDir(l.dirs.State), p, lease, plan.MirrorOptions(p, settings, l.Progress))
}

// takeFirstMirror freezes the project and saves the record, and with that the sandbox comes to exist.
func (s *Sandbox) takeFirstMirror(ctx context.Context, request Request, record state.Record) (dir string, err error) {
	l := s.launcher
	m, err := l.refreshMirror(ctx, request.Project, request.Config, s.ID())
	if err != nil {
		return "", err
	}
	l.notice(m.Notices()...)
	for _, flag := range request.Flags {
		if flag.Name == "hide" && m.Misses(request.Project, flag.Value) {
			l.notice(fmt.Sprintf("--hide %q names nothing in the project, so it hides nothing; check its spelling", flag.Value))
		}
	}
	go returnMemory()
	s.stored.Record = record
	if err = s.stored.SetMirror(m); err == nil {
		err = s.stored.Save()
	}
	if err != nil {
		m.Release(s.ID())
		return "", download.Explain(err, l.dirs.State)
	}
	return m.Dir, nil
}

// mirrorNow freezes the project as it is now, until release is called.
func (s *Sandbox) mirrorNow(ctx context.Context, settings config.Config) (dir string, release func(), err error) {
	l := s.launcher
	if err := l.FinishApply(ctx, s.Project()); err != nil {
		return "", nil, err
	}
	lease := fmt.Sprintf("%s-%d", s.ID(), os.Getpid())
	// Patterns are also read from the folder that the sandbox started in.
	p := s.Project()
	p.Cwd = p.Root + strings.TrimPrefix(s.stored.Project.Cwd, s.stored.Project.Root)
	settings.Hide = s.hiding(settings.Hide)
	now, err := l.refreshMirror(ctx, p, settings, lease)
	if err != nil {
		return "", nil, err
	}
	return now.Dir, func() { now.Release(lease) }, nil
}

// SendEdits merges what has changed on the host into a running sandbox, and
// returns a line that says how that went.
func (s *Sandbox) SendEdits(ctx context.Context) (string, error) {
	client, err := s.Connect(ctx)
	if err != nil {
		return "", err
	}
	defer client.Close()
	settings, err := s.Settings()
	if err != nil {
		return "", err
	}
	now, release, err := s.mirrorNow(ctx, settings)
	if err != nil {
		return "", err
	}
	// Not interrupted: the supervisor reads the mirror until it has answered.
	defer release()
	if err := s.checkEdits(settings, now); err != nil {
		return "", err
	}
	said, err := client.TakeIn(now)
	if said == "" {
		said = "the sandbox already has all your changes"
	}
	return said, err
}

// returnMemory gives back what a large project's listing took, which this process
// would otherwise hold for the whole run, and be slow to exit with.
func returnMemory() {
	heap := []metrics.Sample{{Name: "/memory/classes/total:bytes"}}
	if metrics.Read(heap); heap[0].Value.Uint64() > 32<<20 {
		debug.FreeOSMemory()
	}
}
