package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"bromure/cmd/internal/sdk"
	"bromure/cmd/internal/sdk/e2b"
	"bromure/launcher"
)

type serveOptions struct {
	port     uint16
	limit    int
	workdir  string
	settings settingFlags
}

func (a *app) serveCommand() *cobra.Command {
	var options serveOptions
	command := &cobra.Command{
		Use:   "serve",
		Short: "Be the sandbox of code that uses E2B's API",
		Long: `Serve E2B's API on the loopback, and print the variables that point a client at it.

Each sandbox is a VM with a copy of this project at /home/user and /workspace,
under the same policy as "bromure run". When one ends, its changes are kept for
"bromure review".`,
		Example: `  bromure serve     # prints three export lines once it is ready
  node agent.mjs    # in another shell, after pasting those lines there`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error { return a.serve(command.Context(), options) },
	}
	flags := command.Flags()
	flags.SortFlags = false
	flags.Uint16Var(&options.port, "port", 0, "listen on `PORT` (default: any free one)")
	flags.IntVar(&options.limit, "max-sandboxes", 8, "answer 429 to a create while `N` are running")
	flags.StringVar(&options.workdir, "workdir", "", "show the project at `DIR` too, and start commands there")
	options.settings.addFlags(command)
	return command
}

// source is where a front end gets this project's sandboxes.
func (a *app) source(protocol string, flags settingFlags) (*sdk.Source, error) {
	p, err := a.project()
	if err != nil {
		return nil, err
	}
	// Every start would repeat the same notices.
	var said sync.Map
	a.Notice = func(line string) {
		if _, repeated := said.LoadOrStore(line, true); !repeated {
			a.say("%s", line)
		}
	}
	settings, err := a.Config(p)
	if err != nil {
		return nil, err
	}
	return &sdk.Source{
		Launcher: a.Launcher, Project: p, Flags: flags.given, Protocol: protocol, Say: a.say,
		Ended: func(sandbox *launcher.Sandbox) {
			a.sayDenials(sandbox)
			a.sayKept(sandbox)
		},
	}, flags.applyTo(&settings)
}

// prepare asks the user all that a server will need, while they are there to answer.
func (a *app) prepare(ctx context.Context, source *sdk.Source) error {
	return a.asking(ctx, source.Project, func() error { return source.Prepare(ctx, a.CanAsk()) })
}

func (a *app) serve(ctx context.Context, options serveOptions) error {
	if options.limit < 1 {
		return usageError("--max-sandboxes must be at least 1")
	}
	source, err := a.source("e2b", options.settings)
	if err != nil {
		return err
	}
	served := e2b.Options{Source: source, Limit: options.limit, Workdir: source.Project.Root, Home: source.Project.Home}
	if err := a.chooseWorkspaces(&served, options.workdir); err != nil {
		return err
	}
	listener, err := net.ListenTCP("tcp4", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: int(options.port)})
	if errors.Is(err, syscall.EADDRINUSE) {
		return fmt.Errorf("port %d is in use; name another with --port, or leave that out", options.port)
	}
	if err != nil {
		return err
	}
	defer listener.Close()
	if err := a.prepare(ctx, source); err != nil {
		return err
	}
	served.Port = listener.Addr().(*net.TCPAddr).Port
	handler := e2b.New(served)
	var exports string
	for _, variable := range handler.Env() {
		exports += "export " + variable + "\n"
	}
	if _, err := fmt.Fprint(a.Out, exports); err != nil {
		return err
	}
	a.say("serving E2B's API at %s for %s; Ctrl-C ends the sandboxes and keeps their changes", handler.URL(), source.Project.Root)
	server := &http.Server{Handler: handler, ReadHeaderTimeout: 30 * time.Second, MaxHeaderBytes: 64 << 10, ErrorLog: log.New(io.Discard, "", 0)}
	// Requests get the trace, but end with the handler and not with the signal.
	server.BaseContext = func(net.Listener) context.Context { return context.WithoutCancel(ctx) }
	defer server.Close()
	defer handler.Close()
	defer context.AfterFunc(ctx, func() { listener.Close() })()
	if err := server.Serve(listener); ctx.Err() == nil {
		return err
	}
	return nil
}

func (a *app) chooseWorkspaces(served *e2b.Options, workdir string) error {
	// The Agents SDK works in the first, and plain E2B code in the second.
	for _, dir := range []string{"/workspace", "/home/user", workdir} {
		err := served.Source.CheckWorkspace(dir)
		switch {
		case dir == "":
		case err != nil && dir == workdir:
			return usageError("--workdir: %w; choose another folder", err)
		case err != nil:
			a.say("%v, so clients find the project at its own path instead", err)
		case !slices.Contains(served.Workspaces, dir):
			served.Workspaces = append(served.Workspaces, dir)
			fallthrough
		default:
			served.Workdir = dir
		}
	}
	return nil
}
