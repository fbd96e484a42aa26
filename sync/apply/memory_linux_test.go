package apply

import (
	"context"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"bromure/sync/change"
	"bromure/sync/internal/treetest"
)

var manyPaths = flag.Int("paths", 100_000, "how many paths BenchmarkPeakMemory changes")

const measuredVariable = "APPLY_TEST_MEASURED_DIR"

// A process that is being measured does what the commands do, and prints its own status.
func init() {
	dir := os.Getenv(measuredVariable)
	if dir == "" {
		return
	}
	options, _ := optionsIn(dir, "changes")
	var result Result
	_, err := options.Store.Count()
	if os.Args[1] == "undo" {
		result, err = Undo(context.Background(), options, UndoRequest{})
	} else if s, openErr := Open(context.Background(), options); openErr == nil {
		result, err = s.ApplyPaths(context.Background(), nil)
	}
	_, _ = options.Store.Count()
	status, _ := os.ReadFile("/proc/self/status")
	fmt.Printf("%d applied, %v\n%s", len(result.Applied), err, status)
	os.Exit(0)
}

// BenchmarkPeakMemory reports the most resident memory of an apply and of its undo.
func BenchmarkPeakMemory(b *testing.B) {
	for _, kind := range []string{"deleted", "added", "modified"} {
		b.Run(kind, func(b *testing.B) {
			box := manyChanges(b, kind)
			for b.Loop() {
				for _, command := range []string{"apply", "undo"} {
					child := exec.Command(os.Args[0], command)
					child.Env = []string{measuredVariable + "=" + box.dir}
					output, err := child.Output()
					if err != nil || !strings.HasPrefix(string(output), fmt.Sprint(*manyPaths, " applied, <nil>")) {
						b.Fatalf("%s: %v: %.200s", command, err, output)
					}
					kibibytes, _ := strconv.ParseFloat(regexp.MustCompile(`VmHWM:\s*(\d+)`).FindStringSubmatch(string(output))[1], 64)
					b.ReportMetric(kibibytes*1024/1e6, command+"-MB")
				}
			}
		})
	}
}

func manyChanges(b *testing.B, kind string) *sandbox {
	box := newSandboxIn(b, b.TempDir(), nil)
	var items []change.Item
	for n := range *manyPaths {
		path := fmt.Sprintf("package%d/source-file-%d.go", n/100, n)
		if n%100 == 0 {
			items = append(items, change.Item{Path: filepath.Dir(path), Type: change.Folder, Mode: 0o755})
		}
		item := change.Item{Path: path, Type: change.File, Mode: 0o644, Size: int64(len(path)) + 3}
		if kind == "deleted" {
			item = change.Item{Path: path}
		}
		items = append(items, item)
		for _, copied := range []string{"mirror", "project"} {
			if full := filepath.Join(box.dir, copied, path); kind != "added" {
				must(b, os.MkdirAll(filepath.Dir(full), 0o755))
				must(b, os.WriteFile(full, []byte(path), 0o644))
			}
		}
	}
	open := func(path string) (io.ReadCloser, error) { return io.NopCloser(strings.NewReader(path + "new")), nil }
	must(b, treetest.Export(box.options.Store, items, open, change.Limits{Items: 2 * int64(*manyPaths)}))
	return box
}
