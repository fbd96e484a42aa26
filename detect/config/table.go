package config

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// A Key is one setting. To add one, give Config a field, add a row to [Keys], and run `make generate`.
type Key struct {
	// Path is its name in a file, where "*" stands for a name that the user chooses.
	// Flag is its name on a command line. Either may be empty.
	Path, Flag string
	// Help has the name of the flag's value in back quotes.
	Help string
	// Example is a value, as TOML.
	Example string
	// Lifelong settings are fixed when a sandbox is made, and so a resume refuses them.
	Lifelong bool

	shape shape
	set   setter
	// tightens reports whether want, which holds this one value and nothing
	// else, is at least as strict as have. Without it, the key needs trust.
	tightens func(have, want *Config, name string) bool
}

// CanTighten reports whether a project's file may use the key, to restrict, before it is trusted.
func (k Key) CanTighten() bool { return k.tightens != nil }

// AddsUp reports whether a later value joins the earlier ones, instead of replacing them.
func (k Key) AddsUp() bool { return k.shape == list && k.Path != "budget" }

// ForCleanUp tells the flags of "bromure gc" from those of a run.
func (k Key) ForCleanUp() bool { return strings.HasPrefix(k.Path, "gc.") }

// The limits of a VM.
const (
	mostCPUs    = 128
	LeastMemory = 256 * MiB
	leastDisk   = 64 * MiB
	mostSize    = 4 * TiB
)

// The defaults of a VM, on a host that has enough.
const (
	DefaultCPUs   = 8
	DefaultMemory = 4 * GiB
	DefaultDisk   = 32 * GiB
)

// Keys is the one table of settings. The files, the flags and the manual all come from it.
func Keys() []Key {
	return slices.Concat(accessKeys(), toolKeys(), machineKeys(), agentKeys(), priceKeys())
}

// KeyOf returns the key that has a flag, named without its dashes.
func KeyOf(flag string) (Key, bool) {
	for _, k := range Keys() {
		if k.Flag == flag && flag != "" {
			return k, true
		}
	}
	return Key{}, false
}

func fileKeys() []Key { return slices.DeleteFunc(Keys(), func(k Key) bool { return k.Path == "" }) }

func accessKeys() []Key {
	return []Key{{
		Path: "network.preset", Flag: "net", Example: `"default"`, tightens: narrowerPreset,
		Help: "what the VM may reach, as a `PRESET`: none, agent, default or open",
		set:  assign(parsePreset, func(c *Config) *Preset { return &c.Network.Preset }),
	}, {
		Path: "network.allow", Flag: "allow", Example: `["example.com"]`, shape: list,
		Help: "also allow `HOST[:PORT]`, which may be a wildcard or a CIDR range",
		set:  addRules(func(c *Config) *[]Rule { return &c.Network.Allow }),
	}, {
		Path: "network.allow_read", Flag: "allow-read", Example: `["example.com"]`, shape: list,
		Help: "allow only downloads from `HOST[:PORT]`",
		set:  addRules(func(c *Config) *[]Rule { return &c.Network.AllowRead }),
	}, {
		Path: "network.deny", Flag: "deny", Example: `["example.com"]`, shape: list, tightens: always,
		Help: "refuse `HOST[:PORT]`, whatever else allows it",
		set:  addRules(func(c *Config) *[]Rule { return &c.Network.Deny }),
	}, {
		Flag: "secret", shape: list, set: addSecret,
		Help: "lend a variable to one host and keep it out of the VM, as `NAME@HOST[:PORT]`",
	}, {
		Path: "secrets.*.hosts", Example: `["api.example.com"]`, shape: list, set: addSecretHost,
		Help: "the hosts that receive the secret",
	}, {
		Path: "secrets.*.env", Example: `"MY_TOKEN"`, set: setSecretEnv,
		Help: "the host's variable that holds it (default: its name)",
	}, {
		Path: "secrets.*.file", Example: `"~/.tokens/example"`, set: setSecretFile,
		Help: "a file that holds it",
	}, {
		Path: "secrets.*.command", Example: `["pass", "example"]`, shape: command, set: addSecretArgument,
		Help: "a command that prints it, as a list of arguments or a string for /bin/sh",
	}, {
		Path: "env", Flag: "env", Example: `["TZ", "CI=1"]`, shape: list, set: setEnv,
		Help: "set `NAME[=VALUE]` in the VM; without a value, take the host's",
	}, {
		Path: "env.*", Example: `"1"`, set: setNamedEnv,
		Help: "set one variable in the VM, from an [env] table",
	}, {
		Path: "include", Flag: "include", Example: `["dist/"]`, shape: list,
		Help: "mirror what matches `PATTERN`, though it would be left out",
		set:  addPattern(func(c *Config) *[]string { return &c.Include }),
	}, {
		Path: "hide", Flag: "hide", Example: `["*.pem"]`, shape: list, tightens: hidesMore,
		Help: "keep what matches `PATTERN` from the VM",
		set:  addPattern(func(c *Config) *[]string { return &c.Hide }),
	}, {
		Path: "capabilities", Flag: "capabilities", Example: `["~/team-skills"]`, shape: list,
		Help: "share the skills or plugins in `DIR` with the agent, read-only",
		set:  addText(func(c *Config) *[]string { return &c.Capabilities }),
	}, {
		Path: "bridge", Flag: "bridge", Example: `["browser"]`, shape: list,
		Help: "run the agent's MCP server `NAME` on the host, outside the VM and the review",
		set:  addText(func(c *Config) *[]string { return &c.Bridge }),
	}, {
		Path: "publish", Flag: "publish", Example: `["3000", "8080:80"]`, shape: list,
		Help: "show the guest's port on the host's loopback, as `[HOSTPORT:]PORT`",
		set:  addForward(func(c *Config) *[]Forward { return &c.Life.Publish }),
	}, {
		Path: "host_ports", Flag: "host-port", Example: `["5432"]`, shape: list,
		Help: "show the host's port on the guest's localhost, as `[HOSTPORT:]PORT`",
		set:  addForward(func(c *Config) *[]Forward { return &c.Life.HostPorts }),
	}}
}

func toolKeys() []Key {
	return []Key{{
		Path: "toolchain", Flag: "toolchain", Example: `"off"`, Lifelong: true, tightens: toolchainOff,
		Help: "provide the project's languages and dependencies by `MODE`: auto, off or rebuild",
		set:  assign(parseToolchain, func(c *Config) *Toolchain { return &c.Tools.Toolchain }),
	}, {
		Path: "packages", Example: `["jq"]`, shape: list, Lifelong: true,
		Help: "Debian packages to install in the project's cached layer",
		set:  func(c *Config, _, text string) error { return c.Tools.addPackages(text) },
	}, {
		Path: "setup", Example: `["make deps"]`, shape: list, Lifelong: true,
		Help: "shell commands that build that layer",
		set:  func(c *Config, _, text string) error { return c.Tools.addSetup(text) },
	}, {
		Path: "image", Flag: "image", Example: `"alpine:3"`, Lifelong: true,
		Help: "take the OCI image `REF` as the root, from a registry or an archive",
		set:  assign(func(text string) (string, error) { return strings.TrimSpace(text), nil }, func(c *Config) *string { return &c.Tools.Image }),
	}}
}

func machineKeys() []Key {
	return []Key{{
		Path: "cpus", Flag: "cpus", Example: `4`,
		Help: fmt.Sprintf("give the VM `N` processors, from 1 to %d (default: the host's, up to %d)", mostCPUs, DefaultCPUs),
		set:  assign(parseCPUs, func(c *Config) *int { return &c.CPUs }),
	}, {
		Path: "memory", Flag: "memory", Example: `"4G"`,
		Help: fmt.Sprintf("give the VM `SIZE` of memory, at least %v (default %v, or half of the host's)", LeastMemory, DefaultMemory),
		set:  assign(sizeBetween(LeastMemory, mostSize), func(c *Config) *Size { return &c.Memory }),
	}, {
		Path: "disk", Flag: "disk", Example: `"32G"`, Lifelong: true,
		Help: fmt.Sprintf("let the sandbox's disk grow to `SIZE`, from %v to %v (default %v)", leastDisk, mostSize, DefaultDisk),
		set:  assign(sizeBetween(leastDisk, mostSize), func(c *Config) *Size { return &c.Disk }),
	}, {
		Path: "timeout", Flag: "timeout", Example: `"2h"`, tightens: shorterTimeout,
		Help: "stop the command after `DURATION`, and keep its work",
		set:  assign(parseTimeout, func(c *Config) *time.Duration { return &c.Timeout }),
	}, {
		Path: "idle", Flag: "idle", Example: `"2h"`,
		Help: "when detached, stop after `DURATION` of doing nothing (default 2h)",
		set:  assign(parseTimeout, func(c *Config) *time.Duration { return &c.Life.Idle }),
	}, {
		Path: "checkpoint", Flag: "checkpoint", Example: `"15m"`,
		Help: "save a checkpoint every `DURATION`",
		set:  assign(parseTimeout, func(c *Config) *time.Duration { return &c.Life.Checkpoint }),
	}, {
		Path: "budget", Flag: "budget", Example: `"5usd"`, shape: list, set: setBudget, tightens: lowerBudget,
		Help: "refuse model calls past `AMOUNT`, such as $5 or 2M tokens",
	}, {
		Path: "accel", Flag: "accel", Example: `"auto"`,
		Help: "run the VM by `MODE`: auto, kvm or tcg (emulation)",
		set:  assign(parseAccel, func(c *Config) *Accel { return &c.Accel }),
	}, {
		Path: "gc.age", Flag: "age", Example: `"7d"`,
		Help: "remove decided sandboxes last used more than `DURATION` ago (default 7d)",
		set:  assign(parseTimeout, func(c *Config) *time.Duration { return &c.Life.Age }),
	}, {
		Path: "gc.size", Flag: "size", Example: `"5G"`,
		Help: "remove the oldest decided sandboxes until the rest fit in `SIZE` (default 5G)",
		set:  assign(parseSizeLimit, func(c *Config) *Size { return &c.Life.Size }),
	}}
}

func agentKeys() []Key {
	one := func(leaf, example, help string, parse parser, field func(*Definition) *string) Key {
		return Key{Path: "agents.*." + leaf, Example: example, Help: help, set: define(parse, func(d *Definition, v string) { *field(d) = v })}
	}
	many := func(leaf, example, help string, parse parser, field func(*Definition) *[]string) Key {
		add := func(d *Definition, v string) { *field(d) = append(*field(d), v) }
		return Key{Path: "agents.*." + leaf, Example: example, Help: help, shape: list, set: define(parse, add)}
	}
	return []Key{
		{Path: "agents.*.version", Example: `"1.2.3"`, set: setAgentVersion, Help: "an exact version, or latest (default: the host's, else the latest)"},
		{Path: "agents.*.prompts", Example: `true`, set: setAgentPrompts, tightens: promptsOn, Help: "keep the agent's own permission prompts and inner sandbox on"},
		one("package", `"tool-linux-{arch}"`, "its npm package, with {arch} for x64 or arm64", parsePackage, func(d *Definition) *string { return &d.Package }),
		one("program", `"bin/tool"`, "the command's path in that package", parseRelative, func(d *Definition) *string { return &d.Program }),
		many("command", `["npx", "-y", "tool"]`, "what runs in the VM, without a package", parseText, func(d *Definition) *[]string { return &d.Command }),
		one("api", `"https://api.example.com/v1"`, "its model's address", parseAPI, func(d *Definition) *string { return &d.API }),
		one("key", `"EXAMPLE_API_KEY"`, "the variable that holds the key", parseVariable, func(d *Definition) *string { return &d.Key }),
		many("flags", `["--yes"]`, "flags that turn its prompts off", parseText, func(d *Definition) *[]string { return &d.Flags }),
		many("env", `["NO_UPDATE=1"]`, "variables to set for it", parseAssignment, func(d *Definition) *[]string { return &d.Env }),
		many("continue", `["--continue"]`, "arguments that continue its latest conversation", parseText, func(d *Definition) *[]string { return &d.Continue }),
		many("instructions", `"~/.tool/AGENTS.md"`, "its standing instructions", parseInHome, func(d *Definition) *[]string { return &d.Instructions }),
		many("settings", `["~/.tool/settings.json"]`, "its settings files", parseInHome, func(d *Definition) *[]string { return &d.Settings }),
		many("files", `["~/.tool/prompts"]`, "other files and folders to copy in", parseInHome, func(d *Definition) *[]string { return &d.Files }),
		one("skills", `"~/.tool/skills"`, "its skills folder", parseInHome, func(d *Definition) *string { return &d.Skills }),
		many("conversations", `["~/.tool/sessions"]`, "folders to keep between runs", parseInHome, func(d *Definition) *[]string { return &d.Conversations }),
		many("pinned", `[".tool"]`, "the project's paths whose changes need approval", parseRelative, func(d *Definition) *[]string { return &d.Pinned }),
	}
}

func priceKeys() []Key {
	price := func(leaf, example, help string, field func(*Price) *float64) Key {
		return Key{Path: "prices.*." + leaf, Example: example, Help: help, set: setPrice(field)}
	}
	return []Key{
		price("input", `3.0`, "a model's dollars a million input tokens (required)", func(p *Price) *float64 { return &p.Input }),
		price("output", `15.0`, "the same for output (required)", func(p *Price) *float64 { return &p.Output }),
		price("cache_read", `0.3`, "the same for cache reads (default: the input price)", func(p *Price) *float64 { return &p.CacheRead }),
		price("cache_write", `3.75`, "the same for cache writes (default: the input price)", func(p *Price) *float64 { return &p.CacheWrite }),
	}
}
