package tools

import (
	"archive/tar"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/klauspost/compress/gzip"
	"golang.org/x/mod/semver"

	"bromure/detect/toolchain"
	"bromure/launcher/internal/cache/download"
)

const nodeSite = "https://nodejs.org/dist"

// fetchNode downloads the newest release that starts with the wanted numbers.
func (b *builder) fetchNode(ctx context.Context, wanted string) (archive, version string, err error) {
	site, client := strings.TrimRight(cmp.Or(b.NodeMirror, nodeSite), "/"), b.Network.Client()
	defer client.CloseIdleConnections()
	b.Progress("fetching Node", 0, 0)
	defer b.Progress("fetching Node", 1, 1)
	index, err := download.Bytes(ctx, client, site+"/index.json", nil, 16<<20)
	if err != nil {
		return "", "", err
	}
	var releases []struct{ Version string }
	if err := json.Unmarshal(index, &releases); err != nil {
		return "", "", fmt.Errorf("the list of Node's releases is malformed: %w", err)
	}
	tag := ""
	for _, release := range releases {
		if v := release.Version; semver.Compare(v, tag) > 0 && (toolchain.Ask{Version: wanted}).Accepts(v[1:]) {
			tag = v
		}
	}
	if tag == "" {
		return "", "", fmt.Errorf("there is no release %s of Node", wanted)
	}
	sums, err := download.Bytes(ctx, client, site+"/"+tag+"/SHASUMS256.txt", nil, 1<<20)
	if err != nil {
		return "", "", err
	}
	name := fmt.Sprintf("node-%s-linux-%s.tar.gz", tag, strings.Replace(b.Arch, "amd64", "x64", 1))
	for line := range strings.Lines(string(sums)) {
		if fields := strings.Fields(line); len(fields) == 2 && fields[1] == name {
			digest, err := download.SHA256(fields[0])
			if err != nil {
				return "", "", err
			}
			file := download.File{URL: site + "/" + tag + "/" + name, Digest: digest, Progress: func(done, total int64) { b.Progress("fetching Node", done, total) }}
			archive = filepath.Join(b.downloads(), digest.String()+".tgz")
			return archive, tag[1:], file.To(ctx, client, archive)
		}
	}
	return "", "", fmt.Errorf("there is no build of Node %s for Linux on %s", tag[1:], b.Arch)
}

func (b *builder) unpackNode(archive string) error {
	file, err := os.Open(archive)
	if err != nil {
		return err
	}
	defer file.Close()
	stream, err := gzip.NewReader(file)
	if err != nil {
		return err
	}
	place := func(name string) string {
		_, inside, _ := strings.Cut(name, "/")
		return "usr/local/" + inside
	}
	return b.root.AddTar(stream, func(header *tar.Header) bool {
		header.Name, header.Uid, header.Gid = place(header.Name), 0, 0
		if header.Typeflag == tar.TypeLink {
			header.Linkname = place(header.Linkname)
		}
		// The readme and its like would litter /usr/local.
		return strings.Count(header.Name, "/") > 2
	})
}
