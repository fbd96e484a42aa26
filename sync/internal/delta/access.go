package delta

import (
	"io/fs"
	"slices"

	"bromure/sync/internal/codec"
	"bromure/sync/statefile"
)

// linksFolder holds a hard link to each removed file that had other names, for undo to link back.
const linksFolder = "links"

// Access is what a host file or folder has beyond its content and permission bits.
type Access struct {
	UID, GID uint32
	Special  fs.FileMode // the setuid, setgid and sticky bits
	// Attributes are the extended attributes, the ACL among them, by name.
	Attributes []Attribute
	// Linked is set for a file with other names. Link is its name in the store, if it could be given one.
	Linked bool
	Link   string
}

// An Attribute is one extended attribute.
type Attribute struct{ Name, Value string }

// Equal reports whether both exist and are alike.
func (a *Access) Equal(b *Access) bool {
	if a == nil || b == nil {
		return false
	}
	sameOwner := a.UID == b.UID && a.GID == b.GID
	sameLink := a.Linked == b.Linked && a.Link == b.Link
	return sameOwner && sameLink && a.Special == b.Special && slices.Equal(a.Attributes, b.Attributes)
}

// PutAccess encodes a, which may be nil.
func PutAccess(e *codec.Encoder, a *Access) {
	if e.Bool(a != nil); a == nil {
		return
	}
	e.Uint(uint64(a.UID))
	e.Uint(uint64(a.GID))
	e.Uint(uint64(a.Special))
	codec.PutList(e, a.Attributes, func(e *codec.Encoder, x Attribute) {
		e.String(x.Name)
		e.String(x.Value)
	})
	e.Bool(a.Linked)
	e.String(a.Link)
}

// GetAccess decodes what PutAccess wrote.
func GetAccess(d *codec.Decoder) *Access {
	if !d.Bool() {
		return nil
	}
	a := &Access{UID: uint32(d.Uint()), GID: uint32(d.Uint()), Special: fs.FileMode(d.Uint())}
	a.Attributes = codec.GetList(d, func(d *codec.Decoder) Attribute { return Attribute{d.String(), d.String()} })
	a.Linked, a.Link = d.Bool(), d.String()
	return a
}

// LinksDir is the folder of the links that [Access] names. It need not exist.
func (s Store) LinksDir() string { return s.path(linksFolder) }

// sweepLinks removes the links that no undo can need. What it cannot remove goes with the sandbox.
func (s Store) sweepLinks(history []Record) {
	needed := map[string]bool{}
	for _, record := range history {
		for _, unit := range record.Units {
			if unit.Removed != nil {
				needed[unit.Removed.Link] = true
			}
		}
	}
	_ = statefile.RemoveWhere(s.LinksDir(), func(name string) bool { return !needed[name] })
}
