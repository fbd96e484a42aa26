package trust

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"sync"
	"testing"

	"bromure/detect/config"
)

const repository = "/example/project/.git"

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func stateWith(t *testing.T, content []byte) string {
	t.Helper()
	dir := t.TempDir()
	must(t, os.Mkdir(filepath.Join(dir, "trust"), 0o700))
	must(t, os.WriteFile(Path(dir, repository), content, 0o600))
	return dir
}

func TestApprovalIsExactAndPerRepository(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "state")
	first, second, edited := []byte("\xff\xfea\x00"), []byte("cpus = 2\n"), []byte("cpus = 2")
	for _, content := range [][]byte{first, second} {
		must(t, Update(dir, repository, func(r *Record) { r.Approve(content) }))
	}
	r, err := Load(dir, repository)
	must(t, err)
	if !r.Trusts(first) || !r.Trusts(second) || r.Trusts(edited) {
		t.Errorf("wrong contents are trusted: %q", r.Configs)
	}
	if string(r.Approved(first)) != string(first) || string(r.Approved(edited)) != string(second) {
		t.Error("Approved does not give the match, or else the newest")
	}
	other, err := Load(dir, "/example/other/.git")
	if must(t, err); other.Approved(second) != nil {
		t.Error("another repository shares the approval")
	}
	info, err := os.Stat(Path(dir, repository))
	if must(t, err); info.Mode().Perm() != 0o600 {
		t.Errorf("mode is %v", info.Mode())
	}
	for i := range maxConfigs - 1 {
		r.Approve([]byte{byte(i)})
	}
	if r.Trusts(first) || !r.Trusts(second) {
		t.Error("the oldest approval is not the one that lapses")
	}
}

func TestParallelUpdatesAllLand(t *testing.T) {
	dir := t.TempDir()
	var wg sync.WaitGroup
	for i := range 16 {
		wg.Go(func() {
			if err := Update(dir, repository, func(r *Record) { r.SaveRule(config.Rule{Name: fmt.Sprintf("h%d.example.com", i/2)}) }); err != nil {
				t.Error(err)
			}
		})
	}
	wg.Wait()
	r, err := Load(dir, repository)
	if must(t, err); len(r.Allow) != 8 {
		t.Errorf("got %v, want 8 rules", r.Allow)
	}
}

func TestStoredFormat(t *testing.T) {
	fixture, err := os.ReadFile("testdata/version1.json")
	must(t, err)
	got, err := Load(stateWith(t, fixture), repository)
	must(t, err)
	want := &Record{
		Configs: [][]byte{[]byte("cpus = 2\n")}, Allow: []config.Rule{{Name: "*.example.com", Port: 443}},
		PrivateShared: []string{"git https://git.example.com"}, PrivateDeclined: []string{"git https://other.example.com"},
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestUnreadableRecordIsNotOverwritten(t *testing.T) {
	for content, want := range map[string]string{`{"version": 2, "allow": {}}`: "newer bromure", `{"version": 1, "al`: "damaged", `{}`: "damaged"} {
		dir := stateWith(t, []byte(content))
		if err := Update(dir, repository, func(*Record) {}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", content, err, want)
		}
		if after, _ := os.ReadFile(Path(dir, repository)); string(after) != content {
			t.Errorf("%s became %s", content, after)
		}
	}
}
