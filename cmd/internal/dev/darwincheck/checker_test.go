package darwincheck

import (
	"bytes"
	"encoding/json"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

type listedPackage struct {
	ImportPath, Dir   string
	GoFiles, CgoFiles []string
	ImportMap         map[string]string
	DepOnly           bool
}

// A verdict is on the packages that were named, and not on what they import.
type verdict struct {
	files  []string
	faults []types.Error
}

// Files are parsed once for all the builds.
var (
	positions = token.NewFileSet()
	parsed    = map[string]*ast.File{}
)

// check takes packages, with their tests, by patterns that start at the module's root.
func check(t *testing.T, arch, cgo string, patterns ...string) (v verdict) {
	t.Helper()
	list := exec.Command("go", append([]string{"list", "-deps", "-test", "-tags=long", "-json=ImportPath,Dir,GoFiles,CgoFiles,ImportMap,DepOnly"}, patterns...)...)
	var complaints bytes.Buffer
	list.Dir, list.Stderr = "../../../..", &complaints
	list.Env = append(os.Environ(), "GOOS=darwin", "GOARCH="+arch, "CGO_ENABLED="+cgo)
	listing, err := list.Output()
	if err != nil {
		t.Fatalf("go list: %v\n%s", err, &complaints)
	}
	checked := map[string]*types.Package{"unsafe": types.Unsafe}
	// A package is listed after all that it imports.
	for decoder := json.NewDecoder(bytes.NewReader(listing)); decoder.More(); {
		var p listedPackage
		if err := decoder.Decode(&p); err != nil {
			t.Fatal(err)
		}
		if p.ImportPath == "unsafe" || strings.HasSuffix(p.ImportPath, ".test") {
			continue
		}
		config := types.Config{
			FakeImportC: true, IgnoreFuncBodies: p.DepOnly, Sizes: types.SizesFor("gc", arch),
			Importer: importer{p.ImportMap, checked},
			Error: func(err error) {
				if !p.DepOnly {
					v.faults = append(v.faults, err.(types.Error)) //nolint:errorlint // go/types promises this type
				}
			},
		}
		var files []*ast.File
		for _, name := range slices.Concat(p.GoFiles, p.CgoFiles) {
			path := filepath.Join(p.Dir, name)
			if files = append(files, parse(t, path)); !p.DepOnly {
				v.files = append(v.files, path)
			}
		}
		path, _, _ := strings.Cut(p.ImportPath, " [")
		checked[p.ImportPath], _ = config.Check(path, positions, files, nil)
	}
	return v
}

func parse(t *testing.T, path string) *ast.File {
	t.Helper()
	if parsed[path] == nil {
		file, err := parser.ParseFile(positions, path, nil, parser.SkipObjectResolution)
		if err != nil {
			t.Fatal(err)
		}
		parsed[path] = file
	}
	return parsed[path]
}

type importer struct {
	renamed map[string]string
	checked map[string]*types.Package
}

func (i importer) Import(path string) (*types.Package, error) {
	if renamed, ok := i.renamed[path]; ok {
		path = renamed
	}
	if i.checked[path] == nil {
		return nil, fmt.Errorf("%s was not listed", path)
	}
	return i.checked[path], nil
}
