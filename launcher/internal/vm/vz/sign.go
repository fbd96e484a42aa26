package vz

import (
	"context"
	_ "embed" // for the entitlements
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"

	"bromure/launcher/internal/cache"
)

//go:embed entitlements.plist
var entitlements []byte

// restartedVariable keeps a program that signing did not help from starting again for ever.
const restartedVariable = "BROMURE_SIGNED"

// Entitle starts this program again with the entitlement to run VMs, if it has
// none. Go's linker cannot add one, so a program built from source signs itself,
// ad hoc. If Entitle returns an error, [Find] will say what to do.
func Entitle(cacheDir string) error {
	restarted := os.Getenv(restartedVariable) != ""
	if _, err := linkedFramework(); err != nil || restarted {
		return os.Unsetenv(restartedVariable)
	}
	program, err := os.Executable()
	if err != nil || entitled(program) {
		return err
	}
	signed, err := signer{codesign: "/usr/bin/codesign", cacheDir: cacheDir}.sign(program)
	if err != nil {
		return err
	}
	return syscall.Exec(signed, os.Args, append(os.Environ(), restartedVariable+"=1"))
}

type signer struct{ codesign, cacheDir string }

// sign returns the path of program with the entitlement: its own if it can be
// replaced, and otherwise that of a copy in the cache.
func (s signer) sign(program string) (string, error) {
	program, err := filepath.EvalSymlinks(program)
	if err != nil {
		return "", err
	}
	info, err := os.Stat(program)
	if err != nil {
		return "", err
	}
	copies, key := cache.Signed.Group(s.cacheDir, cache.Key(program)), cache.Key(info.Size(), info.ModTime().UnixNano())
	if _, cached := copies.Get(key); !cached {
		if err := s.signCopy(program, program, info.Mode()); !errors.Is(err, errUnwritable) {
			return program, err
		}
	}
	dir, err := copies.Ensure(context.Background(), key, nil, func(dir string) error {
		return s.signCopy(program, filepath.Join(dir, "bromure"), 0o700)
	})
	return filepath.Join(dir, "bromure"), err
}

var errUnwritable = errors.New("its folder cannot be written")

// signCopy never changes a program in place: macOS remembers a file's signature,
// and kills a program that no longer matches it.
func (s signer) signCopy(program, target string, mode os.FileMode) error {
	dir, err := os.MkdirTemp(filepath.Dir(target), ".bromure-")
	if err != nil {
		return fmt.Errorf("%w: %w", errUnwritable, err)
	}
	defer os.RemoveAll(dir)
	draft, plist := filepath.Join(dir, "bromure"), filepath.Join(dir, "entitlements.plist")
	if err := errors.Join(copyProgram(program, draft), os.WriteFile(plist, entitlements, 0o600)); err != nil {
		return err
	}
	if output, err := exec.Command(s.codesign, "--force", "--sign", "-", "--entitlements", plist, draft).CombinedOutput(); err != nil {
		return fmt.Errorf("codesign: %w: %s", err, strings.Join(strings.Fields(string(output)), " "))
	}
	if !entitled(draft) {
		return errors.New("codesign added no entitlement")
	}
	if err := os.Chmod(draft, mode); err != nil {
		return err
	}
	if err := os.Rename(draft, target); err != nil {
		return fmt.Errorf("%w: %w", errUnwritable, err)
	}
	return nil
}

func copyProgram(source, target string) error {
	in, err := os.Open(source)
	if err != nil {
		return err
	}
	defer in.Close()
	out, err := os.OpenFile(target, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o700)
	if err != nil {
		return err
	}
	_, err = io.Copy(out, in)
	return errors.Join(err, out.Sync(), out.Close())
}

func unsignedError(program string) error {
	return fmt.Errorf("bromure lacks the entitlement to start VMs; run: "+
		`f=$(mktemp) && echo '<plist version="1.0"><dict><key>%s</key><true/></dict></plist>' >"$f" && codesign --force --sign - --entitlements "$f" '%s'`,
		entitlement, strings.ReplaceAll(program, "'", `'\''`))
}
