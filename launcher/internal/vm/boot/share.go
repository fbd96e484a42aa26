package boot

import (
	"context"
	"fmt"

	"bromure/guest/wire"
	"bromure/launcher/internal/disk/image"
	"bromure/launcher/internal/vm"
)

// shareVariable chooses one of the modes that docs/reference/output.md lists.
const shareVariable = "BROMURE_SHARE"

// imitatedFiles is low, so that a modest tree makes the guest trim its caches.
const imitatedFiles = 1000

// Sharing is how the project reaches the guest.
type Sharing struct {
	Guest     wire.Share
	Imitation vm.Imitation
}

func sharing(mode string, traits vm.Traits) (Sharing, error) {
	s := Sharing{Guest: wire.Share{Foreign: traits.SharedFiles > 0, MostCached: traits.SharedFiles}}
	switch mode {
	case "":
	case "copy":
		s.Guest.Copy = true
	case "apple", "no-copy-up":
		s.Imitation = vm.Imitation{Apple: true, NoCopyUp: mode == "no-copy-up"}
		s.Guest.Foreign, s.Guest.MostCached = true, imitatedFiles
	default:
		return Sharing{}, fmt.Errorf("%s cannot be %q; set it to copy, or unset it", shareVariable, mode)
	}
	return s, nil
}

// applyTo returns spec with its share's imitation set.
func (s Sharing) applyTo(spec vm.Spec) vm.Spec {
	if await := spec.Share; await != nil {
		spec.Share = func(ctx context.Context) (vm.Share, error) {
			share, err := await(ctx)
			share.Imitation = s.Imitation
			return share, err
		}
	}
	return spec
}

func kernelFor(traits vm.Traits, img image.Image) string {
	if traits.NeedsBzImage && img.BzImage != "" {
		return img.BzImage
	}
	return img.Kernel
}
