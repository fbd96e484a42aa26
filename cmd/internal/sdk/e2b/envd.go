package e2b

import (
	"cmp"
	"context"
	"net/http"
	"path"
	"strconv"
	"strings"
	"time"

	"bromure/cmd/internal/sdk"
	"bromure/guest/wire"
)

const (
	sandboxHeader     = "E2b-Sandbox-Id"
	processService    = "/process.Process/"
	filesystemService = "/filesystem.Filesystem/"
)

// A call is one request to a running sandbox.
type call struct {
	*machine
	// ctx ends with the request, at its deadline, or with the VM.
	ctx context.Context
	// deadline is zero unless the client set one.
	deadline time.Time
	root     bool
	workdir  string
	// home is what the user's commands have as HOME.
	home string
}

type envdHandler func(http.ResponseWriter, *http.Request, *call) error

func (s *Server) addEnvdRoutes() {
	const process, filesystem = "POST " + processService, "POST " + filesystemService
	for pattern, handle := range map[string]envdHandler{
		"GET /health": health,
		"GET /files":  download,
		"POST /files": upload,

		process + "Start":      streaming((*call).start),
		process + "Connect":    streaming((*call).reconnect),
		process + "List":       unary((*call).listProcesses),
		process + "Update":     unary((*call).resize),
		process + "SendInput":  unary((*call).sendInput),
		process + "SendSignal": unary((*call).sendSignal),
		process + "CloseStdin": unary((*call).closeStdin),

		filesystem + "Stat":             unary((*call).stat),
		filesystem + "MakeDir":          unary((*call).makeDir),
		filesystem + "Move":             unary((*call).move),
		filesystem + "ListDir":          unary((*call).listDir),
		filesystem + "Remove":           unary((*call).remove),
		filesystem + "WatchDir":         streaming((*call).watchDir),
		filesystem + "CreateWatcher":    unary((*call).createWatcher),
		filesystem + "GetWatcherEvents": unary((*call).watcherEvents),
		filesystem + "RemoveWatcher":    unary((*call).removeWatcher),
	} {
		s.routes.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			if err := s.serveCall(w, r, handle); err != nil {
				refuse(w, r, err)
			}
		})
	}
}

func (s *Server) authorized(r *http.Request) (*sandbox, error) {
	id := r.Header.Get(sandboxHeader)
	if id == "" {
		return nil, failf(invalid, "the header %s is missing; signed upload and download URLs are not served", sandboxHeader)
	}
	b := s.find(id)
	if b == nil {
		return nil, failf(notRunning, "the sandbox was not found")
	}
	if !sameSecret(r.Header.Get("X-Access-Token"), b.token) {
		return nil, failf(unauthenticated, "the sandbox's access token is wrong")
	}
	if port := r.Header.Get("E2b-Sandbox-Port"); port != "" && port != "49983" {
		return nil, failf(unimplemented, "a sandbox's ports are not served; use `bromure publish`")
	}
	return b, nil
}

func (s *Server) serveCall(w http.ResponseWriter, r *http.Request, handle envdHandler) error {
	b, err := s.authorized(r)
	if err != nil {
		return err
	}
	if _, paused := b.state(); paused && b.asked.AutoResume.Enabled {
		if _, err := b.wake(r.Context(), defaultTimeout, true); err != nil {
			return err
		}
	}
	m, paused := b.state()
	if paused {
		return failf(notRunning, "the sandbox is paused; connect to it first")
	}
	ctx, cancel := context.WithCancelCause(r.Context())
	defer cancel(nil)
	defer context.AfterFunc(m.life, func() { cancel(sdk.ErrStopped) })()
	c := &call{machine: m, ctx: ctx, workdir: s.options.Workdir, home: cmp.Or(b.asked.EnvVars["HOME"], s.options.Home)}
	if ms, err := strconv.ParseUint(r.Header.Get("Connect-Timeout-Ms"), 10, 40); err == nil && ms > 0 {
		var stop context.CancelFunc
		c.deadline = time.Now().Add(time.Duration(ms) * time.Millisecond)
		c.ctx, stop = context.WithDeadline(ctx, c.deadline)
		defer stop()
	}
	user, _, _ := r.BasicAuth()
	switch user = cmp.Or(r.URL.Query().Get("username"), user); user {
	case "", "user", wire.UserName:
	case "root":
		c.root, c.home = true, sdk.RootHome
	default:
		return failf(invalid, "there is no user %q; use \"user\" or \"root\"", user)
	}
	return handle(w, r, c)
}

func health(w http.ResponseWriter, _ *http.Request, _ *call) error {
	w.WriteHeader(http.StatusNoContent)
	return nil
}

// resolve gives "~" the meaning that it has in a command. On E2B that is the working
// folder too, but a home in the project would fill the review with tools' own files.
func (c *call) resolve(name string) string {
	if name == "~" || strings.HasPrefix(name, "~/") {
		name = c.home + name[1:]
	}
	if path.IsAbs(name) {
		return path.Clean(name)
	}
	return path.Join(c.workdir, name)
}
