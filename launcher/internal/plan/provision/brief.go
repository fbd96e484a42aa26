package provision

import (
	"fmt"
	"strings"

	"bromure/detect/config"
	"bromure/launcher/internal/agent/personal"
)

// brief tells the agent where it is. What was hidden from it is known only once
// the project is mirrored, and is added then.
func (p *provisioner) brief(own *personal.Setup) string {
	lines := []string{
		"You are in a disposable Debian VM that bromure started, with a copy of the project at its usual path. " +
			"You have sudo, and may install what you need.",
		"Your changes and commits in the project go to the user for review when you finish. Do not push, publish or open a pull request: " +
			"commit or leave the files as they are. Anything outside the project is thrown away.",
		"Network: " + p.reach() + " A refusal says why; if you need that host, ask the user to run `bromure allow HOST`.",
		"The user's other files, keys and logins are not here. A value that holds `bromure-placeholder` works only with its own service.",
	}
	for _, server := range own.Bridges {
		lines = append(lines, fmt.Sprintf("The MCP server %s runs on the user's real machine, and what it does is not reviewed.", server.Name))
	}
	return "# Where you are\n\n- " + strings.Join(lines, "\n- ") + "\n"
}

func (p *provisioner) reach() string {
	network := p.Config.Network
	text := map[config.Preset]string{
		config.PresetNone:    "none.",
		config.PresetAgent:   "your model's API alone, so no package can be installed.",
		config.PresetDefault: "your model's API, and downloads only from package registries, the big code hosts and documentation sites.",
		config.PresetOpen:    "any public address, over TCP.",
	}[network.Preset]
	for _, list := range []struct {
		label string
		rules []config.Rule
	}{{"Also allowed", network.Allow}, {"Also allowed for downloads", network.AllowRead}, {"Refused", network.Deny}} {
		const mostNamed = 20
		var names []string
		for _, rule := range list.rules[:min(len(list.rules), mostNamed)] {
			names = append(names, rule.String())
		}
		if len(list.rules) > mostNamed {
			names = append(names, "and more")
		}
		if len(names) > 0 {
			text += fmt.Sprintf(" %s: %s.", list.label, strings.Join(names, ", "))
		}
	}
	return text
}
