package cli

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"bromure/launcher"
	"bromure/sync/apply"
	"bromure/sync/history"
	"bromure/sync/land"
)

type applyOptions struct {
	// paths are relative to the project. With none, the selection is applied.
	paths                 []string
	branch, worktree      string
	tags, here, yes, json bool
	// unreviewed lands the last export whatever was shown before it.
	unreviewed bool
}

func (a *app) applyCommand() *cobra.Command {
	var options applyOptions
	command := &cobra.Command{
		Use:   "apply [SANDBOX] [--branch NAME] [-- PATH...]",
		Short: "Apply pending changes to the project, or import commits as a branch",
		Long: `Apply a sandbox's pending changes, merged with what you have changed since.

Guarded paths, which your machine would run by itself, and ignored output land
only if you name them. The exit status is 1 if something was held back.`,
		DisableFlagsInUseLine: true,
		RunE: func(command *cobra.Command, args []string) error {
			var paths []string
			if dash := command.ArgsLenAtDash(); dash >= 0 {
				args, paths = args[:dash], args[dash:]
			}
			switch {
			case len(args) > 1:
				return usageError("paths go after --, as in `bromure apply -- %s`", args[len(args)-1])
			case command.Flags().Changed("branch") && (options.branch == "" || len(paths) > 0):
				return usageError("--branch takes a name and no paths, since it imports whole commits")
			case options.tags && len(paths) > 0:
				return usageError("--tags takes no paths, since it imports whole commits")
			case options.worktree != "" && (options.tags || options.branch != ""):
				return usageError("--worktree picks files, and an import takes none; leave one of them out")
			case options.here && len(args) == 0:
				return usageError("--here needs a sandbox from `bromure ls`, as in `bromure apply SANDBOX --here`")
			}
			sandbox, err := a.sandbox(command.Context(), args, choice{prefer: undecided, careful: true, lands: true})
			if err == nil && options.here {
				err = a.bringHere(sandbox)
			}
			if err != nil {
				return err
			}
			if options.paths, err = projectPaths(sandbox.Project().Root, paths); err != nil {
				return err
			}
			if err := a.refreshUnlessShown(command.Context(), sandbox); err != nil {
				return err
			}
			if options.branch != "" || options.tags {
				return a.importCommits(command.Context(), sandbox, options)
			}
			return a.apply(command.Context(), sandbox, options)
		},
	}
	command.Flags().StringVar(&options.branch, "branch", "", "import the agent's commits as the new branch `NAME`, and change no file")
	command.Flags().BoolVar(&options.tags, "tags", false, "import the agent's tags, and make no branch")
	command.Flags().StringVar(&options.worktree, "worktree", "", "apply only what is not committed in the agent's worktree `NAME`")
	command.Flags().BoolVar(&options.here, "here", false, "land the sandbox's work in the current project from now on")
	command.Flags().BoolVar(&options.yes, "yes", false, "with --branch or --tags, import commits that hold guarded or rejected content")
	command.Flags().BoolVar(&options.json, "json", false, "print what was done as a JSON object")
	return command
}

func (a *app) bringHere(sandbox *launcher.Sandbox) error {
	p, err := a.project()
	if err != nil {
		return err
	}
	sandbox.MoveTo(p)
	return sandbox.Settle()
}

// projectPaths reads paths as git does: from the current folder if that is in
// the project, and otherwise from the project's top.
func projectPaths(root string, typed []string) ([]string, error) {
	from := root
	if cwd, err := syscall.Getwd(); err == nil {
		if cwd, err = filepath.EvalSymlinks(cwd); err == nil && strings.HasPrefix(cwd, root+"/") {
			from = cwd
		}
	}
	var paths []string
	for _, path := range typed {
		absolute := path
		if !filepath.IsAbs(path) {
			absolute = filepath.Join(from, path)
		}
		relative, err := filepath.Rel(root, absolute)
		if err != nil || path == "" || !filepath.IsLocal(relative) {
			return nil, usageError("%q is not in the project %s; `bromure diff --stat` lists the paths", path, root)
		}
		paths = append(paths, relative)
	}
	return paths, nil
}

func (a *app) apply(ctx context.Context, sandbox *launcher.Sandbox, options applyOptions) error {
	var result apply.Result
	var err error
	if !sandbox.LogOnly() {
		result, err = applyPaths(ctx, sandbox, options)
	}
	speaker(a.say).applied(sandbox, result)
	if err != nil {
		return err
	}
	if len(result.Applied)+len(result.HeldBack) == 0 {
		a.say("sandbox %s has nothing to apply", sandbox.Label())
	}
	switch summary := sandbox.Summary(); {
	case summary.Commits > 0:
		a.say("sandbox %s also holds %s; `bromure apply %[1]s --branch NAME` imports them", sandbox.Label(), count(summary.Commits, "commit"))
	case summary.Tags > 0:
		a.say("sandbox %s also holds %s; `bromure apply %[1]s --tags` imports them", sandbox.Label(), count(summary.Tags, "tag"))
	default:
		a.sayEach(summary.Problems)
	}
	return a.finishWith(result, nil, options.json)
}

// refreshUnlessShown keeps to what diff or review last showed of a running
// sandbox, since its command may have written anything since.
func (a *app) refreshUnlessShown(ctx context.Context, sandbox *launcher.Sandbox) error {
	if work, err := sandbox.Work(); err == nil && work[0].WasShown() && running(sandbox) {
		a.say("sandbox %s is running, so this takes its changes as they were last shown; `bromure diff` reads them again", sandbox.Label())
		return nil
	}
	return sandbox.Refresh(ctx)
}

// adviseOnUnseen adds the next step to a refusal of work that was not shown.
func adviseOnUnseen(err error) error {
	if unseen, ok := errors.AsType[*land.UnseenError](err); ok {
		return fmt.Errorf("%w; run `bromure diff %s` or `bromure review %[2]s` first", err, unseen.Sandbox)
	}
	return err
}

func applyPaths(ctx context.Context, sandbox *launcher.Sandbox, options applyOptions) (apply.Result, error) {
	work, err := sandbox.Work()
	if err != nil {
		return apply.Result{}, err
	}
	if work, err = work.Only(options.worktree); err != nil {
		return apply.Result{}, err
	}
	for i := 0; options.unreviewed && i < len(work); i++ {
		work[i].ShownFile = ""
	}
	result, err := work.Apply(ctx, options.paths)
	return result, adviseOnUnseen(err)
}

func (a *app) importCommits(ctx context.Context, sandbox *launcher.Sandbox, options applyOptions) error {
	none := fmt.Errorf("sandbox %s holds no commits; `bromure apply` without --branch applies its files", sandbox.Label())
	if options.branch == "" {
		none = fmt.Errorf("sandbox %s holds no tags", sandbox.Label())
	}
	if sandbox.LogOnly() {
		return none
	}
	work, err := sandbox.Work()
	if err != nil {
		return err
	}
	commits := work[0].History
	a.sayEach(commits.Problems())
	if len(commits.Tags()) == 0 && (len(commits.Commits()) == 0 || options.branch == "") {
		return none
	}
	view, err := land.Open(ctx, work[0])
	if err != nil {
		return err
	}
	defer view.Close()
	if err := view.CheckCommits(); err != nil {
		return adviseOnUnseen(err)
	}
	concerns := view.Concerns()
	for _, concern := range concerns {
		a.say("commit %.8s has %s: %s", concern.Commit, concern.Path, concern.Reason)
	}
	if len(concerns) > 0 && !options.yes {
		if !a.CanAsk() {
			return errors.New("nothing was imported; read those commits in `bromure review`, or add --yes")
		}
		if agreed, err := a.confirm(ctx, "import them all the same?"); err != nil || !agreed {
			return errors.Join(err, errors.New("nothing was imported"))
		}
	}
	var made []history.Branch
	var notices []string
	if options.branch == "" {
		made, notices, err = view.ImportTags(ctx)
	} else {
		made, notices, err = view.Import(ctx, options.branch)
	}
	a.sayEach(notices)
	speaker(a.say).branches("imported", made)
	if err != nil {
		return err
	}
	if files := sandbox.Summary().Files; files > 0 {
		a.say("the work tree is as it was; sandbox %s keeps its %s until you apply or discard it", sandbox.Label(), count(files, "change"))
	}
	return a.finishWith(apply.Result{}, made, options.json)
}
