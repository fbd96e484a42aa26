package image

import (
	"archive/tar"
	"bytes"
	"crypto/sha256"
	"embed"
	"fmt"
	"io/fs"
	"path"
	"strings"

	"bromure/launcher/internal/disk/erofs"
)

const (
	suite = "trixie" // Debian 13

	// recipeRevision must rise with any change to the builder that should reach
	// users' images. Changes to the lists below and to recipe/ count by themselves.
	recipeRevision = 1

	// packages are installed beside the essential ones, with their dependencies.
	packages = `apt ca-certificates curl e2fsprogs file git git-lfs iproute2 kmod less mawk mount nano
		ncurses-term netbase passwd patch procps ripgrep sudo tzdata unzip xz-utils`

	// drivers must be built in or loaded by the initramfs.
	drivers = `virtio_pci virtio_console virtio_blk ` + erofs.FS + ` overlay ext4 fuse virtiofs
		virtio_balloon virtio_rng vsock vmw_vsock_virtio_transport
		nfnetlink nf_defrag_ipv4 nf_defrag_ipv6 nf_conntrack nf_nat nf_tables nft_chain_nat nft_redir`
)

//go:embed recipe
var recipeFiles embed.FS

//go:embed recipe/configure.sh
var configureScript string

// recipeID names everything that decides an image but the archive's content.
func recipeID() string {
	hash := sha256.New()
	fmt.Fprintln(hash, recipeRevision, suite, packages, drivers)
	_ = eachRecipeFile("recipe", func(name string, data []byte) error { // the files are embedded
		_, err := fmt.Fprintln(hash, name, len(data), string(data))
		return err
	})
	return fmt.Sprintf("%x", hash.Sum(nil)[:6])
}

func eachRecipeFile(folder string, visit func(name string, data []byte) error) error {
	return fs.WalkDir(recipeFiles, folder, func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := recipeFiles.ReadFile(name)
		if err != nil {
			return err
		}
		return visit(strings.TrimPrefix(name, folder), data)
	})
}

// addOwnFiles lays recipe/root over the packages' files.
func addOwnFiles(root *erofs.Builder) error {
	if err := root.AddFolder("/opt/bromure/agent"); err != nil {
		return err
	}
	return eachRecipeFile("recipe/root", func(name string, data []byte) error {
		mode := fs.FileMode(0o644)
		if bytes.HasPrefix(data, []byte("#!")) {
			mode = 0o755
		} else if path.Dir(name) == "/etc/sudoers.d" {
			mode = 0o440
		}
		return root.AddFile(name, mode, data)
	})
}

// leftOut matches the path-exclude lines that dpkg is given. Folders stay, since
// maintainer scripts put links in them, and so do the licences.
func leftOut(name string, header *tar.Header) bool {
	if header.Typeflag == tar.TypeDir {
		return false
	}
	if rest, ok := strings.CutPrefix(name, "/usr/share/doc/"); ok {
		return strings.Contains(rest, "/") && path.Base(rest) != "copyright"
	}
	for _, folder := range []string{"info", "lintian", "locale", "man"} {
		if strings.HasPrefix(name, "/usr/share/"+folder+"/") {
			return true
		}
	}
	return false
}

// hostSetup returns what stands in for a package's postinst, or nil. These two
// would take longer under emulation than all the others together.
func hostSetup(name string) func(*erofs.Builder) error {
	switch name {
	case "ca-certificates":
		return assembleCertificates
	case "tzdata":
		return func(root *erofs.Builder) error {
			return root.AddSymlink("/etc/localtime", "/usr/share/zoneinfo/Etc/UTC")
		}
	}
	return nil
}
