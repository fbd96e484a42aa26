package tools

import (
	"archive/tar"
	"archive/zip"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/mod/sumdb"
	"golang.org/x/mod/sumdb/dirhash"

	"bromure/detect/host"
	"bromure/launcher/internal/cache/download"
)

const (
	goModule = "golang.org/toolchain"
	// goChecksumKey follows the name of Go's checksum database, as in the go command.
	goChecksumKey = "+033de0ae+Ac4zctda0e5eza+HJyk9SxEdh+s3Ux18htTTAD8OuAn8"
	maxGoArchive  = 500 << 20
)

// fetchGo downloads a release as the go command does: as a module from the
// user's proxy, checked against the checksum database.
func (b *builder) fetchGo(ctx context.Context, wanted string) (archive, version string, err error) {
	version = wanted + strings.Repeat(".0", 2-strings.Count(wanted, "."))
	release := "v0.0.1-go" + version + ".linux-" + b.Arch
	archive = filepath.Join(b.downloads(), release+".zip")
	err = errors.New("this machine's Go settings name no proxy")
	for _, proxy := range b.Sources.GoProxies {
		if err = b.fetchGoFrom(ctx, proxy, release, archive); err == nil {
			break
		}
	}
	return archive, version, err
}

func (b *builder) fetchGoFrom(ctx context.Context, proxy host.Source, release, archive string) error {
	client := b.Network.ClientFor(proxy)
	defer client.CloseIdleConnections()
	b.Progress("fetching Go", 0, 0)
	defer b.Progress("fetching Go", 1, 1)
	sums, err := lookUpSums(ctx, client, proxy.URL, b.Sources.GoSumDB, release)
	if err != nil {
		return err
	}
	genuine := func() bool {
		sum, err := dirhash.HashZip(archive, dirhash.Hash1)
		return err == nil && slices.Contains(sums, goModule+" "+release+" "+sum)
	}
	if genuine() {
		return nil
	}
	content, err := download.Bytes(ctx, client, proxy.URL+"/"+goModule+"/@v/"+release+".zip", nil, maxGoArchive)
	if err == nil {
		err = os.WriteFile(archive, content, 0o600)
	}
	if err == nil && !genuine() {
		_ = os.Remove(archive) // it is checked again before any use
		return fmt.Errorf("%s %w", filepath.Base(archive), download.ErrMismatch)
	}
	return err
}

// lookUpSums takes setting in the format of GOSUMDB: a name or a key, and perhaps an address.
func lookUpSums(ctx context.Context, client *http.Client, proxy, setting, release string) ([]string, error) {
	key, address, _ := strings.Cut(setting, " ")
	name, _, hasKey := strings.Cut(key, "+")
	if name == "" || name == "off" {
		return nil, errors.New("this machine's Go settings name no checksum database")
	}
	if !hasKey {
		key += goChecksumKey
	}
	if address == "" {
		address = proxy + "/sumdb/" + name
		if _, err := download.Bytes(ctx, client, address+"/supported", nil, 1<<10); errors.Is(err, download.ErrNotFound) {
			address = "https://" + name
		} else if err != nil {
			return nil, err
		}
	}
	database := &checksums{key: key, fetch: func(path string) ([]byte, error) {
		return download.Bytes(ctx, client, address+path, nil, 1<<20)
	}}
	return sumdb.NewClient(database).Lookup(goModule, release)
}

// checksums is a checksum database's client that remembers nothing between runs.
type checksums struct {
	key   string
	fetch func(path string) ([]byte, error)

	mu     sync.Mutex
	latest []byte
}

func (c *checksums) ReadRemote(path string) ([]byte, error) { return c.fetch(path) }
func (c *checksums) ReadCache(string) ([]byte, error)       { return nil, os.ErrNotExist }
func (c *checksums) WriteCache(string, []byte)              {}
func (c *checksums) Log(string)                             {}

// SecurityError has nothing to add: the look-up fails too.
func (c *checksums) SecurityError(string) {}

func (c *checksums) ReadConfig(file string) ([]byte, error) {
	if file == "key" {
		return []byte(c.key), nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.latest, nil
}

func (c *checksums) WriteConfig(_ string, _, latest []byte) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.latest = latest
	return nil
}

func (b *builder) unpackGo(archive string) error {
	const unpacking = "unpacking Go"
	b.Progress(unpacking, 0, 0)
	defer b.Progress(unpacking, 1, 1)
	files, err := zip.OpenReader(archive)
	if err != nil {
		return err
	}
	defer files.Close()
	now := time.Now()
	for _, file := range files.File {
		_, name, _ := strings.Cut(strings.TrimPrefix(file.Name, goModule), "/")
		// A module's archive keeps no modes, and can hold no other module.
		header := &tar.Header{Typeflag: tar.TypeReg, Mode: 0o644, Size: int64(file.UncompressedSize64), ModTime: now}
		if strings.HasPrefix(name, "bin/") || strings.HasPrefix(name, "pkg/tool/") || strings.HasSuffix(name, "_exec") {
			header.Mode = 0o755
		}
		if path.Base(name) == "_go.mod" {
			name = path.Dir(name) + "/go.mod"
		}
		header.Name = "usr/local/go/" + name
		var content io.ReadCloser
		if content, err = file.Open(); err != nil {
			return err
		}
		if err := cmp.Or(b.root.Add(header, content), content.Close()); err != nil {
			return err
		}
	}
	return cmp.Or(b.root.AddSymlink("usr/local/bin/go", "../go/bin/go"), b.root.AddSymlink("usr/local/bin/gofmt", "../go/bin/gofmt"))
}
