package statefile

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"strconv"
)

// What a reader can find wrong with a file. The error names the file.
var (
	ErrNewer   = errors.New("was written by a newer bromure; upgrade bromure to open it")
	ErrDamaged = errors.New("damaged")
)

// Damaged returns the error for a file that does not hold what was written to it.
func Damaged(path string) error { return fmt.Errorf("%s is %w", path, ErrDamaged) }

// CheckVersion refuses a version past the newest that this program knows, and one that never was.
func CheckVersion(path string, found, newest int) error {
	switch {
	case found > newest:
		return fmt.Errorf("%s %w", path, ErrNewer)
	case found < 1:
		return Damaged(path)
	}
	return nil
}

// Header is embedded in every stored struct. The struct's field names are the keys on disk.
type Header struct {
	Version int `json:"version" cbor:"Version"`
}

func (h *Header) header() *Header { return h }

// A Document is a pointer to a struct that embeds [Header].
type Document interface{ header() *Header }

// A Format is one kind of versioned file.
type Format struct {
	Version  int
	Encoding Encoding
	// SealedFrom, unless zero, is the first version that has a checksum and a spare.
	SealedFrom int
}

// Encode gives d the format's version, and returns its bytes.
func (f Format) Encode(d Document) ([]byte, error) {
	d.header().Version = f.Version
	return f.Encoding.encode(d)
}

// Decode fills d from the content of the file at path, which may be of any known version.
func (f Format) Decode(path string, content []byte, d Document) error {
	// The version is read by itself, since a newer one may have changed a field's type.
	var header Header
	if f.Encoding.decode(content, &header) != nil {
		return Damaged(path)
	}
	if err := CheckVersion(path, header.Version, f.Version); err != nil {
		return err
	}
	if f.Encoding.decode(content, d) != nil {
		return Damaged(path)
	}
	return nil
}

// Write replaces the file at path, durably and all at once. For a sealed format, the caller holds a lock.
func (f Format) Write(path string, d Document) error {
	content, err := f.Encode(d)
	switch {
	case err != nil:
		return err
	case f.SealedFrom > 0:
		return Write(path, content)
	}
	return Replace(path, content)
}

// Read fills d from the file at path.
func (f Format) Read(path string, d Document) error {
	if f.SealedFrom > 0 {
		_, err := f.ReadOrSpare(path, d)
		return err
	}
	content, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	return f.Decode(path, content, d)
}

// ReadOrSpare is Read for a sealed format. It says whether the spare had to stand in for the file.
func (f Format) ReadOrSpare(path string, d Document) (fromSpare bool, err error) {
	content, err := Read(path)
	if err != nil {
		return false, err
	}
	if err := f.Decode(path, content.Bytes, d); err != nil {
		return false, err
	}
	if d.header().Version >= f.SealedFrom && !content.Sealed {
		return false, Damaged(path)
	}
	return content.FromSpare, nil
}

// A Label versions content that bromure does not parse, with a first line of "bromure NAME VERSION".
type Label struct {
	Name    string
	Version int
}

// Add returns content under the label.
func (l Label) Add(content []byte) []byte {
	return append(fmt.Appendf(nil, "bromure %s %d\n", l.Name, l.Version), content...)
}

// Read returns what lies under the label in the file at path.
func (l Label) Read(path string) ([]byte, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	line, content, whole := bytes.Cut(data, []byte("\n"))
	digits, labelled := bytes.CutPrefix(line, []byte("bromure "+l.Name+" "))
	version, err := strconv.Atoi(string(digits))
	if !whole || !labelled || err != nil {
		return nil, Damaged(path)
	}
	return content, CheckVersion(path, version, l.Version)
}
