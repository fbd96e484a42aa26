package debian_test

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"bromure/launcher/internal/cache/download"
	"bromure/launcher/internal/dev/imagetest"
	"bromure/launcher/internal/disk/image/debian"
)

func suiteOf(archive *imagetest.Archive, name string) *debian.Suite {
	return &debian.Suite{URL: archive.URL, Name: name, Client: archive.Client(), Keys: archive.Keys}
}

func validUntil(offset time.Duration) string {
	return "Valid-Until: " + time.Now().Add(offset).UTC().Format(time.RFC1123) + "\n"
}

func TestEmbeddedKeysAreDebian13s(t *testing.T) {
	keys, err := debian.ArchiveKeys()
	var got []string
	for _, key := range keys {
		got = append(got, fmt.Sprintf("%X", key.PrimaryKey.Fingerprint))
	}
	want := []string{
		"04B54C3CDCA79751B16BC6B5225629DF75B188BD",
		"5E04A1E3223A19A20706E20F9904613D4CCE68C6",
		"41587F7DB8C774BCCF131416762F67A0B2C39DE4",
	}
	if err != nil || !slices.Equal(got, want) {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestAnIndexIsTrustedOnlyThroughItsSignature(t *testing.T) {
	const inRelease = "/dists/trixie/InRelease"
	hello := imagetest.Package{Name: "hello", Version: "1"}
	type (
		archive = *imagetest.Archive
		suite   = *debian.Suite
	)
	for name, c := range map[string]struct {
		spoil func(archive, suite)
		want  string // in the error; empty for success
	}{
		"sound":            {func(archive, suite) {}, ""},
		"by-hash is empty": {func(a archive, _ suite) { a.Publish("trixie", "amd64", "Acquire-By-Hash: yes\n", hello) }, ""},
		"another key":      {func(_ archive, s suite) { s.Keys = imagetest.NewArchive(t).Keys }, "no valid signature"},
		"edited release": {func(a archive, _ suite) {
			a.Edit(inRelease, func(b []byte) []byte { return bytes.Replace(b, []byte("SHA256:\n"), []byte("Extra: 1\nSHA256:\n"), 1) })
		}, "no valid signature"},
		"unsigned text around the signed part": {func(a archive, _ suite) {
			a.Edit(inRelease, func(b []byte) []byte { return fmt.Appendf(nil, "Codename: sid\n\n%s\nCodename: sid\n", b) })
		}, ""},
		"a sign-in page": {func(a archive, _ suite) {
			a.Edit(inRelease, func([]byte) []byte { return []byte("<html>") })
		}, "not signed"},
		"another suite's release": {func(a archive, _ suite) {
			var other []byte
			a.Publish("sid", "amd64", "", hello)
			a.Edit("/dists/sid/InRelease", func(b []byte) []byte { other = b; return b })
			a.Edit(inRelease, func([]byte) []byte { return other })
		}, `is for "sid"`},
		"expired": {func(a archive, _ suite) { a.Publish("trixie", "amd64", validUntil(-time.Hour), hello) }, "expired"},
		"expired, which apt is told to allow": {func(a archive, s suite) {
			a.Publish("trixie", "amd64", validUntil(-time.Hour), hello)
			s.IgnoreExpiry = true
		}, ""},
		"swapped index": {func(a archive, _ suite) {
			a.Edit("/dists/trixie/main/binary-amd64/Packages.xz", func([]byte) []byte { return imagetest.XZ([]byte("Package: other\n")) })
		}, "published hash"},
		"another architecture": {func(a archive, _ suite) { a.Publish("trixie", "arm64", "", hello) }, "no packages for amd64"},
		"missing suite":        {func(_ archive, s suite) { s.Name = "forky" }, "does not carry the Debian release forky"},
	} {
		t.Run(name, func(t *testing.T) {
			a := imagetest.NewArchive(t)
			a.Publish("trixie", "amd64", validUntil(time.Hour), hello)
			s := suiteOf(a, "trixie")
			c.spoil(a, s)
			got, err := s.Packages(t.Context(), "amd64", t.TempDir(), nil)
			if c.want == "" && (err != nil || len(got) != 1 || got[0].Name != "hello") {
				t.Errorf("got %v, %v", got, err)
			}
			if c.want != "" && (err == nil || !strings.Contains(err.Error(), c.want)) {
				t.Errorf("got %v, want an error with %q", err, c.want)
			}
		})
	}
}

func TestAnAlteredPackageIsRefused(t *testing.T) {
	a := imagetest.NewArchive(t)
	a.Publish("trixie", "amd64", "", imagetest.Package{Name: "hello", Version: "1+deb13u1"})
	list, err := suiteOf(a, "trixie").Packages(t.Context(), "amd64", t.TempDir(), nil)
	if err != nil {
		t.Fatal(err)
	}
	if _, err := list[0].Fetch(t.Context(), t.TempDir(), nil); err != nil {
		t.Fatal(err)
	}
	a.Edit("/pool/hello_1+deb13u1.deb", func(b []byte) []byte { b[100]++; return b })
	if _, err := list[0].Fetch(t.Context(), t.TempDir(), nil); !errors.Is(err, download.ErrMismatch) {
		t.Errorf("got %v", err)
	}
}

// indexOf takes "name version" and further control lines for each package.
func indexOf(entries ...string) debian.Index {
	var list []debian.Package
	for _, entry := range entries {
		name, rest, _ := strings.Cut(entry, " ")
		list = append(list, debian.Package{Name: name, Stanza: debian.ParseStanza("Package: " + name + "\nVersion: " + rest)})
	}
	return debian.NewIndex(list)
}

func TestResolve(t *testing.T) {
	for name, c := range map[string]struct {
		index debian.Index
		want  string
	}{
		"essentials, pre-depends and cycles, but no recommends": {
			indexOf("app 1\nPre-Depends: a\nRecommends: extra", "a 1\nDepends: b:any", "b 1\nDepends: a", "sh 1\nEssential: yes", "extra 1"), "a=1 app=1 b=1 sh=1"},
		"the newest version":       {indexOf("app 1.9", "app 1.10", "app 1.10~rc1"), "app=1.10"},
		"a chosen alternative":     {indexOf("app 1\nDepends: b, a | b", "a 1", "b 1"), "app=1 b=1"},
		"the first that fits":      {indexOf("app 1\nDepends: gone | a (>= 2) | b | c", "a 1", "b 1", "c 1"), "app=1 b=1"},
		"a virtual package":        {indexOf("app 1\nDepends: awk", "gawky 1\nProvides: awkward", "mawk 1\nProvides: awk"), "app=1 mawk=1"},
		"a versioned provide":      {indexOf("app 1\nDepends: api (>= 2)", "a 9\nProvides: api", "b 9\nProvides: api (= 1)", "c 1\nProvides: api (= 2)"), "app=1 c=1"},
		"a folded field":           {indexOf("app 1\nDepends: a,\n b\nSection: c", "a 1", "b 1"), "a=1 app=1 b=1"},
		"a version that is absent": {indexOf("app 1\nDepends: a (= 2)", "a 1"), "the Debian mirror lacks a (= 2), which app needs"},
		"a package that is absent": {indexOf("a 1"), "the Debian mirror lacks app"},
	} {
		chosen, err := c.index.Resolve([]string{"app"})
		var names []string
		for _, p := range chosen {
			names = append(names, p.Name+"="+p.Get("Version"))
		}
		got := strings.Join(names, " ")
		if err != nil {
			got, _, _ = strings.Cut(err.Error(), ";")
		}
		if got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
