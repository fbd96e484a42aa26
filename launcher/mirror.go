package launcher

import (
	"cmp"
	"context"
	"slices"

	"bromure/detect/agent"
	"bromure/detect/config"
	"bromure/detect/project"
	"bromure/launcher/internal/agent/personal"
	"bromure/launcher/internal/state"
	"bromure/launcher/internal/state/trust"
	"bromure/sync/mirror"
)

// refreshMirror freezes the project as it is now, and pins that.
func (l *Launcher) refreshMirror(ctx context.Context, p project.Project, settings config.Config, pin string) (*mirror.Mirror, error) {
	profiles := agent.Configured(settings)
	return mirror.Refresh(ctx, state.MirrorsDir(l.dirs.State), p, pin, mirror.Options{
		Include: settings.Include, Hide: settings.Hide, Progress: l.Progress,
		Personal: append(agent.ProjectFiles(profiles), personal.HookScripts(profiles, p.Root)...), Redact: personal.WithoutCredentials,
	})
}

// IncludePattern returns the pattern for what was typed in the project's current folder.
func IncludePattern(p project.Project, typed string) (string, error) {
	pattern := cmp.Or(mirror.PatternOf(p, typed), typed)
	if err := mirror.CheckInclude(p, pattern); err != nil {
		return "", &UsageError{err.Error()}
	}
	return pattern, nil
}

// SaveIncludes changes what every later run in the project's repository includes, and returns all of that.
func (l *Launcher) SaveIncludes(p project.Project, add, remove []string) (all []string, err error) {
	err = trust.Update(l.dirs.State, p.Repository(), func(r *trust.Record) {
		r.Include = slices.DeleteFunc(r.Include, func(have string) bool { return slices.Contains(add, have) || slices.Contains(remove, have) })
		r.Include = append(r.Include, add...)
		all = r.Include
	})
	return all, err
}
