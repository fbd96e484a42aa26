package main

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

const top = "../../../.."

// filesOf returns the content of the repository's files that have the ending, by path.
func filesOf(t *testing.T, ending string, dirs ...string) map[string]string {
	t.Helper()
	files := map[string]string{}
	for _, dir := range dirs {
		if err := filepath.WalkDir(filepath.Join(top, dir), func(path string, _ fs.DirEntry, err error) error {
			if strings.HasSuffix(path, ending) && !strings.HasSuffix(path, "_test.go") {
				files[path] = read(t, path, "")
			}
			return err
		}); err != nil {
			t.Fatal(err)
		}
	}
	return files
}

func TestTheCommittedReferenceIsCurrent(t *testing.T) {
	dir := t.TempDir()
	if err := writeReference(dir); err != nil {
		t.Fatal(err)
	}
	for _, page := range []string{"commands.md", "settings.md"} {
		if read(t, dir, page) != read(t, top+"/docs/reference", page) {
			t.Errorf("docs/reference/%s is out of date; run `make generate`", page)
		}
	}
}

func hasHeading(page, anchor string) bool {
	for _, heading := range regexp.MustCompile(`(?m)^#+ (.*)`).FindAllStringSubmatch(page, -1) {
		if strings.ReplaceAll(strings.ToLower(heading[1]), " ", "-") == anchor {
			return true
		}
	}
	return false
}

func TestTheManualNamesOnlyWhatExists(t *testing.T) {
	for path, page := range filesOf(t, ".md", "docs", "README.md", "CONTRIBUTING.md", "SECURITY.md", "CHANGELOG.md") {
		for _, link := range regexp.MustCompile(`\]\(([^):#]+)(?:#([^)]+))?\)`).FindAllStringSubmatch(page, -1) {
			target, err := os.ReadFile(filepath.Join(filepath.Dir(path), link[1]))
			if err != nil || link[2] != "" && !hasHeading(string(target), link[2]) {
				t.Errorf("%s has the broken link %s", path, link[0])
			}
		}
		for _, named := range regexp.MustCompile("`((?:cmd|launcher|sync|detect|guest)/[a-z_0-9/.]+)`").FindAllStringSubmatch(page, -1) {
			if _, err := os.Stat(filepath.Join(top, named[1])); err != nil {
				t.Errorf("%s names %s, which is not there", path, named[1])
			}
		}
	}
}

func TestTroubleshootingQuotesRealMessages(t *testing.T) {
	var source strings.Builder
	for _, code := range filesOf(t, ".go", "cmd", "launcher", "sync", "detect") {
		source.WriteString(code)
	}
	messages := regexp.MustCompile("(?m)^\\| `([^`]+)`").FindAllStringSubmatch(read(t, top, "docs/troubleshooting.md"), -1)
	if len(messages) == 0 {
		t.Fatal("the page quotes no message")
	}
	for _, message := range messages {
		if !strings.Contains(source.String(), message[1]) {
			t.Errorf("no message says %q", message[1])
		}
	}
}
