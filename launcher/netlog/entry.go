package netlog

import "encoding/json"

// An Entry is a [Host], [Secret], [Capability] or [Model]. As JSON it is one
// flat object whose "kind" is "host", "secret", "capability" or "model".
type Entry interface {
	json.Marshaler
	addTo(*totals)
}

const (
	kindHost       = "host"
	kindSecret     = "secret"
	kindCapability = "capability"
	kindModel      = "model"
)

type tag struct {
	Kind string `json:"kind"`
}

// MarshalJSON adds the entry's kind to its fields.
func (h Host) MarshalJSON() ([]byte, error) {
	type fields Host
	return json.Marshal(struct {
		tag
		fields
	}{tag{kindHost}, fields(h)})
}

// MarshalJSON adds the entry's kind to its fields.
func (s Secret) MarshalJSON() ([]byte, error) {
	type fields Secret
	return json.Marshal(struct {
		tag
		fields
	}{tag{kindSecret}, fields(s)})
}

// MarshalJSON adds the entry's kind to its fields.
func (c Capability) MarshalJSON() ([]byte, error) {
	type fields Capability
	return json.Marshal(struct {
		tag
		fields
	}{tag{kindCapability}, fields(c)})
}

// MarshalJSON adds the entry's kind to its fields.
func (m Model) MarshalJSON() ([]byte, error) {
	type fields Model
	return json.Marshal(struct {
		tag
		fields
	}{tag{kindModel}, fields(m)})
}

// parseEntry reports false for a line that is damaged or of an unknown kind.
func parseEntry(line []byte) (Entry, bool) {
	var t tag
	if json.Unmarshal(line, &t) != nil {
		return nil, false
	}
	switch t.Kind {
	case kindHost:
		return parseAs[Host](line)
	case kindSecret:
		return parseAs[Secret](line)
	case kindCapability:
		return parseAs[Capability](line)
	case kindModel:
		return parseAs[Model](line)
	}
	return nil, false
}

func parseAs[E Entry](line []byte) (Entry, bool) {
	var entry E
	err := json.Unmarshal(line, &entry)
	return entry, err == nil
}
