// Package imagetest serves a small signed Debian archive on loopback, for tests
// of the image builder.
package imagetest

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ProtonMail/go-crypto/openpgp"
	"github.com/ProtonMail/go-crypto/openpgp/clearsign"
	"github.com/ProtonMail/go-crypto/openpgp/packet"
	"github.com/ulikunitz/xz"
)

// An Entry is a member of a tar stream.
type Entry struct {
	tar.Header
	Content string
}

// File returns a file's entry.
func File(name, content string) Entry {
	return Entry{tar.Header{Typeflag: tar.TypeReg, Name: name, Mode: 0o644, Size: int64(len(content))}, content}
}

// Folder returns a folder's entry.
func Folder(name string, mode int64) Entry {
	return Entry{Header: tar.Header{Typeflag: tar.TypeDir, Name: name, Mode: mode}}
}

// Symlink returns a symlink's entry.
func Symlink(name, target string) Entry {
	return Entry{Header: tar.Header{Typeflag: tar.TypeSymlink, Name: name, Linkname: target}}
}

// Tar returns the entries as a stream.
func Tar(entries ...Entry) []byte {
	var stream bytes.Buffer
	writer := tar.NewWriter(&stream)
	for _, entry := range entries {
		check(writer.WriteHeader(&entry.Header))
		must(writer.Write([]byte(entry.Content)))
	}
	check(writer.Close())
	return stream.Bytes()
}

// Gzip compresses data.
func Gzip(data []byte) []byte {
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	must(writer.Write(data))
	check(writer.Close())
	return packed.Bytes()
}

// XZ compresses data.
func XZ(data []byte) []byte {
	var packed bytes.Buffer
	writer := must(xz.WriterConfig{DictCap: 4096}.NewWriter(&packed))
	must(writer.Write(data))
	check(writer.Close())
	return packed.Bytes()
}

// A Package is a package to publish.
type Package struct {
	Name, Version string
	Fields        string // further control lines, each ending in a newline
	Control, Data []Entry
}

// An Archive is a running mirror with a signing key of its own.
type Archive struct {
	*httptest.Server
	Keys openpgp.EntityList

	mu       sync.Mutex
	files    map[string][]byte
	requests map[string]int
}

// NewArchive starts an empty archive.
func NewArchive(t testing.TB) *Archive {
	key := must(openpgp.NewEntity("Test Archive", "", "archive@example.com", &packet.Config{Algorithm: packet.PubKeyAlgoEdDSA}))
	a := &Archive{Keys: openpgp.EntityList{key}, files: map[string][]byte{}, requests: map[string]int{}}
	a.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		a.mu.Lock()
		a.requests[r.URL.Path]++
		data, ok := a.files[r.URL.Path]
		a.mu.Unlock()
		if !ok {
			http.NotFound(w, r)
			return
		}
		http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(data))
	}))
	t.Cleanup(a.Close)
	return a
}

// Publish replaces a suite. A package's path is /pool/NAME_VERSION.deb, and
// releaseFields are further lines for the release file.
func (a *Archive) Publish(suite, arch, releaseFields string, packages ...Package) {
	var index []byte
	for _, p := range packages {
		control := fmt.Sprintf("Package: %s\nVersion: %s\nArchitecture: %s\n%s", p.Name, p.Version, arch, p.Fields)
		deb := appendMember([]byte("!<arch>\n"), "debian-binary", []byte("2.0\n"))
		deb = appendMember(deb, "control.tar", Tar(append(p.Control, File("./control", control))...))
		deb = appendMember(deb, "data.tar.xz", XZ(Tar(p.Data...)))
		name := fmt.Sprintf("pool/%s_%s.deb", p.Name, p.Version)
		a.put("/"+name, deb)
		index = fmt.Appendf(index, "%sFilename: %s\nSize: %d\nSHA256: %x\n\n", control, name, len(deb), sha256.Sum256(deb))
	}
	index = XZ(index)
	indexName := "main/binary-" + arch + "/Packages.xz"
	a.put("/dists/"+suite+"/"+indexName, index)

	var signed bytes.Buffer
	release := must(clearsign.Encode(&signed, a.Keys[0].PrivateKey, nil))
	fmt.Fprintf(release, "Codename: %s\n%sSHA256:\n %x %d %s\n", suite, releaseFields, sha256.Sum256(index), len(index), indexName)
	check(release.Close())
	a.put("/dists/"+suite+"/InRelease", signed.Bytes())
}

func appendMember(archive []byte, name string, data []byte) []byte {
	return fmt.Appendf(archive, "%-48s%-10d`\n%s%s", name, len(data), data, "\n"[:len(data)%2])
}

func (a *Archive) put(path string, data []byte) { a.Edit(path, func([]byte) []byte { return data }) }

// Edit changes what a path serves. The function gets a copy.
func (a *Archive) Edit(path string, edit func([]byte) []byte) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.files[path] = edit(bytes.Clone(a.files[path]))
}

// Requests counts the requests so far for paths with a prefix.
func (a *Archive) Requests(prefix string) (count int) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for path, n := range a.requests {
		if strings.HasPrefix(path, prefix) {
			count += n
		}
	}
	return count
}

// Writing to memory fails only through a mistake in a test.
func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}
