package secret

import (
	"path"
	"slices"
	"strings"
)

// Folder reports whether a folder of this name is where a tool keeps credentials.
func Folder(name string) bool {
	switch name {
	case ".ssh", ".aws", ".gnupg", ".kube", ".azure", ".oci", ".password-store", ".secrets":
		return true
	}
	return false
}

// Name reports whether the file at that path holds credentials by its name alone.
func Name(file string) bool {
	dir, name := path.Split(file)
	if slices.ContainsFunc(strings.Split(dir, "/"), Folder) {
		return true
	}
	name = strings.ToLower(name)
	for {
		if isSecretName(name) {
			return true
		}
		original := withoutCopyMark(name)
		if original == name {
			return false
		}
		name = original
	}
}

// withoutCopyMark undoes one of the ways in which people and editors name a copy.
func withoutCopyMark(name string) string {
	for _, mark := range [...]string{"~", "#", ".bak", ".backup", ".old", ".orig", ".save", ".swp", ".swo", ".copy", " copy", ".tmp"} {
		if rest, ok := strings.CutSuffix(name, mark); ok {
			return strings.TrimPrefix(rest, "#")
		}
	}
	return name
}

func isSecretName(name string) bool {
	extension := path.Ext(name)
	if isTemplate(name) || extension == ".pub" || isCode(extension) {
		return false
	}
	switch extension {
	case ".env", ".envrc", ".p12", ".pfx", ".p8", ".ppk", ".jks", ".jceks", ".keystore", ".keytab", ".kdbx", ".keychain", ".keychain-db",
		".tfstate", ".tfvars", ".netrc", ".git-credentials", ".pypirc", ".pgpass", ".htpasswd", ".vault-token", ".dockercfg", ".s3cfg",
		".kubeconfig", ".secret", ".secrets", ".publishsettings", ".bash_history", ".zsh_history", ".psql_history", ".mysql_history":
		return true
	}
	switch strings.TrimPrefix(name, ".") {
	case "credentials", "credentials.json", "credentials.toml", "secrets.json", "secrets.yaml", "secrets.yml", "secrets.toml", "oauth_creds.json",
		"kubeconfig", "_netrc", "dev.vars", "local.settings.json", "vault_pass", "vault-pass", "vault_password", "vault_pass.txt", "secring.gpg",
		"cookies.txt", "storagestate.json", "storage_state.json":
		return true
	}
	hasPrefix := func(prefixes ...string) bool {
		return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
	}
	switch extension {
	case "":
		if hasPrefix("id_rsa", "id_dsa", "id_ecdsa", "id_ed25519") {
			return true
		}
	case ".csv": // as AWS's console and password managers export them
		if slices.ContainsFunc([]string{"credentials", "accesskeys", "passwords"}, func(word string) bool { return strings.Contains(name, word) }) {
			return true
		}
	case ".json":
		if hasPrefix("client_secret", "serviceaccount", "service-account", "service_account") || strings.HasSuffix(name, ".tfvars.json") {
			return true
		}
	}
	return hasPrefix(".env.", ".env-", ".env_", ".env ", ".envrc.", ".dev.vars.")
}

// isTemplate reports whether a name says that the file is there to be copied and filled in.
func isTemplate(name string) bool {
	return slices.ContainsFunc(strings.Split(name, ".")[1:], func(part string) bool {
		return slices.Contains([]string{"example", "sample", "template", "tmpl", "dist", "defaults"}, part)
	})
}

func isCode(extension string) bool {
	switch extension {
	case ".go", ".js", ".mjs", ".cjs", ".jsx", ".ts", ".mts", ".cts", ".tsx", ".vue", ".svelte", ".map", ".py", ".pyi", ".rb", ".php", ".pl", ".lua",
		".rs", ".c", ".h", ".cc", ".cpp", ".hpp", ".m", ".mm", ".s", ".cs", ".java", ".kt", ".scala", ".swift", ".dart", ".ex", ".erl", ".hs", ".zig",
		".css", ".scss", ".html", ".svg", ".proto":
		return true
	}
	return false
}

// isTest reports whether a path is that of a test or of its data.
func isTest(file string) bool {
	return slices.ContainsFunc(words(file), func(word string) bool {
		return slices.Contains([]string{"test", "tests", "testdata", "spec", "fixtures"}, word)
	})
}

// leastFor returns the confidence from which a finding makes that file a secret.
// Code and manuals are full of words like "password", and tests of invented keys.
func leastFor(file string) Confidence {
	name := strings.ToLower(path.Base(file))
	switch extension := path.Ext(name); {
	case isCode(extension) && isTest(file):
		return Sure
	case isCode(extension), isTemplate(name), isTest(file), slices.Contains([]string{".md", ".mdx", ".rst", ".lock", ".sum"}, extension):
		return Likely
	}
	return Faint
}
