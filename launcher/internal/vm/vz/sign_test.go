package vz

import (
	"bytes"
	"encoding/binary"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
)

func words(order binary.AppendByteOrder, values ...int) (encoded []byte) {
	for _, value := range values {
		encoded = order.AppendUint32(encoded, uint32(value))
	}
	return encoded
}

// machO is the least of a signed program: a UUID, and a signature that holds a
// code directory and the property list.
func machO(plist string) []byte {
	const signatureAt = 32 + 24 + 16
	return slices.Concat(
		words(binary.LittleEndian, machO64Magic, 0x100000c, 0, 2, 2, 24+16, 0, 0),
		words(binary.LittleEndian, 0x1b, 24, 0, 0, 0, 0),
		words(binary.LittleEndian, signatureCommand, 16, signatureAt, 44+len(plist)),
		words(binary.BigEndian, signatureMagic, 44+len(plist), 2, 0, 28, 5, 36),
		words(binary.BigEndian, 0xfade0c02, 8, entitlementsMagic, 8+len(plist)), []byte(plist),
	)
}

func writeProgram(t *testing.T, content []byte) string {
	t.Helper()
	dir, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	must(t, os.WriteFile(dir+"/bromure", content, 0o755))
	return dir + "/bromure"
}

func TestEntitlementIsReadFromTheSignatureAlone(t *testing.T) {
	granted := machO(string(entitlements))
	for name, c := range map[string]struct {
		content []byte
		want    bool
	}{
		"granted":          {granted, true},
		"universal":        {append(words(binary.BigEndian, universalMagic, 1, 0, 0, 28, len(granted), 0), granted...), true},
		"denied":           {machO(strings.Replace(string(entitlements), "true", "false", 1)), false},
		"only embedded":    {append(machO("<plist/>"), entitlements...), false},
		"not Mach-O":       {entitlements, false},
		"empty":            {nil, false},
		"endless commands": {words(binary.LittleEndian, machO64Magic, 0, 0, 0, -1, -1), false},
	} {
		if got := entitled(writeProgram(t, c.content)); got != c.want {
			t.Errorf("%s: entitled is %v", name, got)
		}
	}
	for end := range len(granted) - len(entitlements) {
		if found := bytes.Trim(entitlementsOf(bytes.NewReader(granted[:end])), "\x00"); len(found) > 0 {
			t.Errorf("the first %d bytes hold %q", end, found)
		}
	}
}

// fakeSigner has a codesign that checks its arguments, and then runs script with the program in $6.
func fakeSigner(t *testing.T, script string) signer {
	signed := writeProgram(t, machO(string(entitlements)))
	codesign := "#!/bin/sh -e\nsigned='" + signed + `'
		test "$1 $2 $3 $4" = "--force --sign - --entitlements"; grep -q ` + entitlement + ` "$5"
		` + script
	return signer{codesign: writeProgram(t, []byte(codesign)), cacheDir: t.TempDir()}
}

const signs = `cat "$signed" >"$6"`

func wantAlone(t *testing.T, program string) {
	t.Helper()
	if entries, _ := os.ReadDir(filepath.Dir(program)); len(entries) != 1 {
		t.Errorf("%v were left", entries)
	}
}

func TestSigningReplacesTheProgramAndNeverWritesToIt(t *testing.T) {
	program := writeProgram(t, machO(""))
	running, link := filepath.Join(t.TempDir(), "running"), filepath.Join(t.TempDir(), "link")
	must(t, os.Link(program, running))
	must(t, os.Symlink(program, link))
	signed, err := fakeSigner(t, signs).sign(link)
	must(t, err)
	info, err := os.Stat(program)
	must(t, err)
	if signed != program || !entitled(link) || entitled(running) || info.Mode()&0o100 == 0 {
		t.Errorf("signing gave %s with mode %s; the old file changed: %v", signed, info.Mode(), entitled(running))
	}
	wantAlone(t, program)
}

func TestProgramThatCannotBeReplacedIsSignedOnceInTheCache(t *testing.T) {
	program := writeProgram(t, machO(""))
	if os.Getuid() == 0 {
		// No mode stops root, but a path too long for the draft's folder does.
		dir := t.TempDir()
		for limit := map[string]int{"darwin": 1024, "linux": 4096}[runtime.GOOS] - 12; len(dir) < limit; {
			dir += "/" + strings.Repeat("d", min(200, limit-len(dir)))
		}
		must(t, os.MkdirAll(dir, 0o755))
		must(t, os.Rename(program, dir+"/bromure"))
		program = dir + "/bromure"
	}
	must(t, os.Chmod(filepath.Dir(program), 0o555))
	defer func() { must(t, os.Chmod(filepath.Dir(program), 0o755)) }()
	s := fakeSigner(t, signs)
	first, err := s.sign(program)
	must(t, err)
	if !strings.HasPrefix(first, s.cacheDir) || !entitled(first) || entitled(program) {
		t.Fatalf("signing gave %s", first)
	}
	if again, err := (signer{codesign: "false", cacheDir: s.cacheDir}).sign(program); again != first {
		t.Errorf("the second start got %s (%v)", again, err)
	}
	must(t, os.WriteFile(program, machO("an upgrade"), 0o755))
	upgraded, err := s.sign(program)
	must(t, err)
	if upgraded == first || !entitled(upgraded) || entitled(first) {
		t.Errorf("an upgrade got %s, and its forerunner %s", upgraded, first)
	}
}

func TestFailedSigningLeavesTheProgramAsItWas(t *testing.T) {
	for script, want := range map[string]string{
		`: >"$6"; printf 'internal\nerror\n' >&2; exit 1`: "internal error",
		`true`: "added no entitlement",
	} {
		program := writeProgram(t, machO(""))
		_, err := fakeSigner(t, script).sign(program)
		wantError(t, err, want)
		if content, _ := os.ReadFile(program); !bytes.Equal(content, machO("")) {
			t.Errorf("the program now holds %q", content)
		}
		wantAlone(t, program)
	}
}

func TestPrintedCommandSignsTheProgram(t *testing.T) {
	bin, program := t.TempDir(), filepath.Join(t.TempDir(), "it's $here")
	must(t, os.Rename(fakeSigner(t, signs).codesign, bin+"/codesign"))
	_, command, _ := strings.Cut(unsignedError(program).Error(), "run: ")
	shell := exec.Command("sh", "-c", command)
	shell.Env = []string{"PATH=" + bin + ":/usr/bin:/bin", "TMPDIR=" + bin}
	if output, err := shell.CombinedOutput(); err != nil || !entitled(program) {
		t.Errorf("%s: %v: %s", command, err, output)
	}
}

func TestApplesCodesignIsUnderstood(t *testing.T) {
	if runtime.GOOS != "darwin" {
		t.Skip("only a Mac has codesign")
	}
	self, err := os.Executable()
	must(t, err)
	program := filepath.Join(t.TempDir(), "program")
	must(t, copyProgram(self, program))
	signed, err := signer{codesign: "/usr/bin/codesign", cacheDir: t.TempDir()}.sign(program)
	must(t, err)
	must(t, exec.Command(signed, "-test.run=^$").Run())
}
