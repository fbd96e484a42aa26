package truststore

import (
	"crypto/sha256"
	"encoding/pem"
	"fmt"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func TestKeytoolReadsTheStore(t *testing.T) {
	// macOS has a keytool that only says to install Java.
	if exec.Command("keytool", "-help").Run() != nil {
		t.Skip("keytool is not installed")
	}
	server := httptest.NewTLSServer(nil)
	server.Close()
	certificate := server.Certificate().Raw
	bundle := pem.EncodeToMemory(&pem.Block{Type: "X509 CRL", Bytes: []byte("not a certificate")})
	bundle = append(bundle, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate})...)
	file := filepath.Join(t.TempDir(), "store")
	if err := os.WriteFile(file, javaKeyStore(bundle), 0o600); err != nil {
		t.Fatal(err)
	}

	listing, err := exec.Command("keytool", "-list", "-keystore", file, "-storepass", "changeit").CombinedOutput()
	fingerprint := strings.ReplaceAll(fmt.Sprintf("% X", sha256.Sum256(certificate)), " ", ":")
	if err != nil || !strings.Contains(string(listing), fingerprint) {
		t.Fatalf("want %s from keytool, got %v:\n%s", fingerprint, err, listing)
	}
	if got, want := strings.Count(string(listing), "trustedCertEntry"), 1+strings.Count(string(publicRoots()), "BEGIN CERTIFICATE"); got != want {
		t.Errorf("the store has %d certificates, want %d", got, want)
	}
}

func BenchmarkStore(b *testing.B) {
	for b.Loop() {
		javaKeyStore(nil)
	}
}
