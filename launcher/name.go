package launcher

import (
	"fmt"
	"os"
	"regexp"

	"bromure/launcher/internal/state"
)

func (l *Launcher) checkName(name string) error {
	if name == "" {
		return nil
	}
	if !regexp.MustCompile(`^[\pL\pN][\pL\pN._-]{0,62}$`).MatchString(name) {
		return &UsageError{fmt.Sprintf("%q cannot be a sandbox's name; use up to 63 letters, digits, dots, dashes and underscores", name)}
	}
	sandboxes, _ := l.Sandboxes() // an unreadable one cannot be named
	for _, other := range sandboxes {
		if other.Name() == name && other.Summary().State != Decided {
			return &UsageError{fmt.Sprintf("sandbox %s has the name %s and is not decided; choose another, or run `bromure discard %[2]s`", other.ID(), name)}
		}
	}
	return nil
}

// claimName checks again, since another run may have started with the same name. If so it removes the new sandbox.
func (l *Launcher) claimName(stored *state.Sandbox, name string) error {
	if name == "" {
		return nil
	}
	rival, err := stored.Claim(name, func() error { return l.checkName(name) })
	if rival != "" {
		err = &UsageError{fmt.Sprintf("sandbox %s is starting with the name %s; choose another", rival, name)}
	}
	if err != nil {
		_ = os.RemoveAll(stored.Dir) // or else the clean-up does
	}
	return err
}
