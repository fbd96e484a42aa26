package codec

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"bromure/sync/statefile"
)

// A Format is a [statefile.Format] for a list of up to millions of paths, which is streamed and compact.
type Format struct {
	Name    string
	Version uint64
	// Spared files have a second copy, because nothing could make them again.
	Spared bool
}

func (f Format) magic() string { return "bromure " + f.Name + "\n" }

// Seal returns the name, the version, what put encodes, and a CRC-32 of them.
func (f Format) Seal(put func(*Encoder)) []byte {
	var sealed bytes.Buffer
	_ = f.write(&sealed, put) // a Buffer does not fail
	return sealed.Bytes()
}

// write is Seal for a body of any size.
func (f Format) write(w io.Writer, put func(*Encoder)) (err error) {
	var sum uint32
	send := func(data []byte) {
		if err == nil {
			_, err = w.Write(data)
		}
	}
	e := Encoder{Bytes: []byte(f.magic()), drain: func(data []byte) {
		sum = crc32.Update(sum, crc32.IEEETable, data)
		send(data)
	}}
	e.Uint(f.Version)
	put(&e)
	send(binary.BigEndian.AppendUint32(e.Bytes, crc32.Update(sum, crc32.IEEETable, e.Bytes)))
	return err
}

// Unseal checks data, which came from path, and hands its body to get.
func (f Format) Unseal(path string, data []byte, get func(*Decoder)) error {
	end := len(data) - crc32.Size
	if end > len(f.magic()) && bytes.HasPrefix(data, []byte(f.magic())) {
		d := Decoder{rest: data[len(f.magic()):end]}
		if crc32.ChecksumIEEE(data[:end]) == binary.BigEndian.Uint32(data[end:]) {
			d.Version = d.Uint()
			if err := statefile.CheckVersion(path, int(d.Version), int(f.Version)); err != nil {
				return err
			}
			get(&d)
			if !d.failed && len(d.rest) == 0 {
				return nil
			}
		}
	}
	return statefile.Damaged(path)
}

// Load reads the file at path. A missing file is no error: get is not called.
func (f Format) Load(path string, get func(*Decoder)) error {
	_, err := f.LoadOrSpare(path, get)
	return err
}

// LoadOrSpare is Load that also says whether the spare had to stand in for the file.
func (f Format) LoadOrSpare(path string, get func(*Decoder)) (fromSpare bool, err error) {
	err = f.read(path, get)
	missing := errors.Is(err, fs.ErrNotExist)
	if f.Spared && (missing || errors.Is(err, statefile.ErrDamaged)) && f.read(statefile.Spare(path), get) == nil {
		return true, nil
	}
	if missing {
		return false, nil
	}
	return false, err
}

func (f Format) read(path string, get func(*Decoder)) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	return f.Unseal(path, data, get)
}

// Save replaces the file at path, durably and all at once. The caller holds a
// lock on it, so one temporary name will do and a crash leaves no litter.
func (f Format) Save(path string, put func(*Encoder)) error {
	file, err := os.OpenFile(path+".new", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	err = f.write(file, put)
	if err == nil {
		statefile.DropSpare(path)
		err = Publish(file, path)
	}
	if err != nil {
		file.Close()
		os.Remove(file.Name())
	} else if f.Spared {
		statefile.RenewSpare(path)
	}
	return err
}

// Publish syncs and closes file, and durably renames it to path.
func Publish(file *os.File, path string) error {
	if err := file.Sync(); err != nil {
		return err
	}
	if err := file.Close(); err != nil {
		return err
	}
	if err := os.Rename(file.Name(), path); err != nil {
		return err
	}
	return statefile.Sync(filepath.Dir(path))
}
