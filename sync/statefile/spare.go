package statefile

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/google/renameio/v2"
)

// sealMark stands between a file's content and its CRC-32.
const sealMark = "\nbromure crc32 "

// Seal appends a checksum.
func Seal(content []byte) []byte {
	sealed := slices.Concat(content, []byte(sealMark))
	return binary.BigEndian.AppendUint32(sealed, crc32.ChecksumIEEE(sealed))
}

// Unseal returns what was sealed. If the checksum is missing or wrong, it returns data and false.
func Unseal(data []byte) (content []byte, sound bool) {
	end := max(len(data)-crc32.Size, 0)
	content, marked := bytes.CutSuffix(data[:end], []byte(sealMark))
	if !marked || crc32.ChecksumIEEE(data[:end]) != binary.BigEndian.Uint32(data[end:]) {
		return data, false
	}
	return content, true
}

// Spare is the name of a file's second copy.
func Spare(path string) string { return path + ".spare" }

// Replace writes a file durably and all at once.
func Replace(path string, data []byte) error {
	dir := filepath.Dir(path)
	if err := renameio.WriteFile(path, data, 0o600, renameio.WithTempDir(dir)); err != nil {
		return err
	}
	return Sync(dir)
}

// Write replaces a file with sealed content, and renews its spare. The caller holds a lock on it.
func Write(path string, content []byte) error {
	DropSpare(path)
	if err := Replace(path, Seal(content)); err != nil {
		return err
	}
	RenewSpare(path)
	return nil
}

// DropSpare comes before a file is replaced, so that its spare is never of an older state.
// There may be none, and a folder in which it cannot be removed fails the write that follows.
func DropSpare(path string) { _ = os.Remove(Spare(path)) }

// RenewSpare copies a file that has just been written. The caller holds a lock on it.
// A spare is not synced, and may be missing: nothing needs it while the file is sound.
func RenewSpare(path string) {
	DropSpare(path)
	spare := Spare(path)
	source, err := os.Open(path)
	if err != nil {
		return
	}
	defer source.Close()
	target, err := os.OpenFile(spare, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return
	}
	defer target.Close()
	// Hiding the files' types keeps the kernel from sharing their blocks.
	if _, err := io.Copy(struct{ io.Writer }{target}, struct{ io.Reader }{source}); err != nil {
		_ = os.Remove(spare) // half of a spare fails its checksum
	}
}

// Content is what [Read] found.
type Content struct {
	Bytes []byte
	// Sealed is false if neither copy has a sound checksum. Bytes is then the whole
	// file, which is damaged unless it is of a version that had no checksum.
	Sealed bool
	// FromSpare is set if the file itself is damaged or missing.
	FromSpare bool
}

// Read returns what [Write] wrote.
func Read(path string) (Content, error) {
	data, err := os.ReadFile(path)
	if content, sound := Unseal(data); sound {
		return Content{Bytes: content, Sealed: true}, nil
	}
	spare, _ := os.ReadFile(Spare(path)) // a missing spare is not sound
	content, sound := Unseal(spare)
	if !sound {
		return Content{Bytes: data}, err
	}
	// A file that was being made for the first time is there by now.
	if again, _ := os.ReadFile(path); bytes.Equal(again, spare) { // an unreadable file differs
		return Content{Bytes: content, Sealed: true}, nil
	}
	return Content{Bytes: content, Sealed: true, FromSpare: true}, nil
}
