package truststore

import (
	"crypto/sha1"
	"encoding/binary"
	"encoding/pem"
	"os"
	"slices"
	"strconv"
)

// Java reads no PEM bundle, and every copy of it has a list of CAs of its own.

// javaKeyStore returns a store in the JKS format, which every Java reads, that
// trusts the certificates in extra (PEM) and the host's public roots.
func javaKeyStore(extra []byte) []byte {
	return encode(slices.Concat(extra, []byte("\n"), publicRoots()))
}

// publicRoots is the bundle that Linux distributions and macOS keep for OpenSSL.
func publicRoots() []byte {
	for _, file := range []string{
		"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem",
	} {
		if bundle, err := os.ReadFile(file); err == nil {
			return bundle
		}
	}
	return nil
}

func encode(bundle []byte) []byte {
	const magic, version, trustedCertificate = 0xfeedfeed, 2, 2
	order := binary.BigEndian
	appendText := func(to []byte, text string) []byte { return append(order.AppendUint16(to, uint16(len(text))), text...) }

	var entries []byte
	count := 0
	for block, rest := pem.Decode(bundle); block != nil; block, rest = pem.Decode(rest) {
		if block.Type != "CERTIFICATE" {
			continue
		}
		entries = appendText(order.AppendUint32(entries, trustedCertificate), "ca-"+strconv.Itoa(count))
		entries = appendText(order.AppendUint64(entries, 0), "X.509") // after the date that it was added
		entries = append(order.AppendUint32(entries, uint32(len(block.Bytes))), block.Bytes...)
		count++
	}
	store := order.AppendUint32(order.AppendUint32(order.AppendUint32(nil, magic), version), uint32(count))
	store = append(store, entries...)

	// The checksum covers Java's customary password, in UTF-16, and a phrase that the format fixes.
	sum := sha1.Sum(append([]byte("\x00c\x00h\x00a\x00n\x00g\x00e\x00i\x00tMighty Aphrodite"), store...))
	return append(store, sum[:]...)
}
