package guest

import (
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/iotest"
)

func TestParallelWritesLeaveOneWritersContent(t *testing.T) {
	const size = 4000
	path := filepath.Join(t.TempDir(), "file")
	var writers sync.WaitGroup
	for i, letter := range "abcdefgh" {
		writers.Go(func() {
			content := strings.NewReader(strings.Repeat(string(letter), size+i))
			if err := writeInPlace(path, iotest.OneByteReader(content)); err != nil {
				t.Error(err)
			}
		})
	}
	writers.Wait()
	got, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	if want := strings.Repeat(string(got[0]), size+int(got[0]-'a')); string(got) != want {
		t.Errorf("the file's %d bytes are not one writer's", len(got))
	}
}
