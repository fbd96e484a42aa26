package layer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"bromure/guest/wire"
	"bromure/launcher/bounded"
	"bromure/launcher/internal/disk/sparse"
	"bromure/launcher/internal/egress"
	"bromure/launcher/internal/egress/truststore"
	"bromure/launcher/internal/vm/boot"
	"bromure/launcher/internal/vm/link"
	"bromure/launcher/netlog"
	"bromure/launcher/trace"
)

// Bounds on the builder, which runs the project's and its packages' scripts.
const (
	buildLimit = 2 * time.Hour
	maxLog     = 8 << 20
	maxKept    = 10_000
)

// An Environment is what the builder is given beside the project. It holds no agent, and none of the run's secrets.
type Environment struct {
	Env    []string
	Files  []wire.File
	Egress egress.Config
}

// A builder is the VM that makes a layer.
type builder struct {
	*provider
	guest   *link.Guest
	env     []string
	traffic *netlog.Writer
	log     *buildLog
}

func (p *provider) build(ctx context.Context, steps []step, disk string) (note, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, buildLimit, errors.New("setting up the project took more than two hours"))
	defer cancel()
	logFile, err := os.Create(filepath.Join(p.disks.Dir, "build.log"))
	if err != nil {
		return note{}, err
	}
	defer logFile.Close()
	b := &builder{provider: p, log: &buildLog{file: logFile}}
	if b.traffic, err = netlog.Open(p.LogDir, trace.From(ctx)); err != nil {
		return note{}, err
	}
	defer b.traffic.Close()
	stop, err := b.start(ctx, disk)
	defer stop()
	if err != nil {
		return note{}, fmt.Errorf("set up the project: %w", err)
	}
	n := note{Policy: p.policy(), Disk: p.Config.Disk}
	for _, s := range steps {
		_, err := b.run(ctx, s, s.Script)
		if err != nil && s.Fallback != "" {
			var version string
			if version, err = b.run(ctx, s, s.Fallback); err == nil {
				n.Notices = append(n.Notices, fmt.Sprintf("%s failed, so %.40s is used instead", s.Label, version))
			}
		}
		switch {
		case ctx.Err() != nil:
			return n, context.Cause(ctx)
		case err != nil && s.Required:
			return n, err
		case err != nil:
			n.Notices, n.Failed = append(n.Notices, err.Error()), time.Now().Unix()
		}
	}
	n.Kept, err = b.seal(ctx)
	return n, err
}

func (b *builder) start(ctx context.Context, disk string) (stop func(), err error) {
	defer b.show("starting a VM to set up the project")()
	stop = func() {}
	given, err := b.Environment(ctx)
	if err != nil {
		return stop, err
	}
	proxy, err := egress.New(given.Egress, b.traffic)
	if err != nil {
		return stop, err
	}
	stop = func() {
		if b.guest != nil {
			b.guest.Close()
		}
		proxy.Close()
	}
	if err := b.makeDisk(disk); err != nil {
		return stop, err
	}
	contents := boot.Contents{Mirror: b.mirror}
	b.env, contents.Files = Adopt(b.lower, given.Env, slices.Concat(truststore.Files(proxy.CACert()), given.Files))
	b.guest, err = b.Template.Launch(ctx, boot.Job{
		Dir: filepath.Dir(disk), Disk: disk, Layers: b.lower, User: b.User, Stores: stores(b.User.Home),
		Contents: func() (boot.Contents, error) { return contents, nil },
		Answer: func(ctx context.Context, call wire.Call, stream *wire.Stream) {
			if call.Connect != nil {
				proxy.Handle(ctx, stream, call.Connect.Name, call.Connect.Port)
			}
		},
	})
	return stop, err
}

// makeDisk copies the repository's latest layer, for its package stores, unless
// that is of another size than a new disk.
func (b *builder) makeDisk(disk string) error {
	latest, ok := b.disks.Latest()
	if !ok || b.rebuilds() || latest.Note.Disk != b.Config.Disk {
		return b.Template.NewDisk(disk)
	}
	return sparse.CopyFile(latest.Path, disk, 0o600)
}

func (b *builder) show(label string) (finish func()) {
	b.Fetch.Progress(label, 0, 0)
	return func() { b.Fetch.Progress(label, 1, 1) }
}

// run returns the last line that the script printed, or an error of one line.
func (b *builder) run(ctx context.Context, s step, script string) (string, error) {
	defer b.show(s.Label)()
	fmt.Fprintf(b.log, "== %s\n", s.Label)
	exec := wire.Exec{Args: []string{"sh", "-ec", script}, Env: b.env, Dir: path.Join(b.Project.Root, s.Dir), Root: s.Root}
	deniedBefore := b.denied()
	var stdout, all bounded.Tail
	err := b.guest.Run(ctx, exec, nil, io.MultiWriter(&stdout, &all, b.log), io.MultiWriter(&all, b.log))
	if err == nil {
		return stdout.Line(), nil
	}
	reason := cmp.Or(all.Line("E: ", "ERR_", "error code ", "ERR! code ", "ERROR: "), "no output")
	next := "all its output is in " + b.log.file.Name()
	for rule, count := range b.denied() {
		if count > deniedBefore[rule] {
			next = fmt.Sprintf("it was denied a host that `--allow %s` would allow, and all its output is in %s", rule, b.log.file.Name())
		}
	}
	return "", fmt.Errorf("%s failed (%s): %s; %s", s.Label, strings.TrimPrefix(err.Error(), "sh ended with "), reason, next)
}

// denied counts the refusals so far, by the rule that would lift them.
func (b *builder) denied() map[string]int64 {
	counts := map[string]int64{}
	for _, host := range b.traffic.Summary().Hosts {
		if host.Rule != "" {
			counts[host.Rule] += host.Count
		}
	}
	return counts
}

func (b *builder) seal(ctx context.Context) (kept []string, err error) {
	defer b.show("saving the project's set-up")()
	reply, err := b.guest.Ask(ctx, wire.Request{Seal: &wire.Seal{Survey: true}})
	if err == nil {
		for folder := range strings.SplitSeq(string(reply.Content), "\x00") {
			if len(kept) < maxKept && b.mayKeep(folder) {
				kept = append(kept, folder)
			}
		}
		_, err = b.guest.Ask(ctx, wire.Request{Seal: &wire.Seal{Keep: kept}})
	}
	if err != nil {
		return nil, fmt.Errorf("save the project's set-up: %w; if its disk is full, raise --disk", err)
	}
	return kept, nil
}

// A buildLog keeps the start of the output, without the bytes that would steer a terminal.
type buildLog struct {
	file *os.File
	size int
}

func (l *buildLog) Write(p []byte) (int, error) {
	plain := slices.DeleteFunc(slices.Clone(p[:min(len(p), maxLog-l.size)]), func(c byte) bool {
		return c != '\n' && c != '\t' && (c < ' ' || c > '~')
	})
	l.size += len(plain)
	_, _ = l.file.Write(plain) // a full disk shows soon enough
	return len(p), nil
}
