package config

import (
	"strings"
	"time"
)

// These decide what a project file may do before it is trusted.

func always(_, _ *Config, _ string) bool { return true }

func narrowerPreset(have, want *Config, _ string) bool {
	return !want.Network.Preset.widerThan(have.Network.Preset)
}

// hidesMore refuses a negated pattern, which would show what the user hid.
func hidesMore(_, want *Config, _ string) bool {
	return !strings.HasPrefix(strings.TrimSpace(want.Hide[0]), "!")
}

func shorterTimeout(have, want *Config, _ string) bool {
	return within(want.Timeout, have.Timeout)
}

func lowerBudget(have, want *Config, _ string) bool {
	switch {
	case want.Budget.Tokens > 0:
		return within(want.Budget.Tokens, have.Budget.Tokens)
	case want.Budget.Dollars > 0:
		return within(want.Budget.Dollars, have.Budget.Dollars)
	}
	return have.Budget == Budget{}
}

func toolchainOff(_, want *Config, _ string) bool { return want.Tools.Toolchain == ToolchainOff }

func promptsOn(have, want *Config, name string) bool {
	return want.Agents[name].Prompts || !have.Agents[name].Prompts
}

// within compares two limits, of which zero means none.
func within[T int64 | float64 | time.Duration](want, have T) bool {
	return have == 0 || want > 0 && want <= have
}
