package cli

import (
	"cmp"
	"context"
	"errors"

	"github.com/spf13/cobra"

	"bromure/cmd/internal/review"
	"bromure/detect/config"
	"bromure/launcher"
)

func (a *app) reviewCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "review [SANDBOX]",
		Short: "Choose the files and hunks to apply, on a full screen",
		Args:  cobra.MaximumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			if !a.CanAsk() {
				return usageError("the review needs a terminal; use `bromure diff` and `bromure apply`")
			}
			sandbox, err := a.sandbox(command.Context(), args, choice{prefer: undecided, careful: true, lands: true})
			if err != nil {
				return err
			}
			if err := sandbox.Refresh(command.Context()); err != nil {
				return err
			}
			return a.review(command.Context(), sandbox)
		},
	}
}

const stopsForFeedback = "The running command is stopped, and the agent resumes here with it as its next prompt."

func (a *app) review(ctx context.Context, sandbox *launcher.Sandbox) error {
	if summary := sandbox.Summary(); describePending(summary) == "" && summary.State != launcher.Running {
		a.sayEach(summary.Problems)
		a.say("sandbox %s has no pending changes", sandbox.Label())
		return nil
	}
	effect := "The sandbox resumes with it as the agent's next prompt."
	if running(sandbox) {
		effect = stopsForFeedback
	}
	outcome, err := a.showReview(ctx, sandbox, effect)
	sayReviewed(a.say, sandbox, outcome)
	if outcome.Feedback != "" && err == nil {
		if err := sandbox.Stop(ctx); err != nil && !errors.Is(err, launcher.ErrNotRunning) {
			return err
		}
		// The resumed run has had its own ending, which replaces that of any run before it.
		return cmp.Or(ownFailure(a.resume(ctx, sandbox, runOptions{feedback: outcome.Feedback}, nil)), error(&exit{}))
	}
	if summary := sandbox.Summary(); summary.State != launcher.Decided || len(outcome.Applied) == 0 {
		a.sayKept(sandbox)
	}
	return err
}

// A liveReview is opened over a running command.
type liveReview struct {
	*attachment
	ctx     context.Context
	process *launcher.Process
}

// Open shows the review, and returns the feedback
// if that can be typed to it. Otherwise the command is stopped, for a resume.
// What there is to say waits until the command has given the screen up.
func (at liveReview) Open() (prompt string) {
	ctx, process := at.ctx, at.process
	quiet := at.sandbox.Reporting(nil)
	var outcome review.Outcome
	err := quiet.Refresh(ctx)
	if err == nil {
		effect := stopsForFeedback
		if quiet.TakesTyping() {
			effect = "It is typed to the running agent as its next prompt."
		}
		outcome, err = at.showReview(ctx, quiet, effect)
	}
	sayReviewed(at.sayLater, at.sandbox, outcome)
	if err != nil && ctx.Err() == nil {
		at.sayLater("the review failed: %v", err)
	}
	if err != nil || outcome.Feedback == "" {
		return ""
	}
	// The agent may have ended behind the review.
	if quiet.TakesTyping() && process.Alive() {
		return outcome.Feedback
	}
	at.feedback = outcome.Feedback
	_ = at.client.Park() // if this fails, it has ended by itself
	return ""
}

// Typed drops the comments only if the agent was there to read them.
func (at liveReview) Typed(failure error) {
	if failure != nil || !at.process.Alive() {
		at.sayLater("the feedback may not have reached the agent, so your comments are kept; R in the review sends them again")
	} else if err := review.Delivered(at.sandbox.FeedbackFile()); err != nil {
		at.sayLater("the next review cannot mark what is new: %v", err)
	}
}

func (a *app) showReview(ctx context.Context, sandbox *launcher.Sandbox, feedbackEffect string) (review.Outcome, error) {
	work, err := sandbox.Work()
	if err := errors.Join(err, sandbox.Hold()); err != nil {
		return review.Outcome{}, err
	}
	a.endProgress()
	defer a.tracer.hold()()
	options := review.Options{
		Input: a.In, Output: a.Err,
		Branch: "bromure/" + sandbox.Label(), Log: sandbox.Log,
		Allow: func(ctx context.Context, text string) error {
			rule, err := config.ParseRule(text)
			if err != nil {
				return err
			}
			if err := allowNow(ctx, sandbox, rule); err != nil && !errors.Is(err, launcher.ErrNotRunning) {
				return err
			}
			return a.SaveRule(sandbox.Project(), rule)
		},
	}
	if sandbox.HasAgent() {
		options.Comments, options.FeedbackEffect = sandbox.FeedbackFile(), feedbackEffect
	}
	if running(sandbox) {
		options.SendEdits = func(ctx context.Context, progress func(string, int64, int64)) (string, error) {
			return sandbox.Reporting(progress).SendEdits(ctx)
		}
	}
	return review.RunEach(ctx, work, options)
}

func sayReviewed(say speaker, sandbox *launcher.Sandbox, outcome review.Outcome) {
	for _, rule := range outcome.Allowed {
		say("%s is now allowed in this repository", rule)
	}
	say.applied(sandbox, outcome.Result)
	say.branches("imported", outcome.Imported)
	say.branches("fast-forwarded", outcome.Moved)
}
