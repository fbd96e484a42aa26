package conversation

import (
	"archive/tar"
	"bytes"
	"context"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"bromure/detect/agent"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func write(t testing.TB, name, content string, age time.Duration) {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(name), 0o700))
	must(t, os.WriteFile(name, []byte(content), 0o600))
	must(t, os.Chtimes(name, time.Time{}, time.Now().Add(-age)))
}

func read(name string) string {
	content, _ := os.ReadFile(name)
	return string(content)
}

func uuid(n int) string { return fmt.Sprintf("%08x-0000-4000-8000-000000000000", n) }

var theLatest = agent.Selection{Kind: agent.Latest}

func named(name string) agent.Selection { return agent.Selection{Kind: agent.Named, Name: name} }

func newStore(t testing.TB) (store *Store, host string) {
	host = t.TempDir()
	return &Store{Dir: t.TempDir(), Folders: []Folder{
		{agent.ConversationFolder{Kind: agent.Transcripts, Dir: ".tool/chats", Files: []string{"*.jsonl", "*/parts/*"}, Mark: "here"}, host + "/chats"},
		{agent.ConversationFolder{Kind: agent.Memory, Dir: ".tool/memory", Files: []string{"*.md"}}, host + "/memory"},
		{agent.ConversationFolder{Kind: agent.Database, Dir: ".tool", Files: []string{"db", "db-wal"}}, ""},
	}}, host
}

// begin stands a folder in for a guest's home, and runs the real commands in it.
func begin(t *testing.T, store *Store, sandbox string) (v *Session, tool string) {
	if runtime.GOOS != "linux" {
		t.Skip("the guest's commands need GNU's tar and cp")
	}
	home := t.TempDir()
	v, memory := store.Begin(sandbox, time.Now().Add(-time.Minute), func(ctx context.Context, args []string, stdin io.Reader, stdout io.Writer) error {
		cmd := exec.CommandContext(ctx, args[0], args[1:]...)
		cmd.Dir, cmd.Stdin, cmd.Stdout = home, stdin, stdout
		return cmd.Run()
	})
	for name, content := range memory {
		write(t, filepath.Join(home, name), string(content), 0)
	}
	must(t, v.sendDatabase(t.Context()))
	return v, home + "/.tool"
}

func ids(conversations []*Conversation) (all []string) {
	for _, c := range conversations {
		all = append(all, c.ID)
	}
	return all
}

func TestAConversationBegunOnTheHostGoesOnAndIsNotWrittenBack(t *testing.T) {
	store, host := newStore(t)
	chat := "/chats/" + uuid(1) + ".jsonl"
	write(t, host+chat, "here\none\n", 30*time.Second)
	write(t, host+"/chats/"+uuid(1)+"/parts/a", "part", time.Hour)
	v, tool := begin(t, store, "first")
	must(t, v.Provide(t.Context(), theLatest, NewSandbox))
	must(t, v.Keep(t.Context(), false))
	if store.Sandbox(theLatest) != "" || read(tool+"/chats/"+uuid(1)+"/parts/a") != "part" {
		t.Fatal("a conversation that was only read has an owner, or came in part")
	}
	write(t, tool+chat, read(tool+chat)+"two\n", time.Second)
	write(t, tool+"/settings.json", "a hook", 0)
	must(t, v.Provide(t.Context(), theLatest, NewSandbox))
	must(t, v.Keep(t.Context(), true))

	v, tool = begin(t, store, "second")
	must(t, v.Provide(t.Context(), theLatest, NewSandbox))
	if read(tool+chat) != "here\none\ntwo\n" || read(host+chat) != "here\none\n" || read(tool+"/settings.json") != "" || store.Sandbox(theLatest) != "first" {
		t.Errorf("the guest has %q and the host %q, from sandbox %q", read(tool+chat), read(host+chat), store.Sandbox(theLatest))
	}
}

func chats(t *testing.T, tool string) (all []string) {
	names, err := filepath.Glob(tool + "/chats/*.jsonl")
	must(t, err)
	for _, name := range names {
		all = append(all, strings.TrimPrefix(read(name), "here "))
	}
	return all
}

func TestAResumedSandboxKeepsToItsOwnConversation(t *testing.T) {
	for _, c := range []struct {
		selection agent.Selection
		history   History
		want      string
	}{
		{theLatest, SameAgent, "mine"},
		{theLatest, OtherAgent, "mine"},
		{agent.Selection{Kind: agent.Picked}, SameAgent, "older mine"},
		{named(uuid(2)), SameAgent, "mine theirs"},
	} {
		store, host := newStore(t)
		write(t, host+"/chats/"+uuid(0)+".jsonl", "here older", time.Hour)
		a, toolA := begin(t, store, "a")
		b, toolB := begin(t, store, "b")
		write(t, toolA+"/chats/"+uuid(1)+".jsonl", "here mine", 20*time.Second)
		write(t, toolB+"/chats/"+uuid(2)+".jsonl", "here theirs", 10*time.Second)
		must(t, a.Keep(t.Context(), true))
		must(t, b.Keep(t.Context(), true))
		must(t, a.Provide(t.Context(), c.selection, c.history))
		if got := strings.Join(chats(t, toolA), " "); got != c.want {
			t.Errorf("for %v and %d the sandbox has %q, want %q", c.selection, c.history, got, c.want)
		}

		// A fork carries the same conversation on.
		write(t, toolB+"/chats/"+uuid(1)+".jsonl", "here forked", time.Second)
		must(t, b.Keep(t.Context(), true))
		must(t, a.Provide(t.Context(), named(uuid(1)), c.history))
		if got := chats(t, toolA); !slices.Contains(got, "mine") {
			t.Errorf("the fork's copy took the place of the sandbox's own: %q", got)
		}
		if store.Sandbox(named(uuid(2))) != "b" || store.Sandbox(named(uuid(9))) != "" || store.Sandbox(named("a title")) != "" {
			t.Error("a name leads to the wrong sandbox")
		}
	}
}

func TestTranscriptsEnterOnlyWhenAskedForAndWithoutSecrets(t *testing.T) {
	store, host := newStore(t)
	store.Secrets.Add(`invented"key-1`)
	write(t, host+"/chats/"+uuid(0)+".jsonl", `here "is invented\"key-1"`, time.Hour)
	write(t, host+"/memory/a.md", `invented"key-1`, time.Hour)
	v, tool := begin(t, store, "s")
	must(t, v.Provide(t.Context(), agent.Selection{}, NewSandbox))
	if got := chats(t, tool); got != nil || read(tool+"/memory/a.md") != "withheld-by-bromure" {
		t.Errorf("a new conversation got %q and the memory %q", got, read(tool+"/memory/a.md"))
	}
	must(t, v.Provide(t.Context(), theLatest, OtherAgent))
	if got := chats(t, tool); !slices.Equal(got, []string{`"is withheld-by-bromure"`}) {
		t.Errorf("an agent that is new to the sandbox got %q", got)
	}
}

func TestClaudesProjectsThatShareAFolderAreToldApart(t *testing.T) {
	store, host := newStore(t)
	claude, _ := agent.Find(agent.Profiles(), "claude")
	folder := Folder{claude.Conversations.Folders[0], host}
	folder.Mark = agent.PlaceFields("/work/a-b", "").Replace(folder.Mark)
	store.Folders = []Folder{folder}
	for n, cwds := range [][2]string{{"/work/a/b", "/work/a-b"}, {"/work/a-b", "/work/a/b"}} {
		content := fmt.Sprintf("{\"type\":\"summary\"}\n{\"message\":%q,\"cwd\":%q}\n{\"cwd\":%q}\n", strings.Repeat("long ", 20_000), cwds[0], cwds[1])
		write(t, host+"/"+uuid(n)+".jsonl", content, 0)
	}
	if got := ids(store.Choose("", listed)); !slices.Equal(got, []string{uuid(1)}) {
		t.Errorf("chose %q", got)
	}
}

func TestChoosing(t *testing.T) {
	store, host := newStore(t)
	for n, content := range []string{"another\nhere", "here, and large", "here", "here, and large", "here"} {
		write(t, host+"/chats/"+uuid(n)+".jsonl", content, time.Duration(n)*time.Hour)
	}
	for _, c := range []struct {
		name  string
		limit Limit
		want  []string
	}{
		{"", Limit{2, 100}, []string{uuid(1), uuid(2)}},
		{"", Limit{9, 1}, []string{uuid(1)}},
		{"", Limit{9, 25}, []string{uuid(1), uuid(2), uuid(4)}},
		{uuid(4), Limit{9, 100}, []string{uuid(4)}},
		{uuid(0), Limit{1, 100}, nil},
		{"a title", Limit{2, 100}, []string{uuid(1), uuid(2)}},
	} {
		if got := ids(store.Choose(c.name, c.limit)); !slices.Equal(got, c.want) {
			t.Errorf("Choose(%q, %v) = %q, want %q", c.name, c.limit, got, c.want)
		}
	}
}

func TestParallelRunsKeepEachOthersMemory(t *testing.T) {
	store, host := newStore(t)
	write(t, host+"/memory/host.md", "the host's", time.Hour)
	write(t, store.kept(".tool/memory/stale.md"), "stale", time.Hour)
	a, toolA := begin(t, store, "a")
	b, toolB := begin(t, store, "b")
	write(t, toolA+"/memory/host.md", "edited", 0)
	write(t, toolB+"/memory/b.md", "new", 0)
	write(t, toolB+"/memory/huge.md", strings.Repeat("x", MaxMemoryFile+1), 0)
	must(t, os.Remove(toolA+"/memory/stale.md"))
	must(t, a.Keep(t.Context(), true))
	must(t, b.Keep(t.Context(), true))
	if got := fmt.Sprintf("%.20s", store.Memory()); got != "map[.tool/memory/b.md:new .tool/memory/host.md:edited]" {
		t.Errorf("the memory is %s", got)
	}
}

func TestADatabaseIsReplacedWhole(t *testing.T) {
	store, _ := newStore(t)
	v, tool := begin(t, store, "first")
	write(t, tool+"/db", "one", 0)
	write(t, tool+"/db-wal", "log", 0)
	must(t, v.Keep(t.Context(), true))
	v, tool = begin(t, store, "second")
	write(t, tool+"/db", read(tool+"/db")+read(tool+"/db-wal"), 0)
	must(t, os.Remove(tool+"/db-wal"))
	must(t, v.sendDatabase(t.Context()))
	must(t, v.Keep(t.Context(), true))
	if _, tool = begin(t, store, "third"); read(tool+"/db") != "onelog" || read(tool+"/db-wal") != "" || store.Sandbox(theLatest) != "second" {
		t.Errorf("the database is %q and %q", read(tool+"/db"), read(tool+"/db-wal"))
	}
}

func TestOnlyListedFilesOfAnArchiveAreKept(t *testing.T) {
	store, _ := newStore(t)
	var archive bytes.Buffer
	out := tar.NewWriter(&archive)
	for _, header := range []tar.Header{
		{Name: ".tool/chats/../parts/x"}, {Name: "/.tool/chats/a.jsonl"}, {Name: ".tool/settings.json"}, {Name: ".tool/chats/\xff.jsonl"},
		{Name: ".tool/chats/link.jsonl", Typeflag: tar.TypeSymlink, Linkname: "elsewhere"},
		{Name: ".tool/chats/good.jsonl", ModTime: time.Now().AddDate(9, 0, 0)},
		{Name: ".tool/chats/cut.jsonl", Size: 100},
	} {
		must(t, out.WriteHeader(&header))
	}
	if err := store.keepTranscripts(&archive, "s"); err == nil {
		t.Error("an archive that was cut short went unreported")
	}
	var kept []string
	must(t, filepath.WalkDir(store.kept(""), func(name string, entry fs.DirEntry, _ error) error {
		if info, _ := entry.Info(); !entry.IsDir() {
			kept = append(kept, fmt.Sprint(filepath.Base(name), " ", info.ModTime().After(time.Now())))
		}
		return nil
	}))
	if !slices.Equal(kept, []string{"good.jsonl false"}) {
		t.Errorf("kept %q", kept)
	}
}

func TestTheOldestConversationsMakeRoom(t *testing.T) {
	store, _ := newStore(t)
	write(t, store.kept(".tool/memory/old.md"), "note", 99*time.Hour)
	for n := range 4 {
		write(t, store.kept(".tool/chats/"+uuid(n)+".jsonl"), "here", time.Duration(n)*time.Hour)
	}
	must(t, store.trim(13, 9))
	if got := ids(store.Choose("", Limit{9, 99})); !slices.Equal(got, []string{uuid(0), uuid(1)}) || len(store.Memory()) != 1 {
		t.Errorf("%q and %d memory files are left", got, len(store.Memory()))
	}
}

func TestFormats(t *testing.T) {
	store, _ := newStore(t)
	must(t, os.CopyFS(store.Dir, os.DirFS("testdata/v1")))
	must(t, store.Check())
	if got := store.Sandbox(named(uuid(1))); got != "a1b2c3" {
		t.Errorf("the fixture's conversation is from sandbox %q", got)
	}
	write(t, store.Dir+"/format", "bromure conversations 2\n", 0)
	if err := store.Check(); err == nil || !strings.Contains(err.Error(), "newer bromure") {
		t.Errorf("a newer format gave %v", err)
	}
}

// BenchmarkHistory is the host's work at a start, beside a history of 2 GiB in 2048 conversations.
func BenchmarkHistory(b *testing.B) {
	store, host := newStore(b)
	for n := range 2048 {
		name := host + "/chats/" + uuid(n) + ".jsonl"
		write(b, name, "here\n", 0)
		must(b, os.Truncate(name, 1<<20))
	}
	b.Run("new", func(b *testing.B) {
		for b.Loop() {
			store.Begin("s", time.Now(), nil)
		}
	})
	b.Run("continued", func(b *testing.B) {
		for b.Loop() {
			store.Choose("", Limit{5, 16 << 20})
		}
	})
}
