package provision

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"bromure/detect/agent"
	"bromure/detect/config"
	"bromure/detect/host"
	"bromure/detect/project"
	"bromure/launcher/internal/agent/personal"
	"bromure/launcher/internal/egress"
	"bromure/launcher/internal/egress/issuer"
	"bromure/launcher/netlog"
)

// Every invented secret holds this, so that one search finds any of them.
const realMark = "REAL-SECRET"

// The plan starts this program again to ask a cloud's SDK.
func TestMain(m *testing.M) {
	if len(os.Args) == 2 && os.Args[1] == issuer.Role {
		if err := issuer.Main(); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
		return
	}
	os.Exit(m.Run())
}

// input describes a run of command on a host with an empty home and only the variables in env.
func input(t *testing.T, command string, env ...string) Input {
	home := t.TempDir()
	root := filepath.Join(home, "project")
	variables := map[string]string{"GIT_CONFIG_NOSYSTEM": "1"}
	for _, variable := range env {
		name, value, _ := strings.Cut(variable, "=")
		variables[name] = value
	}
	in := Input{
		Args:    strings.Fields(command),
		Config:  config.Default(),
		Project: project.Project{Root: root, Cwd: root, CommonDir: filepath.Join(root, ".git"), Home: home},
		Host: Host{
			Dirs:    host.Dirs{Home: home, State: filepath.Join(home, "state")},
			System:  personal.System{Root: filepath.Join(home, "system")},
			Getenv:  func(name string) string { return variables[name] },
			Environ: append(env, "PATH="+os.Getenv("PATH"), "HOME="+home, "AWS_EC2_METADATA_DISABLED=true"),
		},
	}
	if profile, ok := agent.Find(agent.Profiles(), in.Args[0]); ok {
		in.Profile = &profile
	}
	return in
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func writeHome(t *testing.T, in Input, name, content string) {
	t.Helper()
	path := filepath.Join(in.Dirs.Home, name)
	must(t, os.MkdirAll(filepath.Dir(path), 0o700))
	must(t, os.WriteFile(path, []byte(content), 0o700))
}

func ownSecret(t *testing.T, name, variable string, hosts ...string) config.Secret {
	t.Helper()
	s := config.Secret{Name: name, Env: variable}
	for _, text := range hosts {
		rule, err := config.ParseRule(text)
		must(t, err)
		s.Hosts = append(s.Hosts, rule)
	}
	return s
}

// plan makes a plan, and checks that no secret is in what the guest or the user sees.
func plan(t *testing.T, in Input) Result {
	t.Helper()
	p, err := Make(t.Context(), in)
	must(t, err)
	seen := fmt.Sprint(p.Args, p.Env, p.Notices)
	if own := p.Personal; own != nil {
		seen += fmt.Sprint(own.Remarks, string(own.Instructions.Content))
	}
	for _, file := range p.Files {
		seen += string(file.Content)
	}
	if strings.Contains(seen, realMark) {
		t.Fatalf("a secret reaches the guest:\n%s", seen)
	}
	return p
}

func refused(t *testing.T, in Input, want string) {
	t.Helper()
	_, err := Make(t.Context(), in)
	if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), realMark) || strings.Contains(err.Error(), "\n") {
		t.Errorf("error = %v, want one line with %q and no secret", err, want)
	}
}

func getenv(p Result, name string) string {
	for _, variable := range p.Env {
		if value, ok := strings.CutPrefix(variable, name+"="); ok {
			return value
		}
	}
	return ""
}

func file(p Result, suffix string) string {
	for _, file := range p.Files {
		if strings.HasSuffix(file.Path, suffix) && !file.Remove {
			return string(file.Content)
		}
	}
	return ""
}

func contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("missing %q in:\n%s", part, text)
		}
	}
}

// upstream is a loopback server that says, in its status, whether it got the header that it wants.
func upstream(t *testing.T, header, want string) *httptest.Server {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get(header) != want {
			w.WriteHeader(http.StatusUnauthorized)
		}
	}))
	t.Cleanup(server.Close)
	return server
}

// guestStatus makes a request as the guest would, through the plan's egress policy.
func guestStatus(t *testing.T, p Result, method, address string, header http.Header) int {
	t.Helper()
	log, err := netlog.Open(t.TempDir(), nil)
	must(t, err)
	defer log.Close()
	proxy, err := egress.New(p.Egress, log)
	must(t, err)
	defer proxy.Close()
	transport := &http.Transport{DialContext: func(_ context.Context, _, target string) (net.Conn, error) {
		name, digits, _ := net.SplitHostPort(target)
		port, err := strconv.ParseUint(digits, 10, 16)
		guest, hostSide := net.Pipe()
		go proxy.Handle(t.Context(), hostSide, name, uint16(port))
		return guest, err
	}}
	defer transport.CloseIdleConnections()
	request, err := http.NewRequestWithContext(t.Context(), method, address, nil)
	must(t, err)
	if header != nil {
		request.Header = header
	}
	response, err := (&http.Client{Transport: transport}).Do(request)
	must(t, err)
	defer response.Body.Close()
	return response.StatusCode
}
