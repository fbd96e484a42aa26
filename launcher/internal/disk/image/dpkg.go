package image

import (
	"archive/tar"
	"cmp"
	"crypto/md5"
	"fmt"
	"io"
	"io/fs"
	"path"
	"strings"

	"bromure/launcher/internal/disk/erofs"
	"bromure/launcher/internal/disk/image/debian"
)

const dpkgDir = "var/lib/dpkg/"

// An unpackedPackage is what dpkg's database needs to know of a package whose
// files are in the root.
type unpackedPackage struct {
	name      string
	control   debian.Stanza
	conffiles string
	triggers  string
}

// qualifiedName is how dpkg's files name the package.
func (p unpackedPackage) qualifiedName() string {
	if p.control.Get("Multi-Arch") == "same" {
		return p.name + ":" + p.control.Get("Architecture")
	}
	return p.name
}

// unpackPackage does what `dpkg --unpack` does, but for running the preinst.
func unpackPackage(root *erofs.Builder, name, deb string) (unpackedPackage, error) {
	members := map[string]controlMember{}
	if err := debian.ReadDeb(deb, debian.Control, func(r io.Reader) error { return readControl(r, members) }); err != nil {
		return unpackedPackage{}, err
	}
	p := unpackedPackage{
		name:      name,
		control:   debian.ParseStanza(string(members["control"].data)),
		conffiles: string(members["conffiles"].data),
		triggers:  string(members["triggers"].data),
	}
	delete(members, "control")

	var list []byte
	err := debian.ReadDeb(deb, debian.Data, func(r io.Reader) error {
		return root.AddTar(r, func(header *tar.Header) bool {
			name := path.Clean("/" + header.Name)
			list = fmt.Appendln(list, "/"+cmp.Or(name[1:], "."))
			if header.Typeflag == tar.TypeDir {
				// As in dpkg, a folder that exists keeps its owner and mode.
				_, err := fs.Stat(root.Files(), name)
				return err != nil
			}
			return !leftOut(name, header)
		})
	})
	if err != nil {
		return p, err
	}
	members["list"] = controlMember{0o644, list}
	for kind, member := range members {
		if err := root.AddFile(dpkgDir+"info/"+p.qualifiedName()+"."+kind, member.mode, member.data); err != nil {
			return p, err
		}
	}
	return p, nil
}

type controlMember struct {
	mode fs.FileMode
	data []byte
}

func readControl(stream io.Reader, members map[string]controlMember) error {
	return erofs.EachEntry(io.LimitReader(stream, 64<<20), func(header *tar.Header, content io.Reader) error {
		if header.Typeflag != tar.TypeReg {
			return nil
		}
		data, err := io.ReadAll(content)
		members[path.Base(header.Name)] = controlMember{header.FileInfo().Mode(), data}
		return err
	})
}

// writeDatabase records the packages as unpacked, so that dpkg configures them
// in the VM. Those with a hostSetup are set up here, and recorded as installed.
func writeDatabase(root *erofs.Builder, all []unpackedPackage) error {
	files := map[string][]byte{"info/format": []byte("1\n"), "available": nil, "triggers/Unincorp": nil}
	for _, p := range all {
		state := "unpacked"
		if setup := hostSetup(p.name); setup != nil {
			if err := setup(root); err != nil {
				return err
			}
			state = "installed"
		}
		conffiles, err := p.conffilesField(root.Files())
		if err != nil {
			return err
		}
		files["status"] = fmt.Appendf(files["status"], "%s\nStatus: install ok %s\n%s\n", p.control, state, conffiles)
		p.addInterests(files)
	}
	for name, data := range files {
		if err := root.AddFile(dpkgDir+name, 0o644, data); err != nil {
			return err
		}
	}
	return cmp.Or(root.AddFolder(dpkgDir+"updates"), root.AddFolder(dpkgDir+"alternatives"))
}

// conffilesField records the hashes by which an upgrade tells that a
// configuration file was edited.
func (p unpackedPackage) conffilesField(root fs.FS) (string, error) {
	var lines string
	for line := range strings.Lines(p.conffiles) {
		name := strings.TrimSpace(line)
		if !path.IsAbs(name) { // "remove-on-upgrade /etc/..." names no shipped file
			continue
		}
		data, err := fs.ReadFile(root, name[1:])
		if err != nil {
			return "", fmt.Errorf("read a configuration file of %s: %w", p.name, err)
		}
		lines += fmt.Sprintf(" %s %x\n", name, md5.Sum(data))
	}
	if lines == "" {
		return "", nil
	}
	return "Conffiles:\n" + lines, nil
}

// addInterests registers the triggers that later installs must set off.
func (p unpackedPackage) addInterests(files map[string][]byte) {
	for line := range strings.Lines(p.triggers) {
		fields := strings.Fields(line)
		if len(fields) < 2 || !strings.HasPrefix(fields[0], "interest") {
			continue
		}
		trigger, interested := fields[1], p.qualifiedName()
		if fields[0] == "interest-noawait" {
			interested += "/noawait"
		}
		if path.IsAbs(trigger) {
			files["triggers/File"] = fmt.Appendln(files["triggers/File"], trigger, interested)
		} else {
			files["triggers/"+trigger] = fmt.Appendln(files["triggers/"+trigger], interested)
		}
	}
}

// checkInstalled confirms from dpkg's database that every package is configured.
func checkInstalled(root fs.FS, all []unpackedPackage) error {
	status, err := fs.ReadFile(root, dpkgDir+"status")
	if err != nil {
		return err
	}
	installed := map[string]bool{}
	for stanza := range debian.Stanzas(string(status)) {
		installed[stanza.Get("Package")] = stanza.Get("Status") == "install ok installed"
	}
	for _, p := range all {
		if !installed[p.name] {
			return fmt.Errorf("the package %s was left unconfigured", p.name)
		}
	}
	return nil
}
