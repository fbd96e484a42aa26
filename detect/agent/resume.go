package agent

import (
	"slices"
	"strings"
)

// Resume says how to make an agent continue its latest conversation.
type Resume struct {
	// Args go first, or last if the command line starts with one of Batch.
	Args []string
	// Batch lists the subcommands that, like the Headless flags, need a prompt.
	Batch []string
	// Own lists the flags and subcommands with which the user picks a conversation.
	Own []string
	// These tell a prompt from a flag's value: Switches take no value, Lists take
	// any number, and every other flag takes one.
	Switches, Lists []string
	// Prompts are the flags whose value is the prompt, for an agent that takes none
	// after "--". A headless run uses the first, and any other the last.
	Prompts []string
}

func claudeResume() Resume {
	return Resume{
		Args: []string{"--continue"},
		Own:  []string{"--continue", "-c", "--resume", "-r", "--session-id"},
		Switches: []string{
			"--print", "-p", "--continue", "-c", "--verbose", "--dangerously-skip-permissions", "--allow-dangerously-skip-permissions",
			"--include-partial-messages", "--strict-mcp-config", "--fork-session", "--ide", "--bare", "--chrome", "--no-chrome",
		},
		Lists: []string{
			"--add-dir", "--allowedTools", "--allowed-tools", "--disallowedTools", "--disallowed-tools",
			"--tools", "--mcp-config", "--betas", "--file",
		},
	}
}

func codexResume() Resume {
	return Resume{
		Args:  []string{"resume", "--last"},
		Batch: []string{"exec", "e"},
		Own:   []string{"resume", "fork", "--last"},
		Switches: []string{
			"--last", "--json", "--oss", "--search", "--full-auto", "--yolo", "--skip-git-repo-check", "--no-alt-screen",
			"--dangerously-bypass-approvals-and-sandbox", "--approve-for-me",
		},
		Lists: []string{"--image", "-i"},
	}
}

// continuePrompt is the prompt for a run that cannot do without one.
const continuePrompt = "Continue where you left off."

// Again turns the arguments that began a conversation into ones that continue
// it. The first prompt has had its answer, so prompt, which may be empty, takes its place.
func (r Resume) Again(c CommandLine, args []string, prompt string) []string {
	if len(r.Args) == 0 || c.Manages(args) {
		return args
	}
	batch, flags, _ := r.split(args)
	if prompt == "" && (batch != nil || HasFlag(args, c.Headless)) {
		prompt = continuePrompt
	}
	for i := len(flags) - 1; i >= 0; i-- {
		if slices.Contains(r.Prompts, flags[i]) {
			flags = slices.Delete(flags, i, min(i+2, len(flags)))
		} else if HasFlag(flags[i:i+1], r.Prompts) {
			flags = slices.Delete(flags, i, i+1)
		}
	}
	switch {
	case prompt == "":
		return r.join(batch, flags, nil)
	case batch != nil || len(r.Prompts) == 0:
		return r.join(batch, flags, []string{prompt})
	case HasFlag(args, c.Headless):
		return r.join(nil, append(flags, r.Prompts[0]+"="+prompt), nil)
	}
	return r.join(nil, append(flags, r.Prompts[len(r.Prompts)-1]+"="+prompt), nil)
}

// Interactive reports whether args start a session that reads prompts from its terminal.
func (r Resume) Interactive(c CommandLine, args []string) bool {
	batch, _, words := r.split(args)
	bare := len(words) > 0 && slices.Contains(c.Bare, words[0])
	return batch == nil && !bare && !HasFlag(args, c.Headless) && !c.Manages(args)
}

// Continuing makes arguments that the user has just typed continue the latest
// conversation, unless they choose one themselves.
func (r Resume) Continuing(c CommandLine, args []string) []string {
	chosen := slices.ContainsFunc(args, func(arg string) bool { return slices.Contains(r.Own, arg) })
	if len(r.Args) == 0 || chosen || HasFlag(args, r.Own) || c.Manages(args) {
		return args
	}
	batch, flags, words := r.split(args)
	if batch == nil && len(r.Prompts) > 0 {
		return slices.Concat(r.Args, args)
	}
	return r.join(batch, flags, words)
}

// split leaves out whatever picked a conversation.
func (r Resume) split(args []string) (batch, flags, words []string) {
	for i := 0; i < len(args); i++ {
		arg := args[i]
		switch {
		case arg == "--":
			return batch, flags, append(words, args[i+1:]...)
		case !isFlag(arg) && batch == nil && words == nil && slices.Contains(r.Batch, arg):
			batch = []string{arg}
		case !isFlag(arg):
			words = append(words, arg)
		default:
			start := i
			for more := !slices.Contains(r.Switches, arg) && !strings.Contains(arg, "="); more && i+1 < len(args) && !isFlag(args[i+1]); i++ {
				more = slices.Contains(r.Lists, arg)
			}
			if !HasFlag([]string{arg}, r.Own) {
				flags = append(flags, args[start:i+1]...)
			}
		}
	}
	return batch, flags, words
}

func isFlag(arg string) bool { return len(arg) > 1 && arg[0] == '-' }

func (r Resume) join(batch, flags, words []string) []string {
	if len(words) > 0 {
		words = append([]string{"--"}, words...)
	}
	if batch != nil {
		return slices.Concat(batch, flags, r.Args, words)
	}
	return slices.Concat(r.Args, flags, words)
}
