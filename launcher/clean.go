package launcher

import (
	"bromure/detect/config"
	"bromure/detect/host"
	"bromure/detect/project"
	"bromure/launcher/internal/state"
	"bromure/launcher/internal/state/gc"
)

// A Removal is a sandbox that the clean-up took.
type Removal = gc.Removal

// Cleaned says what a clean-up did.
type Cleaned struct {
	Removed []Removal
	// Freed is the disk space that came back, and Left what the state and the
	// cache still take. A dry run counts only the sandboxes' own folders as freed.
	Freed, Left int64
}

// Clean removes the decided sandboxes that are past the limits in settings, and
// whatever no sandbox needs. What it returns holds even with an error.
func (l *Launcher) Clean(settings config.Config, dryRun bool) (Cleaned, error) {
	options := cleanOptions(l.dirs, settings)
	options.DryRun = dryRun
	before := l.usage()
	removed, err := gc.Run(options)
	cleaned := Cleaned{Removed: removed}
	if !dryRun {
		cleaned.Left = l.usage()
		cleaned.Freed = max(before-cleaned.Left, 0)
		return cleaned, err
	}
	for _, removal := range removed {
		cleaned.Freed += removal.Bytes
	}
	cleaned.Left = max(before-cleaned.Freed, 0)
	return cleaned, err
}

func (l *Launcher) usage() int64 {
	var meter state.Meter
	return meter.Measure(l.dirs.State) + meter.Measure(l.dirs.Cache)
}

func cleanOptions(dirs host.Dirs, settings config.Config) gc.Options {
	return gc.Options{Dirs: dirs, Age: settings.Life.Age, Size: int64(settings.Life.Size)}
}

// cleanAfterRun is a supervisor's last act, once nobody waits for it. The limits
// are the user's alone, since they bear on every project. What fails here fails
// again, aloud, in "bromure gc".
func cleanAfterRun(dirs host.Dirs, grew bool) {
	if dirs.State == "" || !gc.Due(dirs.State, grew) {
		return
	}
	if settings, err := (&Launcher{dirs: dirs}).Config(project.Project{}); err == nil {
		_ = gc.Auto(cleanOptions(dirs, settings))
	}
}
