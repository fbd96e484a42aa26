package main

import (
	"bytes"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"bromure/cmd/internal/dev/mockmodel"
)

// The guest's size is fixed, so that machines can be compared. These are the
// defaults on a host with two cores and 8 GiB or more.
const (
	guestCPUs = 2
	guestMiB  = 4096
)

// settle is the pause in which the last run's VM goes away.
const settle = 500 * time.Millisecond

type bench struct {
	tools, work, accel string
	env                []string
}

func (b *bench) home() string { return filepath.Join(b.work, "home") }

// prepare makes a home that has none of the user's settings but their package sources.
func (b *bench) prepare() {
	b.tools = must(filepath.Abs(b.tools))
	b.env = []string{"HOME=" + b.home(), "TERM=xterm-256color", "ANTHROPIC_API_KEY=invented-key", "OPENAI_API_KEY=invented-key"}
	for _, name := range []string{"PATH", "HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy", "NO_PROXY", "no_proxy", "SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS"} {
		if value, set := os.LookupEnv(name); set {
			b.env = append(b.env, name+"="+value)
		}
	}
	check(os.RemoveAll(filepath.Join(b.home(), ".local")))
	write(filepath.Join(b.home(), ".config/bromure/config.toml"), fmt.Sprintf(
		"toolchain = \"off\"\naccel = %q\ncpus = %d\nmemory = \"%dM\"\n[agents.claude]\nversion = %q\n[agents.codex]\nversion = %q\n",
		b.accel, guestCPUs, guestMiB, mockmodel.ClaudeVersion, mockmodel.CodexVersion))
}

func (b *bench) command(dir, program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Env = dir, slices.Clone(b.env)
	return cmd
}

func (b *bench) bromure(dir string, args ...string) *exec.Cmd {
	return b.command(dir, filepath.Join(b.tools, "bromure"), args...)
}

// guest runs a bash script in a sandbox that is then thrown away.
func (b *bench) guest(dir, script string, flags ...string) *exec.Cmd {
	return b.bromure(dir, slices.Concat([]string{"run", "--discard"}, flags, []string{"--", "bash", "-ec", script})...)
}

func write(path, content string) {
	check(os.MkdirAll(filepath.Dir(path), 0o755))
	check(os.WriteFile(path, []byte(content), 0o644))
}

func output(cmd *exec.Cmd) string {
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); err != nil {
		log.Fatalf("%s: %v\n%s", cmd, err, &stderr)
	}
	return strings.TrimSpace(stdout.String())
}

func timed(job func()) time.Duration {
	began := time.Now()
	job()
	return time.Since(began)
}

func wallTime(cmd *exec.Cmd) time.Duration {
	defer time.Sleep(settle)
	return timed(func() { output(cmd) })
}

// medians takes its samples in turn, so that a slow spell of the machine falls on
// all alike. A first round, which fills the caches, is not counted.
func medians(rounds int, samplers ...func() time.Duration) []time.Duration {
	samples := make([][]time.Duration, len(samplers))
	for range rounds + 1 {
		for i, sample := range samplers {
			samples[i] = append(samples[i], sample())
		}
	}
	results := make([]time.Duration, len(samplers))
	for i := range samples {
		results[i] = percentile(samples[i][1:], 50)
	}
	return results
}

func percentile(samples []time.Duration, p int) time.Duration {
	return slices.Sorted(slices.Values(samples))[len(samples)*p/100]
}

func row(measure, result, from string) { fmt.Printf("| %s | %s | %s |\n", measure, result, from) }

func ratio(measure string, ours, baseline time.Duration) {
	row(measure, fmt.Sprintf("%.2f", float64(ours)/float64(baseline)), brief(ours)+" ÷ "+brief(baseline))
}

func brief(d time.Duration) string {
	switch {
	case d < 20*time.Millisecond:
		return fmt.Sprintf("%.1f ms", d.Seconds()*1000)
	case d < time.Second:
		return fmt.Sprintf("%.0f ms", d.Seconds()*1000)
	case d < 20*time.Second:
		return fmt.Sprintf("%.2f s", d.Seconds())
	}
	return fmt.Sprintf("%.0f s", d.Seconds())
}
