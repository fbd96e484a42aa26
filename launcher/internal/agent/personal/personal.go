// Package personal reads the set-up of a user's own agent, and works out the copy
// of it that a guest gets: without credentials, and without what cannot work
// there. It never writes to the agent's folders.
//
// Settings files are parsed and rewritten. Folders go into one cached disk
// image, whose parts the guest mounts where the agent looks for them.
package personal

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"bromure/detect/agent"
	"bromure/detect/config"
	"bromure/detect/project"
	"bromure/detect/secret"
	"bromure/guest/wire"
	"bromure/launcher/internal/agent/bridge"
	"bromure/launcher/internal/agent/capability"
	"bromure/launcher/internal/agent/folder"
	"bromure/launcher/internal/agent/mask"
	"bromure/launcher/internal/egress"
	"bromure/sync/mirror"
)

const (
	maxDocument = 64 << 20
	maxScript   = 1 << 20
)

// Input is the host's situation.
type Input struct {
	Profile agent.Profile
	Project project.Project
	Home    string
	// HostPath and GuestPath make one of the profile's paths absolute.
	HostPath, GuestPath func(name string) string
	System              System
	// Args follow the command's name.
	Args []string
	// Provider names the model provider that is in use, if the settings have a table of them.
	Provider string
	// Environ is the host's environment, and Typed the user's --env.
	Environ []string
	Typed   []config.EnvVar
	Getenv  func(string) string
	// Placeholder returns what the guest holds for the secret of that name.
	Placeholder func(name string) string

	// Lent are the user's own secrets, which the guest knows by their placeholders.
	Lent []egress.Secret
	// Hidden are more values that must not enter.
	Hidden []string
	// Hide are the patterns of what the project's mirror hides, which must not come this way either.
	Hide []string
	// Offline leaves remote MCP servers out.
	Offline bool
	// Bridge names the MCP servers to run on the host.
	Bridge []string
	// Capabilities are folders to share, as they were approved.
	Capabilities []*capability.Snapshot
}

// A Setup is what the guest gets.
type Setup struct {
	// Documents are by the profile's path, ready for its own settings on top.
	Documents map[string]agent.Table
	// Instructions is the file of standing instructions, which may be empty.
	Instructions wire.File
	Files        []wire.File
	Disk         Disk
	Env          []string
	// Args are the command's, with the settings in them made fit for the guest.
	Args     []string
	Runtimes []agent.Runtime

	// Variables are keys of the profile's logins that a provider's settings hold.
	// They count as the host's, and are not in Documents.
	Variables map[string]string
	// APIs are the agent's remote servers. Providers serve models, for an agent that uses several.
	APIs, Providers []egress.API
	// ProviderKeys are in the headers for the one provider that is in use.
	ProviderKeys []egress.Secret
	Bridges      []bridge.Server

	// Warnings are for every run, and Remarks need saying only once.
	Warnings, Remarks []string
	// Unmet is a rule of the company's that cannot hold in the guest.
	Unmet error
}

type reader struct {
	Input
	Setup
	scrubber
	// hiddenPath is nil if nothing of the project is hidden.
	hiddenPath func(path string) bool
	// inManaged is set while a company's document is adapted.
	inManaged bool
}

func newReader(in Input) *reader {
	return &reader{
		Input: in, Setup: Setup{Documents: map[string]agent.Table{}, Variables: map[string]string{}},
		hiddenPath: mirror.Hidden(in.Project, in.Hide),
	}
}

// Read leaves out what cannot be used, with a warning. It uses up the choices' layers.
func Read(in Input, choices *Choices) *Setup {
	c := newReader(in)
	c.hidden.Add(in.Hidden...)
	for _, lent := range in.Lent {
		c.hidden.Add(lent.Value)
	}
	personal := in.Profile.Personal
	for _, name := range personal.Copied {
		c.copy(in.HostPath(name), in.GuestPath(name), folder.Options{Entries: true, Dotfiles: true})
	}
	c.adaptLayers(choices)
	c.readInstructions()
	c.addCapabilities()
	for _, name := range personal.Pinned {
		c.inspect(name, filepath.Join(in.Project.Root, name))
	}
	for _, name := range in.Bridge {
		if !slices.ContainsFunc(c.Bridges, func(s bridge.Server) bool { return s.Name == name }) {
			c.warn("your %s settings have no MCP server %q that runs a command, so nothing of that name is bridged", in.Profile.Name, name)
		}
	}

	// Only now is every credential known, and one may be repeated anywhere.
	for _, table := range c.Documents {
		editStrings(table, c.from)
	}
	for _, l := range choices.layers {
		editStrings(l.table, c.from)
	}
	c.rewriteFlags(choices.layers)
	for i := range c.Files {
		c.Files[i].Content = c.fromFile(c.Files[i].Content)
	}
	c.Instructions.Content = c.fromFile(c.Instructions.Content)
	return c.finish()
}

func (c *reader) finish() *Setup {
	c.Disk.hidden = c.hidden
	return &c.Setup
}

// Withhold keeps more credentials off the disk, and returns all that are known.
func (s *Setup) Withhold(values ...string) mask.Values {
	s.Disk.hidden.Add(values...)
	return s.Disk.hidden
}

// hides reports whether a host path is, or leads to, one that the user has hidden in the project.
func (c *reader) hides(name string) bool {
	if c.hiddenPath == nil {
		return false
	}
	resolved, _ := filepath.EvalSymlinks(name) // a missing path is judged by its name
	return slices.ContainsFunc([]string{name, resolved}, func(name string) bool {
		inside, ok := strings.CutPrefix(name, c.Project.Root+"/")
		return ok && c.hiddenPath(inside)
	})
}

// read takes a hidden file for a missing one.
func (c *reader) read(name string, limit int64) ([]byte, error) {
	if c.hides(name) {
		return nil, fs.ErrNotExist
	}
	return folder.Read(name, limit)
}

func (c *reader) warn(format string, args ...any) {
	c.Warnings = addOnce(c.Warnings, fmt.Sprintf(format, args...))
}

func (c *reader) remark(format string, args ...any) {
	c.Remarks = addOnce(c.Remarks, fmt.Sprintf(format, args...))
}

func (c *reader) remarkRemoved(name string, keys []string) {
	if len(keys) > 0 {
		c.remark("%s enters the VM without %s; --secret NAME@HOST lends a credential safely", c.short(name), strings.Join(keys, ", "))
	}
}

func addOnce[T comparable](list []T, item T) []T {
	if slices.Contains(list, item) {
		return list
	}
	return append(list, item)
}

// short writes a host path as the user would.
func (c *reader) short(name string) string {
	if rest, ok := strings.CutPrefix(name, c.Home+"/"); ok {
		return "~/" + rest
	}
	return name
}

func missing(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}

// remove clears away what an earlier run in the same sandbox left at one of the agent's paths.
func (c *reader) remove(guestPath string) {
	if !folder.Holds(c.Project.Root, guestPath) && !folder.Holds(guestPath, c.Project.Root) {
		c.Files = append(c.Files, wire.File{Path: guestPath, Remove: true})
	}
}

// copy puts a host file or folder at guestPath.
func (c *reader) copy(hostPath, guestPath string, links folder.Options) {
	if folder.Holds(c.Project.Root, guestPath) {
		return
	}
	files, err := folder.List(hostPath, links)
	if err != nil {
		c.warn("%s is left out of the VM: %v", c.short(hostPath), err)
	}
	if err != nil || len(files) == 0 {
		c.remove(guestPath)
		return
	}
	if files[0].Path == "." {
		c.copyFile(hostPath, guestPath)
		return
	}
	if folder.Holds(guestPath, c.Project.Root) {
		// The project comes by way of its mirror, less what is hidden.
		files = slices.DeleteFunc(files, func(file folder.File) bool { return folder.Holds(c.Project.Root, file.Source) })
	}
	places := []string{guestPath}
	if hostPath != guestPath && !folder.Holds(c.Project.Root, hostPath) && !folder.Holds(c.Profile.Personal.System.Dir, guestPath) {
		places = append(places, hostPath) // the agent's own files name it by this path
	}
	c.Disk.parts = append(c.Disk.parts, part{files: c.admit(hostPath, files), places: places, writable: true})
}

// admit returns the files of a folder that may enter.
func (c *reader) admit(dir string, files []folder.File) []folder.File {
	resolved, _ := filepath.EvalSymlinks(dir) // a missing path is judged by its name
	return slices.DeleteFunc(files, func(file folder.File) bool {
		name := filepath.Join(dir, file.Path)
		// A marketplace also holds every plugin that is not installed.
		idle := strings.HasPrefix(file.Path, "marketplaces/") || strings.Contains(file.Path, "node_modules/")
		switch {
		case c.hides(name) || c.hides(filepath.Join(resolved, file.Path)):
			return true
		case file.Link != "":
			if _, err := os.Stat(name); err == nil && !idle {
				c.remark("%s is a link that leads out of its folder, so it is left out of the VM", c.short(name))
			}
			return true
		case holdsCredentials(file):
			if !idle {
				c.remark("%s looks as if it held credentials, so it is left out of the VM", c.short(name))
			}
			return true
		case !idle && isConfig(file.Path):
			c.remarkRemoved(name, c.inspect(file.Path, file.Source))
		}
		return false
	})
}

// copyFile reports whether the file could be read, or is in the guest already.
func (c *reader) copyFile(hostPath, guestPath string) bool {
	if c.has(guestPath) {
		return true
	}
	content, err := c.read(hostPath, maxScript)
	if err == nil && isConfig(hostPath) {
		c.remarkRemoved(hostPath, c.inspect(hostPath, hostPath))
	}
	if err == nil {
		content, err = withoutServerSecrets(hostPath, content)
	}
	if err != nil {
		return false
	}
	file := wire.File{Path: guestPath, Content: secret.RedactFile(hostPath, content), Mode: 0o700}
	if !folder.Holds(c.Home, guestPath) {
		file.Root, file.Mode = true, 0o755
	}
	c.Files = append(c.Files, file)
	return true
}

// has reports whether what the host has at a path is at the same path in the guest.
func (c *reader) has(name string) bool {
	return folder.Holds(c.Project.Root, name) ||
		slices.ContainsFunc(c.Files, func(file wire.File) bool { return file.Path == name && !file.Remove }) ||
		slices.ContainsFunc(c.Disk.parts, func(p part) bool {
			return slices.ContainsFunc(p.places, func(place string) bool { return folder.Holds(place, name) })
		})
}

func (c *reader) readInstructions() {
	for _, name := range c.Profile.Personal.Instructions {
		if c.Instructions.Path != "" {
			c.remove(c.Instructions.Path)
		}
		content, err := c.read(c.HostPath(name), maxScript)
		if err != nil && !missing(err) {
			c.warn("your instructions are left out of the VM: %v", err)
		}
		c.Instructions = wire.File{Path: c.GuestPath(name), Content: []byte(config.Text(content))}
		if len(content) > 0 {
			c.copyImports(c.HostPath(name), c.Instructions.Path, c.Instructions.Content)
			return
		}
	}
}

// copyImports brings the Markdown files that instructions name as @PATH.
func (c *reader) copyImports(hostFile, guestFile string, content []byte) {
	for word := range strings.FieldsSeq(string(content)) {
		name, ok := strings.CutPrefix(strings.TrimRight(word, ".,;:)"), "@")
		if !ok || !strings.EqualFold(path.Ext(name), ".md") {
			continue
		}
		hostPath, guestPath := c.absolute(name, filepath.Dir(hostFile)), c.absolute(name, path.Dir(guestFile))
		if !c.has(guestPath) && guestPath != c.Instructions.Path && c.copyFile(hostPath, guestPath) {
			c.copyImports(hostPath, guestPath, c.Files[len(c.Files)-1].Content)
		}
	}
}

func (c *reader) absolute(name, dir string) string {
	for _, home := range []string{"~/", "$HOME/", "${HOME}/"} {
		if rest, ok := strings.CutPrefix(name, home); ok {
			return filepath.Join(c.Home, rest)
		}
	}
	if filepath.IsAbs(name) {
		return filepath.Clean(name)
	}
	return filepath.Join(dir, name)
}
