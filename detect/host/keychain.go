package host

import (
	"bytes"
	"context"
	"crypto/x509"
	"encoding/pem"
	"os/exec"
	"time"
)

// keychainRoots returns, as PEM, the roots that an administrator or a company
// has added to a Mac. The keychain also holds certificates that are not trusted,
// so each must verify against system, which on a Mac is nil.
func (m machine) keychainRoots(system *x509.CertPool) (roots []byte) {
	if m.goos != "darwin" {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	listed, _ := exec.CommandContext(ctx, m.system("/usr/bin/security"), "find-certificate", "-a", "-p", "/Library/Keychains/System.keychain").Output() // then there are no extra roots
	for block, rest := pem.Decode(listed); block != nil; block, rest = pem.Decode(rest) {
		certificate, err := x509.ParseCertificate(block.Bytes)
		if err != nil || !certificate.IsCA || !bytes.Equal(certificate.RawIssuer, certificate.RawSubject) {
			continue
		}
		if _, err := certificate.Verify(x509.VerifyOptions{Roots: system}); err == nil {
			roots = append(roots, pem.EncodeToMemory(block)...)
		}
	}
	return roots
}
