package download

import (
	"bytes"
	"crypto"
	_ "crypto/sha256" // registers crypto.SHA256
	_ "crypto/sha512" // registers crypto.SHA512
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"io"
	"os"
	"strings"
)

// A Digest is an expected hash. The zero Digest matches nothing.
type Digest struct {
	hash crypto.Hash
	sum  []byte
}

// SHA256 parses a hash in hexadecimal, as Debian's indexes give it.
func SHA256(text string) (Digest, error) {
	sum, err := hex.DecodeString(text)
	if err != nil || len(sum) != crypto.SHA256.Size() {
		return Digest{}, fmt.Errorf("%.80q is not a SHA-256 hash", text)
	}
	return Digest{crypto.SHA256, sum}, nil
}

// Integrity parses npm's integrity field ("sha512-BASE64 ...") and takes its
// strongest hash. SHA-1 is not accepted.
func Integrity(text string) (Digest, error) {
	for _, hash := range []crypto.Hash{crypto.SHA512, crypto.SHA384, crypto.SHA256} {
		for field := range strings.FieldsSeq(text) {
			encoded, ok := strings.CutPrefix(field, fmt.Sprintf("sha%d-", hash.Size()*8))
			if sum, err := base64.StdEncoding.DecodeString(encoded); ok && err == nil && len(sum) == hash.Size() {
				return Digest{hash, sum}, nil
			}
		}
	}
	return Digest{}, fmt.Errorf("%.80q holds no SHA-2 hash", text)
}

// String returns the hash in hexadecimal, which suits a file name.
func (d Digest) String() string { return hex.EncodeToString(d.sum) }

func (d Digest) matchesFile(path string) (size int64, ok bool) {
	if d.sum == nil {
		return 0, false
	}
	file, err := os.Open(path)
	if err != nil {
		return 0, false
	}
	defer file.Close()
	hash := d.hash.New()
	size, err = io.Copy(hash, file)
	return size, err == nil && bytes.Equal(hash.Sum(nil), d.sum)
}
