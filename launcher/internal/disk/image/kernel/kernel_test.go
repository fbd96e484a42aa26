package kernel_test

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/klauspost/compress/zstd"

	"bromure/launcher/internal/dev/imagetest"
	"bromure/launcher/internal/disk/image/kernel"
)

func TestUnwrap(t *testing.T) {
	x86, arm := []byte(imagetest.ELFKernel), []byte(imagetest.ARM64Kernel)
	zboot := func(payload []byte) []byte {
		header := binary.LittleEndian.AppendUint32([]byte("MZ\x00\x00zimg\x10\x00\x00\x00"), uint32(len(payload)))
		return append(append(header, payload...), "trailer"...)
	}
	for name, c := range map[string]struct {
		arch          string
		vmlinuz, want []byte
	}{
		"zstd bzImage":          {"amd64", imagetest.BzImage(zstd.EncodeTo(nil, x86)), x86},
		"xz bzImage":            {"amd64", imagetest.BzImage(imagetest.XZ(x86)), x86},
		"unknown compression":   {"amd64", imagetest.BzImage([]byte("\x02\x21\x4c\x18 lz4")), nil},
		"cut bzImage":           {"amd64", imagetest.BzImage(imagetest.XZ(x86))[:1050], nil},
		"arm64 kernel on amd64": {"amd64", arm, nil},
		"raw Image":             {"arm64", arm, arm},
		"gzip Image":            {"arm64", imagetest.Gzip(arm), arm},
		"zboot Image":           {"arm64", zboot(zstd.EncodeTo(nil, arm)), arm},
		"amd64 kernel on arm64": {"arm64", x86, nil},
		"empty":                 {"arm64", nil, nil},
	} {
		got, err := kernel.Unwrap(c.arch, c.vmlinuz)
		if !bytes.Equal(got, c.want) || (err != nil) != (c.want == nil) {
			t.Errorf("%s: got %q, %v; want %q", name, got, err, c.want)
		}
	}
}

func sampleFolder() fstest.MapFS {
	module := func(records ...string) *fstest.MapFile {
		return &fstest.MapFile{Data: imagetest.XZ(imagetest.Module(records...))}
	}
	return fstest.MapFS{
		"kernel/nft-redir.ko.xz":  module("depends=nf_nat,nf-tables", "alias=nft-expr-redir"),
		"kernel/nf_nat.ko.xz":     module("depends=crc"),
		"kernel/nf_tables.ko.xz":  module("depends=crc", "alias=net-pf-16-proto-[1-3]*"),
		"kernel/crc.ko.xz":        module("depends=", "softdep=pre: ext4"),
		"modules.builtin":         {Data: []byte("kernel/fs/ext4.ko\n")},
		"modules.builtin.modinfo": {Data: []byte("ext4.license=GPL\x00ext4.alias=fs-ext4\x00")},
	}
}

func sampleModules(t *testing.T) *kernel.Modules {
	t.Helper()
	modules, err := kernel.ReadModules(t.Context(), sampleFolder())
	if err != nil {
		t.Fatal(err)
	}
	return modules
}

func TestLoadOrderPutsDependenciesFirstAndSkipsBuiltIns(t *testing.T) {
	modules := sampleModules(t)
	got, err := modules.LoadOrder("ext4", "nft_redir", "nf-nat")
	if want := []string{"crc", "nf_nat", "nf_tables", "nft_redir"}; err != nil || !slices.Equal(got, want) {
		t.Errorf("got %v, %v; want %v", got, err, want)
	}
	if _, err := modules.LoadOrder("overlay"); err == nil || !strings.Contains(err.Error(), "no overlay driver") {
		t.Errorf("a missing driver gave %v", err)
	}
}

func TestDependencyLinesAreTransitive(t *testing.T) {
	indexes, err := sampleModules(t).Indexes()
	want := "kernel/nft-redir.ko.xz: kernel/nf_tables.ko.xz kernel/nf_nat.ko.xz kernel/crc.ko.xz\n"
	if err != nil || !strings.Contains(string(indexes["modules.dep"]), want) {
		t.Errorf("got %q, %v; want the line %q", indexes["modules.dep"], err, want)
	}
}

func TestModprobeReadsTheIndexes(t *testing.T) {
	modprobe, err := exec.LookPath("/sbin/modprobe")
	if err != nil {
		t.Skip("kmod is not installed")
	}
	indexes, err := sampleModules(t).Indexes()
	if err != nil {
		t.Fatal(err)
	}
	folder, root := sampleFolder(), t.TempDir()
	for name, data := range indexes {
		folder[name] = &fstest.MapFile{Data: data}
	}
	for _, dir := range []string{"lib/modules/test", "usr/lib/modules/test"} {
		if err := os.CopyFS(filepath.Join(root, dir), folder); err != nil {
			t.Fatal(err)
		}
	}
	for name, want := range map[string]string{
		"nft-expr-redir":     "nft-redir.ko.xz",
		"net-pf-16-proto-2x": "nf_tables.ko.xz",
		"nf-nat":             "crc.ko.xz",
		"ext4":               "builtin ext4",
		"net-pf-16-proto-4":  "not found",
	} {
		out, _ := exec.Command(modprobe, "--config", os.DevNull, "--dirname", root, "--set-version", "test", "--show-depends", name).CombinedOutput()
		if !strings.Contains(string(out), want) {
			t.Errorf("modprobe %s printed %q, want %q", name, out, want)
		}
	}
}

func TestStripDropsOnlyTheSignatureAndTypeInformation(t *testing.T) {
	stripped, err := kernel.Strip(imagetest.Module("depends=crc"))
	if err != nil {
		t.Fatal(err)
	}
	file, err := elf.NewFile(bytes.NewReader(stripped))
	if err != nil {
		t.Fatal(err)
	}
	if bytes.Contains(stripped, []byte("SIGNED")) || file.Section(".BTF") != nil || file.Section(".modinfo") == nil {
		t.Errorf("got %q", stripped)
	}
	if _, err := kernel.Strip([]byte("not a module")); err == nil {
		t.Error("garbage was accepted")
	}
}
