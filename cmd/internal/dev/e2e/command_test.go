package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

// Command prepares a host program to run in this world.
func (w *world) Command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Env = w.Dir, append(slices.Clone(w.Env), "PWD="+w.Dir)
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: w.User}
	return cmd
}

// Bromure runs bromure to its end, on pipes and with no input.
func (w *world) Bromure(args ...string) result {
	w.T.Helper()
	return w.Do(w.Command(w.Binary, args...))
}

// Guest runs a script with "bash -e" in a new sandbox. The flags are run's.
func (w *world) Guest(script string, flags ...string) result {
	w.T.Helper()
	return w.Bromure(guestArgs(script, flags...)...)
}

// guestArgs are the arguments with which Guest calls bromure.
func guestArgs(script string, flags ...string) []string {
	return slices.Concat([]string{"run"}, flags, []string{"--", "bash", "-ec", script})
}

// Shell prepares a script for the host's bash, in which $BROMURE is the binary.
func (w *world) Shell(script string) *exec.Cmd {
	cmd := w.Command("bash", "-c", script)
	cmd.Env = append(cmd.Env, "BROMURE="+w.Binary)
	return cmd
}

// Do runs a command to its end.
func (w *world) Do(cmd *exec.Cmd) result {
	w.T.Helper()
	return w.Launch(cmd).Finish()
}

// Start runs bromure in the background, on pipes.
func (w *world) Start(args ...string) *job {
	w.T.Helper()
	return w.Launch(w.Command(w.Binary, args...))
}

// A job is a command running on pipes.
type job struct {
	w   *world
	Cmd *exec.Cmd
	// Stdin is nil if the command brought its own.
	Stdin          io.WriteCloser
	stdout, stderr transcript
	ended          chan struct{}
}

// Launch starts a command with no controlling terminal, and kills it when the test ends.
func (w *world) Launch(cmd *exec.Cmd) *job {
	w.T.Helper()
	j := &job{w: w, Cmd: cmd, ended: make(chan struct{})}
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay, cmd.SysProcAttr.Setsid = &j.stdout, &j.stderr, w.Patience, true
	if cmd.Stdin == nil {
		var err error
		j.Stdin, err = cmd.StdinPipe()
		must(w.T, err)
	}
	must(w.T, cmd.Start())
	go func() {
		_ = cmd.Wait()
		close(j.ended)
	}()
	w.T.Cleanup(func() {
		if !j.Ended() {
			_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL)
			<-j.ended
		}
	})
	return j
}

// Ended does not wait.
func (j *job) Ended() bool {
	select {
	case <-j.ended:
		return true
	default:
		return false
	}
}

// Output is what has arrived on standard output so far.
func (j *job) Output() string { return j.stdout.String() }

// Await waits for text on standard output or standard error.
func (j *job) Await(text string) {
	j.w.T.Helper()
	for deadline := time.Now().Add(j.w.Patience); ; time.Sleep(10 * time.Millisecond) {
		over := j.Ended() || time.Now().After(deadline)
		if strings.Contains(j.stdout.String(), text) || strings.Contains(j.stderr.String(), text) {
			return
		}
		if over {
			j.w.T.Fatalf("%q never came from %s", text, j.result())
		}
	}
}

// Send writes to standard input.
func (j *job) Send(text string) {
	j.w.T.Helper()
	_, err := io.WriteString(j.Stdin, text)
	must(j.w.T, err)
}

// Signal signals the command's own process.
func (j *job) Signal(signal os.Signal) {
	j.w.T.Helper()
	must(j.w.T, j.Cmd.Process.Signal(signal))
}

// Finish closes standard input and waits.
func (j *job) Finish() result {
	j.w.T.Helper()
	if j.Stdin != nil {
		j.Stdin.Close()
	}
	return j.Wait()
}

// Wait waits, leaving standard input open.
func (j *job) Wait() result {
	j.w.T.Helper()
	select {
	case <-j.ended:
	case <-time.After(j.w.Patience):
		j.w.T.Fatalf("gave up waiting for %s", j.result())
	}
	return j.result()
}

// routineProgress matches the lines that a step prints only when the machine is slow.
var routineProgress = regexp.MustCompile(`bromure: (formatting a disk|saving a booted VM|waiting for another bromure|copying the project|` +
	`storing the changes|reading the sandbox's disk|stopping the sandbox|saving a checkpoint|` +
	`(?i:writing|comparing with the project|waiting for another apply in this project))(: (done in |\d+%, )?\d\w+)?\n`)

func (j *job) result() result {
	r := result{t: j.w.T, command: j.Cmd.Args, Status: -1}
	if j.Ended() {
		r.Status = j.Cmd.ProcessState.ExitCode()
	}
	r.Stdout, r.Stderr = j.stdout.String(), routineProgress.ReplaceAllString(j.stderr.String(), "")
	return r
}

type transcript struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (t *transcript) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text.Write(p)
}

func (t *transcript) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text.String()
}

// A result is how a command ended. Status is -1 if a signal killed it, and
// Stderr has no routine progress.
type result struct {
	t              *testing.T
	command        []string
	Stdout, Stderr string
	Status         int
}

func (r result) String() string {
	return fmt.Sprintf("%.200q\nstatus: %d\nstdout: %.6000s\nstderr: %.6000s", r.command, r.Status, r.Stdout, r.Stderr)
}

// Exits ends the test unless the command had this status.
func (r result) Exits(status int) result {
	r.t.Helper()
	if r.Status != status {
		r.t.Fatalf("want status %d from %s", status, r)
	}
	return r
}

// OK is Exits(0).
func (r result) OK() result {
	r.t.Helper()
	return r.Exits(0)
}

// Prints checks the whole of standard output.
func (r result) Prints(want string) result {
	r.t.Helper()
	if r.Stdout != want {
		r.t.Errorf("want the output %q from %s", want, r)
	}
	return r
}

// Says checks that standard error holds each of the parts.
func (r result) Says(parts ...string) result {
	r.t.Helper()
	wantIn(r.t, r.Stderr, parts...)
	return r
}

// Refuses checks for a status and for one line from bromure that holds the parts.
func (r result) Refuses(status int, parts ...string) {
	r.t.Helper()
	if r.Status != status || r.Stdout != "" || !strings.HasPrefix(r.Stderr, "bromure: ") || strings.Count(r.Stderr, "\n") != 1 {
		r.t.Errorf("want status %d and one line from %s", status, r)
	}
	r.Says(parts...)
}

// decode parses a command's standard output as JSON.
func decode[T any](r result) (value T) {
	r.t.Helper()
	if err := json.Unmarshal([]byte(r.Stdout), &value); err != nil {
		r.t.Fatalf("%v in %s", err, r)
	}
	return value
}

// A listed sandbox is one element of "bromure ls --json".
type listed struct {
	ID, Name, State, Project  string
	Command, Problems         []string
	Status                    *int `json:"exit_status"`
	Changes, Commits, Ignored int
}

// Sandboxes lists the world's sandboxes, newest first.
func (w *world) Sandboxes() []listed {
	w.T.Helper()
	return decode[[]listed](w.Bromure("ls", "--json").OK())
}

// Sandbox finds the newest with this name or id.
func (w *world) Sandbox(name string) listed {
	w.T.Helper()
	all := w.Sandboxes()
	i := slices.IndexFunc(all, func(s listed) bool { return s.Name == name || s.ID == name })
	if i < 0 {
		w.T.Fatalf("no sandbox is called %s among %+v", name, all)
	}
	return all[i]
}

// Changes maps each path of "bromure diff --json" to its kind.
func (w *world) Changes(sandbox ...string) map[string]string {
	w.T.Helper()
	kinds := map[string]string{}
	for _, row := range decode[[]struct{ Path, Kind string }](w.Bromure(append([]string{"diff", "--json"}, sandbox...)...).OK()) {
		kinds[row.Path] = row.Kind
	}
	return kinds
}
