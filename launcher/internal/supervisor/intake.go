package supervisor

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/dustin/go-humanize/english"

	"bromure/launcher/internal/supervisor/export"
	"bromure/sync/change"
	"bromure/sync/mirror"
)

// takeIn merges a newer mirror's changes into the guest, and says how that went,
// or nothing if the host has none. No export may run meanwhile.
func (s *supervisor) takeIn(ctx context.Context, mirrorDir string, options export.Options) (string, error) {
	now, err := mirror.Open(mirrorDir)
	if err != nil {
		return "", err
	}
	intake, err := export.TakeIn(ctx, s.guest, s.sandbox, now, options)
	if err != nil && ctx.Err() == nil {
		// If this fails too, the next export tries again.
		_ = export.TakeBack(ctx, s.guest, s.sandbox)
	}
	return describeIntake(intake), err
}

func describeIntake(intake change.Intake) string {
	const mostNamed = 3
	var clauses []string
	if intake.Taken > 0 {
		clause := "sent in your changes to " + english.Plural(intake.Taken, "file", "")
		if intake.Merged > 0 {
			clause += fmt.Sprintf(" (%d merged with the sandbox's)", intake.Merged)
		}
		clauses = append(clauses, clause)
	}
	if named := intake.Conflicts; len(named) > 0 {
		if more := len(named) - mostNamed; more > 0 {
			named = append(named[:mostNamed:mostNamed], english.Plural(more, "other", ""))
		}
		clauses = append(clauses, "the sandbox keeps its own "+english.WordSeries(named, "and")+", in conflict with yours")
	}
	return strings.Join(clauses, "; ")
}

// catchUp takes the host's edits in before a resumed command starts. A sandbox
// that cannot be exported must still resume, since that is how it gets mended.
func (s *supervisor) catchUp(ctx context.Context) (notice string, err error) {
	if s.previous == nil {
		return "", nil
	}
	if s.begin.Intake != "" {
		notice, err = s.takeIn(ctx, s.begin.Intake, export.Options{Unchanged: s.previous.Exported})
	}
	switch {
	case ctx.Err() != nil:
		return "", context.Cause(ctx)
	case errors.Is(err, change.ErrDiskDiffers):
		return "", fmt.Errorf("%w; what is stored can still be applied, and --as-is resumes with what the disk has", err)
	case err != nil:
		notice = "your changes since were not sent in: " + err.Error()
	}
	return notice, export.TakeBack(ctx, s.guest, s.sandbox)
}
