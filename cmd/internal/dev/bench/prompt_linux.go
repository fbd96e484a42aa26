package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"bromure/cmd/internal/dev/screenshot/screen"
)

const claudePrompt = "bypass permissions on"

// prompt times each agent's own screen, with no network for it to wait on.
func (b *bench) prompt() {
	remembering := b.homeWithHistory()
	defer os.RemoveAll(remembering)
	claude := medians(3,
		func() time.Duration { return b.timeToPrompt(b.home(), "claude", claudePrompt) },
		func() time.Duration { return b.timeToPrompt(remembering, "claude", claudePrompt) },
	)
	row("Time to `claude`'s prompt", brief(claude[0]), "")
	ratio("The same with 2 GB of conversations on the host ÷ with none", claude[1], claude[0])
	codex := medians(3, func() time.Duration { return b.timeToPrompt(b.home(), "codex", "Ask Codex") })
	row("Time to `codex`'s prompt", brief(codex[0]), "")
}

func (b *bench) timeToPrompt(home, agent, prompt string) time.Duration {
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Minute)
	defer cancel()
	cmd := b.bromure(b.tinyProject(), "run", "--discard", "--net", "none", "--", agent)
	cmd.Env = append(cmd.Env, "HOME="+home, "XDG_CACHE_HOME="+b.home()+"/.cache", "XDG_CONFIG_HOME="+b.home()+"/.config")
	began := time.Now()
	display := must(screen.Start(cmd, screen.Options{Columns: 100, Rows: 30}))
	defer display.Close()
	if err := display.WaitFor(ctx, prompt); err != nil {
		log.Fatalf("%s showed no prompt: %v\n%s", agent, err, display.Text())
	}
	took := time.Since(began)
	check(display.HangUp())
	_ = display.Wait(ctx) // it was hung up on, so its status means nothing
	time.Sleep(2 * settle)
	return took
}

// homeWithHistory holds 2,000 transcripts of a megabyte, all of the project that is run.
func (b *bench) homeWithHistory() string {
	home := filepath.Join(b.work, "remembering")
	folder := filepath.Join(home, ".claude/projects", regexp.MustCompile(`[^a-zA-Z0-9]`).ReplaceAllString(b.tinyProject(), "-"))
	line := fmt.Sprintf(`{"type":"user","cwd":%q,"message":{"role":"user","content":%q}}`+"\n", b.tinyProject(), strings.Repeat("word ", 200))
	transcript := strings.Repeat(line, 1e6/len(line)+1)
	for i := range 2000 {
		write(filepath.Join(folder, fmt.Sprintf("00000000-0000-4000-8000-%012d.jsonl", i)), transcript)
	}
	output(b.command(home, "sync"))
	return home
}
