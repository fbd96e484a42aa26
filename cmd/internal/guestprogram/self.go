//go:build !embedguest

package guestprogram

import (
	"bytes"
	"debug/elf"
	"fmt"
	"io"
	"io/fs"
	"os"
	"runtime"
	"strings"

	"bromure/guest/wire"
)

func open(arch string) (fs.File, error) {
	if runtime.GOOS != "linux" || arch != runtime.GOARCH {
		return nil, fmt.Errorf("this build has no guest program for linux/%s; build bromure with make", arch)
	}
	return os.Open("/proc/self/exe")
}

// sharedLibraries returns the loader and the libraries that this process runs
// with, which it has if it was built with cgo.
func sharedLibraries(self []byte) ([]wire.File, error) {
	loader, err := loaderOf(self)
	if loader == "" || err != nil {
		return nil, err
	}
	content, err := os.ReadFile(loader)
	if err != nil {
		return nil, err
	}
	libraries := []wire.File{{Path: loader, Content: content}}
	maps, err := os.ReadFile("/proc/self/maps")
	if err != nil {
		return nil, err
	}
	for line := range strings.Lines(string(maps)) {
		fields := strings.Fields(line)
		if len(fields) != 6 || !strings.Contains(fields[1], "x") || !strings.Contains(fields[5], ".so") {
			continue
		}
		content, err := os.ReadFile(fields[5])
		if err != nil {
			return nil, err
		}
		library, err := elf.NewFile(bytes.NewReader(content))
		if err != nil {
			continue
		}
		if names, _ := library.DynString(elf.DT_SONAME); len(names) == 1 { // a library with no name cannot be asked for
			libraries = append(libraries, wire.File{Path: wire.LibraryDir + "/" + names[0], Content: content})
		}
	}
	return libraries, nil
}

func loaderOf(program []byte) (string, error) {
	parsed, err := elf.NewFile(bytes.NewReader(program))
	if err != nil {
		return "", err
	}
	for _, segment := range parsed.Progs {
		if segment.Type == elf.PT_INTERP {
			path, err := io.ReadAll(segment.Open())
			return strings.TrimRight(string(path), "\x00"), err
		}
	}
	return "", nil
}
