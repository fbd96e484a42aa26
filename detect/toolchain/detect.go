package toolchain

import (
	"bytes"
	"cmp"
	"encoding/json"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
)

// A Tool is a language, or a package manager of Node's.
type Tool string

// The tools.
const (
	Go     Tool = "Go"
	Node   Tool = "Node"
	Python Tool = "Python"
	Rust   Tool = "Rust"
	Npm    Tool = "npm"
	Pnpm   Tool = "pnpm"
	Yarn   Tool = "yarn"
)

// Needs is what a project asks of its machine.
type Needs struct {
	// Tools has a key for each tool in use, with what is asked of it. The first Ask is the one to meet.
	Tools map[Tool][]Ask
	// Named holds the first version that is asked of a tool by a name, such as nightly, and so by no Ask.
	Named    map[Tool]Named
	Installs []Install
}

// An Install is a shell command that installs the dependencies of one folder.
type Install struct{ Dir, Command string }

// maxManifest bounds what is read of one file.
const maxManifest = 8 << 20

// A detector takes what it can of a file that is unreadable or malformed: the language's own tools explain the fault.
type detector struct {
	Needs
	project   fs.FS
	manifests []string
}

// Detect reads the files that [Manifests] listed. One that is malformed still
// shows which language it is for; the language's own tools will explain the fault.
func Detect(project fs.FS, manifests []string) Needs {
	d := &detector{Needs: Needs{Tools: map[Tool][]Ask{}, Named: map[Tool]Named{}}, project: project, manifests: manifests}
	for _, file := range manifests {
		d.readVersions(file)
		d.readLockfile(file)
	}
	for tool, asks := range d.Tools {
		// An exact version goes before a minimum, a higher minimum before a lower,
		// and a file before a guess. Otherwise the file nearest to the top wins.
		slices.SortStableFunc(asks, func(a, b Ask) int {
			if a.OrNewer && b.OrNewer {
				return compare(b.Version, a.Version)
			}
			return cmp.Compare(a.rank(), b.rank())
		})
		// The go command refuses a module that is newer than itself.
		if i := slices.IndexFunc(asks, func(a Ask) bool { return a.OrNewer }); tool == Go && i > 0 {
			if pin := asks[0]; pin.Accepts(asks[i].Version) || compare(pin.Version, asks[i].Version) < 0 {
				asks[0], asks[i] = asks[i], pin
			}
		}
	}
	return d.Needs
}

func (a Ask) rank() int {
	switch {
	case a.File == "":
		return 3
	case a.OrNewer:
		return 2
	case path.Base(a.File) == "package.json":
		return 1
	}
	return 0
}

func (d *detector) read(name string) []byte {
	file, err := d.project.Open(name)
	if err != nil {
		return nil
	}
	defer file.Close()
	content, _ := io.ReadAll(io.LimitReader(file, maxManifest))
	return bytes.TrimPrefix(content, []byte("\ufeff"))
}

// lines returns the words of each line that has any, without comments.
func (d *detector) lines(file string) (lines [][]string) {
	for line := range strings.Lines(string(d.read(file))) {
		line, _, _ = strings.Cut(line, "#")
		if words := strings.Fields(line); len(words) > 0 {
			lines = append(lines, words)
		}
	}
	return lines
}

func (d *detector) need(tool Tool, version, file string) {
	asks := d.Tools[tool]
	if ask, ok := parseAsk(version, file); ok {
		asks = append(asks, ask)
	} else if _, earlier := d.Named[tool]; !earlier && isName(version) {
		d.Named[tool] = Named{version, file}
	}
	d.Tools[tool] = asks
	if tool == Npm || tool == Pnpm || tool == Yarn {
		d.need(Node, "", "")
	}
}

func (d *detector) readVersions(file string) {
	firstWord := func(tool Tool) {
		if lines := d.lines(file); len(lines) > 0 {
			d.need(tool, lines[0][0], file)
		}
	}
	switch path.Base(file) {
	case ".go-version":
		firstWord(Go)
	case ".nvmrc", ".node-version":
		firstWord(Node)
	case ".python-version":
		firstWord(Python)
	case ".tool-versions":
		tools := map[string]Tool{"go": Go, "golang": Go, "node": Node, "nodejs": Node, "python": Python, "rust": Rust, "pnpm": Pnpm, "yarn": Yarn}
		for _, words := range d.lines(file) {
			if tool, known := tools[words[0]]; known && len(words) > 1 {
				d.need(tool, words[1], file)
			}
		}
	case "go.mod", "go.work":
		d.need(Go, "", file)
		for _, words := range d.lines(file) {
			if len(words) > 1 && (words[0] == "go" || words[0] == "toolchain") {
				d.need(Go, ">="+strings.TrimPrefix(words[1], "go"), file)
			}
		}
	case "package.json":
		var manifest struct {
			PackageManager string
			Engines        struct{ Node string }
		}
		_ = json.Unmarshal(d.read(file), &manifest)
		d.need(Node, manifest.Engines.Node, file)
		if name, version, _ := strings.Cut(manifest.PackageManager, "@"); slices.Contains([]Tool{Npm, Pnpm, Yarn}, Tool(name)) {
			d.need(Tool(name), version, file)
		}
	case "pyproject.toml":
		var manifest struct {
			Project struct {
				Python string `toml:"requires-python"`
			}
		}
		_ = toml.Unmarshal(d.read(file), &manifest)
		d.need(Python, manifest.Project.Python, file)
	case "setup.py", "requirements.txt", "Pipfile":
		d.need(Python, "", file)
	case "Cargo.toml":
		var manifest struct {
			Package struct {
				Rust string `toml:"rust-version"`
			}
		}
		_ = toml.Unmarshal(d.read(file), &manifest)
		d.need(Rust, ">="+manifest.Package.Rust, file)
	case "rust-toolchain", "rust-toolchain.toml":
		var manifest struct{ Toolchain struct{ Channel string } }
		if toml.Unmarshal(d.read(file), &manifest) != nil {
			firstWord(Rust)
		}
		d.need(Rust, manifest.Toolchain.Channel, file)
	}
}
