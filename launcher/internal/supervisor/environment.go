package supervisor

import (
	"encoding/pem"
	"fmt"
	"slices"
	"strings"

	"bromure/guest/wire"
	"bromure/launcher/internal/egress/javatrust"
)

// Where the guest finds the CAs that it must trust.
const (
	systemBundle = "/etc/ssl/certs/ca-certificates.crt"
	extraBundle  = "/run/bromure/extra-ca.pem"
	javaStore    = "/run/bromure/cacerts"
)

// CertificateEnv points the tools that carry their own list of CAs at the guest's.
func CertificateEnv() []string {
	env := []string{"NODE_EXTRA_CA_CERTS=" + extraBundle, "DENO_CERT=" + extraBundle, "JAVA_TOOL_OPTIONS=-Djavax.net.ssl.trustStore=" + javaStore}
	for _, name := range []string{
		"SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "PIP_CERT", "CURL_CA_BUNDLE", "CARGO_HTTP_CAINFO",
		"AWS_CA_BUNDLE", "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH",
	} {
		env = append(env, name+"="+systemBundle)
	}
	return env
}

// CertificateFiles make the guest trust this run's proxy, and the company CAs
// that sign the hosts which are tunnelled.
func CertificateFiles(all []byte) []wire.File {
	files := []wire.File{
		{Path: extraBundle, Content: all, Root: true},
		{Path: javaStore, Content: javatrust.Store(all), Root: true},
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

// MergeEnv joins lists of NAME=VALUE. The last value of a name wins.
func MergeEnv(lists ...[]string) []string {
	var merged []string
	position := map[string]int{}
	for _, variable := range slices.Concat(lists...) {
		name, _, _ := strings.Cut(variable, "=")
		if at, seen := position[name]; seen {
			merged[at] = variable
		} else {
			position[name], merged = len(merged), append(merged, variable)
		}
	}
	return merged
}
