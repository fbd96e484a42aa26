package boot

import (
	"errors"

	"bromure/launcher/internal/vm"
)

const bootAttempts = 3

// despitePanics repeats a boot whose kernel crashed, as an emulated one now and
// then does on a busy host. Until it greets the host, a guest has run no command
// and mounted no sandbox's disk, so nothing is done twice.
func despitePanics(boot func() error) error {
	for attempt := 1; ; attempt++ {
		err := boot()
		crashed := errors.As(err, new(vm.PanicError)) || errors.Is(err, vm.ErrSilentEnd)
		if !crashed || attempt == bootAttempts {
			return err
		}
	}
}
