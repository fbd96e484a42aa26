package egress

import (
	"slices"
	"strings"
)

// readableHosts can be read under the default preset. They are named one by one:
// a project's domain also has its forum, where a signed-in GET can fetch any address.
const readableHosts = `
archive.ubuntu.com security.ubuntu.com ports.ubuntu.com packages.ubuntu.com manpages.ubuntu.com
dl-cdn.alpinelinux.org pkgs.alpinelinux.org
www.debian.org packages.debian.org manpages.debian.org sources.debian.org
repo.anaconda.com

npmjs.com www.npmjs.com docs.npmjs.com registry.npmjs.com
yarnpkg.com registry.yarnpkg.com repo.yarnpkg.com classic.yarnpkg.com pnpm.io get.pnpm.io
jsr.io npm.jsr.io api.jsr.io nodejs.org
golang.org go.dev pkg.go.dev vuln.go.dev gopkg.in go.uber.org go.googlesource.com dl.google.com
pypi.org pypi.python.org files.pythonhosted.org python.org www.python.org docs.python.org peps.python.org packaging.python.org
bootstrap.pypa.io pip.pypa.io setuptools.pypa.io astral.sh docs.astral.sh releases.astral.sh
crates.io index.crates.io static.crates.io docs.rs static.docs.rs
rust-lang.org www.rust-lang.org static.rust-lang.org doc.rust-lang.org sh.rustup.rs
rubygems.org index.rubygems.org api.rubygems.org www.ruby-lang.org docs.ruby-lang.org cache.ruby-lang.org
repo1.maven.org search.maven.org maven.apache.org repo.maven.apache.org maven.google.com
services.gradle.org downloads.gradle.org plugins.gradle.org plugins-artifacts.gradle.org repo.gradle.org docs.gradle.org
www.nuget.org api.nuget.org globalcdn.nuget.org
packagist.org repo.packagist.org getcomposer.org hex.pm repo.hex.pm builds.hex.pm pub.dev

docker.io index.docker.io registry-1.docker.io auth.docker.io download.docker.com docs.docker.com
production.cloudflare.docker.com production.cloudfront.docker.com
ghcr.io pkg-containers.githubusercontent.com

github.com www.github.com api.github.com codeload.github.com gist.github.com lfs.github.com docs.github.com cli.github.com
npm.pkg.github.com maven.pkg.github.com nuget.pkg.github.com rubygems.pkg.github.com
raw.githubusercontent.com objects.githubusercontent.com media.githubusercontent.com
release-assets.githubusercontent.com gist.githubusercontent.com github-cloud.githubusercontent.com github-cloud.s3.amazonaws.com
gitlab.com registry.gitlab.com docs.gitlab.com bitbucket.org api.bitbucket.org codeberg.org git.sr.ht

stackoverflow.com api.stackexchange.com en.wikipedia.org cppreference.com en.cppreference.com
www.typescriptlang.org react.dev vuejs.org www.postgresql.org apt.postgresql.org sqlite.org www.sqlite.org kubernetes.io
developer.mozilla.org developer.apple.com developer.android.com learn.microsoft.com
docs.oracle.com docs.aws.amazon.com docs.djangoproject.com docs.kernel.org
git-scm.com man7.org www.gnu.org www.rfc-editor.org www.php.net
docs.anthropic.com docs.claude.com code.claude.com developers.openai.com
`

// presetReads reports whether the default preset lets a target be read, and
// below which paths if not all.
func presetReads(t target) (paths []string, ok bool) {
	if !t.webPort() {
		return nil, false
	}
	if slices.Contains(strings.Fields(readableHosts), t.name) {
		return nil, true
	}
	// Go's module proxy redirects large modules to one bucket of a shared host.
	if t.name == "storage.googleapis.com" {
		return []string{"/proxy-golang-org-prod"}, true
	}
	switch _, domain, _ := strings.Cut(t.name, "."); domain {
	case "npmjs.org", "golang.org", "anaconda.org": // these have only their registries below them
		return nil, true
	}
	if strings.HasSuffix(t.name, ".debian.org") { // its mirrors have a name for each country
		return []string{"/debian", "/debian-security", "/debian-debug"}, true
	}
	return nil, false
}
