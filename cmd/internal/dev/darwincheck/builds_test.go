package darwincheck

import (
	"os"
	"slices"
	"strings"
	"testing"
)

const fixture = "testdata/wrong/wrong.go"

// The fixture goes through the same check as the module, so a check that has
// gone blind fails.
func TestOnlyTheWrongFixtureHasFaultsOnAMac(t *testing.T) {
	source, err := os.ReadFile(fixture)
	if err != nil {
		t.Fatal(err)
	}
	for _, arch := range []string{"arm64", "amd64"} {
		t.Run(arch, func(t *testing.T) {
			var want, got []int
			for i, line := range strings.Split(string(source), "\n") {
				if strings.HasSuffix(line, "// wrong") || strings.HasSuffix(line, "// wrong on "+arch) {
					want = append(want, i+1)
				}
			}
			v := check(t, arch, "1", "./...", "./cmd/internal/dev/darwincheck/testdata/wrong")
			for _, fault := range v.faults {
				if place := positions.Position(fault.Pos); strings.HasSuffix(place.Filename, fixture) {
					got = append(got, place.Line)
				} else {
					t.Error(fault)
				}
			}
			slices.Sort(got)
			if got = slices.Compact(got); len(want) == 0 || !slices.Equal(got, want) {
				t.Errorf("faults were found on lines %v of the fixture, want %v", got, want)
			}
			wantChecked(t, v, "vz/framework_darwin.go")
		})
	}
}

func TestAMacWithoutCgoStillBuilds(t *testing.T) {
	v := check(t, "arm64", "0", "./launcher/internal/vm/vz")
	for _, fault := range v.faults {
		t.Error(fault)
	}
	wantChecked(t, v, "vz/framework_other.go")
}

func wantChecked(t *testing.T, v verdict, file string) {
	t.Helper()
	if !slices.ContainsFunc(v.files, func(path string) bool { return strings.HasSuffix(path, file) }) {
		t.Errorf("%s was not checked", file)
	}
}
