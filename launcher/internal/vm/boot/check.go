package boot

import (
	"cmp"
	"context"
	"io"
	"runtime"

	"bromure/launcher/internal/vm/link"
)

// Describe names the hypervisor for a guest of arch, or of the host's if that is empty.
func Describe(ctx context.Context, arch string) (string, error) {
	hypervisor, err := findHypervisor(cmp.Or(arch, runtime.GOARCH))
	if err != nil {
		return "", err
	}
	return hypervisor.Describe(ctx)
}

// Try starts a VM that keeps nothing, and runs a command in it.
func Try(ctx context.Context, options Options, template Template) error {
	p := &preparer{Options: options}
	return p.withScratchGuest(ctx, template, "", func(guest *link.Guest) error {
		return guest.Run(ctx, asRoot("true"), nil, io.Discard, io.Discard)
	})
}
