// Package truststore makes a guest's tools trust the proxy's CA.
package truststore

import (
	"encoding/pem"
	"fmt"

	"bromure/guest/wire"
)

// Where the guest finds the CAs that it must trust.
const (
	systemBundle = "/etc/ssl/certs/ca-certificates.crt"
	extraBundle  = "/run/bromure/extra-ca.pem"
	javaStore    = "/run/bromure/cacerts"
)

// Env points the tools that have their own list of CAs at the guest's.
func Env() []string {
	env := []string{"NODE_EXTRA_CA_CERTS=" + extraBundle, "DENO_CERT=" + extraBundle, "JAVA_TOOL_OPTIONS=-Djavax.net.ssl.trustStore=" + javaStore}
	for _, name := range []string{
		"SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "PIP_CERT", "CURL_CA_BUNDLE", "CARGO_HTTP_CAINFO",
		"AWS_CA_BUNDLE", "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH",
	} {
		env = append(env, name+"="+systemBundle)
	}
	return env
}

// Files make the guest trust this run's proxy, and the company CAs
// that sign the hosts which are tunnelled.
func Files(all []byte) []wire.File {
	files := []wire.File{
		{Path: extraBundle, Content: all, Root: true},
		{Path: javaStore, Content: javaKeyStore(all), Root: true},
		{Path: systemBundle, Content: all, Root: true, Append: true},
	}
	// Installing a package can rebuild the bundle, or Java's store, from these.
	for i, rest := 0, all; ; i++ {
		var block *pem.Block
		if block, rest = pem.Decode(rest); block == nil {
			return files
		}
		path := fmt.Sprintf("/usr/local/share/ca-certificates/bromure-%d.crt", i)
		files = append(files, wire.File{Path: path, Content: pem.EncodeToMemory(block), Root: true})
	}
}
