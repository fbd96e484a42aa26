package boot

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"bromure/detect/config"
	"bromure/launcher/internal/cache"
	"bromure/launcher/internal/vm"
)

// probeLimit is many times what a boot takes when acceleration works.
var probeLimit = 10 * time.Second

type verdict struct {
	Emulated bool
	// Reason says why acceleration cannot be had, unless emulation was asked for.
	Reason string
}

func (p *preparer) chooseAccelerator(ctx context.Context, shape vm.Shape) (*verdict, error) {
	if p.Accel == config.AccelTCG {
		return &verdict{Emulated: true}, nil
	}
	if vm.TraitsOf(p.hypervisor).NativeOnly {
		return &verdict{}, nil
	}
	var reason string
	err := p.hypervisor.CanAccelerate(shape.Arch)
	if err != nil {
		reason = err.Error()
	} else if reason, err = p.rememberedProbe(ctx, shape); err != nil {
		return nil, err
	}
	if reason != "" && p.Accel == config.AccelKVM {
		return nil, fmt.Errorf("%s; or use --accel auto", reason)
	}
	return &verdict{Emulated: reason != "", Reason: reason}, nil
}

// rememberedProbe returns why acceleration does not work, or "" if it does.
func (p *preparer) rememberedProbe(ctx context.Context, shape vm.Shape) (string, error) {
	const name = "failure"
	if p.ProbeAfresh {
		if err := os.RemoveAll(cache.Probes.In(p.Dirs.Cache).Dir); err != nil {
			return "", err
		}
	}
	dir, err := p.cached(ctx, cache.Probes, p.hypervisor.Fingerprint(), func(dir string) error {
		failure := p.probe(ctx, shape, dir)
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		return os.WriteFile(filepath.Join(dir, name), []byte(failure), 0o600)
	})
	if err != nil {
		return "", err
	}
	failure, err := os.ReadFile(filepath.Join(dir, name))
	return string(failure), err
}

// probe boots the real guest: /dev/kvm can open, and still hang a stock kernel.
func (p *preparer) probe(ctx context.Context, shape vm.Shape, dir string) (failure string) {
	defer p.step("trying KVM")()
	shape.CPUs, shape.Memory = min(shape.CPUs, 2), min(shape.Memory, int64(config.GiB))
	machine, err := within(ctx, probeLimit, vm.Spec{Shape: shape, Dir: dir}, p.hypervisor.Boot)
	switch {
	case errors.Is(err, errNoAnswer):
		return "a guest hangs under KVM here, as it can where this machine is itself a VM; `bromure doctor` tries again"
	case err != nil:
		return fmt.Sprintf("a guest fails under KVM here (%v); `bromure doctor` tries again", err)
	}
	machine.Close()
	return ""
}
