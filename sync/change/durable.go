package change

import (
	"errors"
	"fmt"

	"bromure/sync/internal/delta"
)

// Durability keeps the stored result from ever going backwards.
type Durability struct {
	// Flush is called once an export has been read, and before it is stored. It makes
	// the guest's disk and the mirror durable, so that no later export finds less. It may be nil.
	Flush func() error
	// Unchanged says that nothing has run since the last export. One that contradicts it is refused.
	Unchanged bool
}

// ErrDiskDiffers marks an export that was refused because it would replace stored work with something else.
var ErrDiskDiffers = errors.New("the sandbox's disk is damaged")

// beforeSave returns once result may replace the previous one.
func (d Durability) beforeSave(previous *delta.Set, result delta.Result) error {
	if d.Unchanged {
		for _, was := range previous.Result.Entries {
			if was.Ignored || was.Withheld || was.Never != "" || was.Node == was.Lower {
				continue
			}
			if now, listed := delta.Find(result.Entries, was.Path); !listed || now.Node != was.Node && !now.Withheld {
				return fmt.Errorf("%w: it no longer holds %.200q as that was stored", ErrDiskDiffers, was.Path)
			}
		}
	}
	if d.Flush == nil {
		return nil
	}
	return d.Flush()
}
