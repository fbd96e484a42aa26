// Package debian reads a Debian archive. Trust runs from the archive's keys to
// the signed release file, from there to the package index, and from there to
// each package.
package debian

import (
	"bytes"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"strconv"
	"strings"
	"time"

	"github.com/ProtonMail/go-crypto/openpgp"
	"github.com/ProtonMail/go-crypto/openpgp/clearsign"
	pgperrors "github.com/ProtonMail/go-crypto/openpgp/errors"
	"github.com/ProtonMail/go-crypto/openpgp/packet"

	"bromure/launcher/internal/cache/download"
)

// The public keys of Debian 13, from the package debian-archive-keyring.
//
//go:embed keys/*.asc
var keyFiles embed.FS

// Keys are the keys that may sign a release file.
type Keys = openpgp.EntityList

// ArchiveKeys returns Debian 13's archive, security and release keys.
func ArchiveKeys() (Keys, error) {
	names, err := fs.Glob(keyFiles, "keys/*")
	if err != nil {
		return nil, err
	}
	var keys Keys
	for _, name := range names {
		data, err := keyFiles.ReadFile(name)
		if err != nil {
			return nil, err
		}
		ring, err := openpgp.ReadArmoredKeyRing(bytes.NewReader(data))
		if err != nil {
			return nil, fmt.Errorf("read %s: %w", name, err)
		}
		keys = append(keys, ring...)
	}
	return keys, nil
}

// release is the signed part of an InRelease file.
type release struct{ Stanza }

func (s Suite) verifyRelease(inRelease []byte, now time.Time) (release, error) {
	fail := func(format string, args ...any) (release, error) {
		return release{}, fmt.Errorf("the release file of %s at %s %s", s.Name, s.URL, fmt.Sprintf(format, args...))
	}
	block, _ := clearsign.Decode(inRelease)
	if block == nil {
		return fail("is not signed; if this network has a sign-in page, sign in, or else use another mirror")
	}
	_, err := block.VerifySignature(s.Keys, &packet.Config{Time: func() time.Time { return now }})
	switch {
	case err == nil:
	case errors.Is(err, pgperrors.ErrSignatureExpired) || errors.Is(err, pgperrors.ErrKeyExpired):
		return fail("has a signature that is not valid on %s; check this machine's clock, or upgrade bromure", now.Format(time.DateOnly))
	default:
		return fail("has no valid signature from Debian; name another mirror in BROMURE_DEBIAN_MIRROR")
	}
	r := release{ParseStanza(string(block.Plaintext))}
	// The same keys sign every suite, so a good signature alone proves too little.
	if name := r.Get("Codename"); name != s.Name {
		return fail("is for %q; name another mirror in BROMURE_DEBIAN_MIRROR", name)
	}
	if text := r.Get("Valid-Until"); text != "" && !s.IgnoreExpiry {
		until, err := time.Parse("Mon, 2 Jan 2006 15:04:05 MST", strings.Replace(text, "+0000", "UTC", 1))
		if err != nil || now.After(until) {
			return fail("expired on %s; check this machine's clock, or use an up-to-date mirror", text)
		}
	}
	return r, nil
}

// file returns the hash and size that the release gives for a path.
func (r release) file(path string) (download.File, bool) {
	for line := range strings.Lines(r.Get("SHA256")) {
		if fields := strings.Fields(line); len(fields) == 3 && fields[2] == path {
			file, err := describeFile(fields[0], fields[1])
			return file, err == nil
		}
	}
	return download.File{}, false
}

func describeFile(sha256, size string) (file download.File, err error) {
	if file.Digest, err = download.SHA256(sha256); err != nil {
		return file, err
	}
	if file.Size, err = strconv.ParseInt(size, 10, 64); err != nil || file.Size <= 0 {
		return file, fmt.Errorf("%.40q is not a size", size)
	}
	return file, nil
}
