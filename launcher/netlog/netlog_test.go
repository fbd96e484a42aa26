package netlog

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestVersionOneIsRead(t *testing.T) {
	at := func(second int) time.Time { return time.Date(2026, 12, 25, 10, 0, second, 0, time.UTC) }
	want := Summary{
		Hosts: []Host{
			{Name: "z.example.com", Port: 443, Verdict: Denied, Reason: "not allowed", Rule: "z.example.com", Request: "GET /", Count: 3, First: at(1), Last: at(2)},
			{Name: "api.example.com", Port: 443, Verdict: Allowed, Count: 2, Sent: 150, Received: 2500, First: at(0), Last: at(5)},
		},
		Secrets:      []Secret{{"API_KEY", "api.example.com", 2, 1}},
		Capabilities: []Capability{{"/home/user/skills", "sha256:0123"}},
		Models: []Model{
			{"priced", 1, Tokens{10, 40, 20, 30}, new(0.75), "2026-12-25", 0},
			{"unpriced", 1, Tokens{Input: 5, Output: 5}, nil, "", 0},
		},
	}
	got := must(Read("testdata/v1"))
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
	if dollars, complete := got.Cost(); dollars != 0.75 || complete || got.Tokens() != 110 {
		t.Errorf("got $%v (complete: %v) and %d tokens", dollars, complete, got.Tokens())
	}
	if line := string(must(json.Marshal(got.Entries()[2]))); line != `{"kind":"secret","name":"API_KEY","host":"api.example.com","uses":2,"masked":1}` {
		t.Errorf("got %s", line)
	}

	dir := t.TempDir()
	w := must(Open(dir, nil))
	for _, entry := range got.Entries() {
		w.Add(entry)
	}
	check(t, w.Close())
	if diff := cmp.Diff(want, must(Read(dir))); diff != "" {
		t.Errorf("after writing it again: %s", diff)
	}
}

func TestAnEmptyLogMakesNoFile(t *testing.T) {
	dir := t.TempDir()
	check(t, must(Open(dir, nil)).Close())
	if files := must(os.ReadDir(dir)); len(files) > 0 || len(must(Read(dir)).Entries()) > 0 {
		t.Errorf("the folder holds %v", files)
	}
}

func TestForeignFilesAreRefused(t *testing.T) {
	for content, want := range map[string]string{`{"version":2}` + "\n": "upgrade bromure", "garbage\n": "damaged"} {
		dir := t.TempDir()
		check(t, os.WriteFile(filepath.Join(dir, fileName), []byte(content), 0o600))
		if _, err := Open(dir, nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v", content, err)
		}
	}
}

func TestALogCutShortAnywhereIsContinued(t *testing.T) {
	whole := `{"version":1}` + "\n" + `{"kind":"secret","name":"A","host":"h","uses":1}` + "\n"
	dir := t.TempDir()
	for cut := range len(whole) + 1 {
		check(t, os.WriteFile(filepath.Join(dir, fileName), []byte(whole[:cut]), 0o600))
		w := must(Open(dir, nil))
		w.Add(Secret{Name: "A", Host: "h", Uses: 10})
		check(t, w.Flush())
		if got, want := must(Read(dir)).Secrets[0].Uses, int64(10+cut/len(whole)); got != want {
			t.Errorf("cut at %d: got %d uses, want %d", cut, got, want)
		}
	}
}

func TestEntriesAppearWhileRunning(t *testing.T) {
	dir := t.TempDir()
	w := must(Open(dir, nil))
	defer w.Close()
	var writers sync.WaitGroup
	for range 10 {
		writers.Go(func() { w.Add(Host{Name: "example.com", Verdict: Allowed, Count: 1}) })
	}
	writers.Wait()
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		if hosts := must(Read(dir)).Hosts; len(hosts) == 1 && hosts[0].Count == 10 && !hosts[0].First.IsZero() {
			return
		}
	}
	t.Error("the entries never reached the file")
}

func TestAFailedWriteIsMadeGood(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "late")
	w := must(Open(dir, nil))
	w.Add(Secret{Name: "A", Uses: 1})
	if w.Flush() == nil {
		t.Error("wrote into a missing folder")
	}
	check(t, os.Mkdir(dir, 0o700))
	check(t, w.Close())
	if got := must(Read(dir)).Secrets; len(got) != 1 || got[0].Uses != 1 {
		t.Errorf("got %+v", got)
	}
}

func TestAFloodIsBoundedAndHidesNothingElse(t *testing.T) {
	const rounds, names = 8, maxHostsPerVerdict + 100
	dir := t.TempDir()
	w := must(Open(dir, nil))
	for range rounds {
		for i := range names {
			w.Add(Host{Name: fmt.Sprint(i, strings.Repeat("x", 200)), Verdict: Denied, Count: 1})
			w.Add(Model{Name: fmt.Sprint(i), Tokens: Tokens{Input: 1}})
		}
		check(t, w.Flush())
	}
	w.Add(Host{Name: "upload.example.com", Verdict: Allowed, Count: 1})
	check(t, w.Close())

	got := must(Read(dir))
	var denials int64
	for _, h := range got.Hosts[:len(got.Hosts)-1] {
		denials += h.Count
	}
	if len(got.Hosts) != maxHostsPerVerdict+2 || denials != rounds*names || got.Hosts[len(got.Hosts)-1].Name != "upload.example.com" {
		t.Errorf("%d rows hold %d denials", len(got.Hosts), denials)
	}
	if len(got.Models) != maxModels+1 || got.Tokens() != rounds*names {
		t.Errorf("%d models hold %d tokens", len(got.Models), got.Tokens())
	}
	if size := must(os.Stat(filepath.Join(dir, fileName))).Size(); size > 2*maxGrowth {
		t.Errorf("the file has %d bytes", size)
	}
}

func TestGuestTextIsShortAndPrintable(t *testing.T) {
	dir := t.TempDir()
	w := must(Open(dir, nil))
	w.Add(Host{Name: "a\x1b[2J\n\xff", Request: strings.Repeat("\x00", 1000)})
	check(t, w.Close())
	if h := must(Read(dir)).Hosts[0]; h.Name != `a\x1b[2J\x0a\xff` || len(h.Request) != maxText {
		t.Errorf("got %+v", h)
	}
}
