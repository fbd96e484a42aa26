package image

import (
	"bytes"
	"cmp"
	"crypto/sha1"
	"encoding/asn1"
	"encoding/binary"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strings"

	"bromure/launcher/internal/disk/erofs"
)

// assembleCertificates does the work of update-ca-certificates with every root
// enabled: the list, the bundle, and OpenSSL's links by name and by hash.
func assembleCertificates(root *erofs.Builder) error {
	const shipped, store = "usr/share/ca-certificates/", "etc/ssl/certs/"
	names, err := fs.Glob(root.Files(), shipped+"*/*.crt")
	if err != nil {
		return err
	}
	list := []byte("# The certificates under /usr/share/ca-certificates to trust; ! disables one.\n# Run update-ca-certificates after a change.\n")
	var bundle []byte
	sameHash := map[uint32]int{}
	for _, name := range names {
		certificate, err := fs.ReadFile(root.Files(), name)
		if err != nil {
			return err
		}
		hash, err := subjectHash(certificate)
		if err != nil {
			return fmt.Errorf("read /%s: %w", name, err)
		}
		link := strings.NewReplacer(" ", "_", ",", "_", "(", "=", ")", "=").Replace(strings.TrimSuffix(path.Base(name), ".crt")) + ".pem"
		err = cmp.Or(root.AddSymlink(store+link, "/"+name), root.AddSymlink(fmt.Sprintf("%s%08x.%d", store, hash, sameHash[hash]), link))
		if err != nil {
			return err
		}
		sameHash[hash]++
		list = fmt.Appendln(list, strings.TrimPrefix(name, shipped))
		bundle = append(append(bundle, bytes.TrimRight(certificate, "\n")...), '\n')
	}
	return cmp.Or(
		root.AddFile("etc/ca-certificates.conf", 0o644, list),
		root.AddFile(store+"ca-certificates.crt", 0o644, bundle),
		root.AddFolder("usr/local/share/ca-certificates"),
	)
}

// The suffix makes encoding/asn1 treat this as a set.
type attributeSET []struct {
	Type  asn1.ObjectIdentifier
	Value string `asn1:"utf8"`
}

// subjectHash is `openssl x509 -subject_hash`: SHA-1 over the subject's parts in
// UTF-8, with ASCII letters lowered and white space collapsed. crypto/x509 is
// no use here, because it refuses some roots that OpenSSL takes.
func subjectHash(certificatePEM []byte) (uint32, error) {
	block, _ := pem.Decode(certificatePEM)
	if block == nil {
		return 0, errors.New("it is not a certificate")
	}
	var certificate struct {
		Body struct {
			Version                             int `asn1:"optional,explicit,tag:0"`
			Serial, Algorithm, Issuer, Validity asn1.RawValue
			Subject                             []attributeSET
		}
	}
	if _, err := asn1.Unmarshal(block.Bytes, &certificate); err != nil {
		return 0, err
	}
	hash := sha1.New()
	for _, part := range certificate.Body.Subject {
		for i := range part {
			words := strings.FieldsFunc(part[i].Value, func(r rune) bool { return strings.ContainsRune(" \t\n\v\f\r", r) })
			part[i].Value = strings.Map(lowerASCII, strings.Join(words, " "))
		}
		canonical, err := asn1.Marshal(part)
		if err != nil {
			return 0, err
		}
		hash.Write(canonical)
	}
	return binary.LittleEndian.Uint32(hash.Sum(nil)), nil
}

func lowerASCII(r rune) rune {
	if 'A' <= r && r <= 'Z' {
		return r + 'a' - 'A'
	}
	return r
}
