package layer

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"bromure/detect/config"
	"bromure/detect/toolchain"
)

// A step is one shell script of a build.
type step struct {
	// Label names it to the user.
	Label, Script string
	// Dir is relative to the project.
	Dir  string
	Root bool
	// Required is set for what the config asks, without which the run does not start.
	Required bool
	// Fallback runs if Script fails, and ends by printing the version that it installed.
	Fallback string
}

const installPackages = `if command -v apt-get >/dev/null; then
	export DEBIAN_FRONTEND=noninteractive
	apt-get update -q
	apt-get install -qy --no-install-recommends -o Dpkg::Options::=--force-unsafe-io -o APT::Keep-Downloaded-Packages=true %[1]s
elif command -v apk >/dev/null; then
	apk add %[1]s
else
	echo "the image has neither apt-get nor apk" >&2
	exit 1
fi`

// Left alone, pnpm would keep its store in the project, which is another file system.
const configurePnpm = `mkdir -p ~/.config/pnpm
echo "store-dir=$HOME/.local/share/pnpm/store" >~/.config/pnpm/rc
echo "storeDir: \"$HOME/.local/share/pnpm/store\"" >~/.config/pnpm/config.yaml
`

// Containers share the guest's network, which is all that leads out, and its
// CAs. There is no systemd for Podman to turn to.
const configurePodman = `mkdir -p /etc/containers/containers.conf.d
cat >/etc/containers/containers.conf.d/bromure.conf <<END
[containers]
netns = "host"
log_driver = "k8s-file"
volumes = ["/etc/ssl/certs/ca-certificates.crt:/etc/ssl/certs/ca-certificates.crt:ro"]
env = ["SSL_CERT_FILE=/etc/ssl/certs/ca-certificates.crt", "NODE_EXTRA_CA_CERTS=/etc/ssl/certs/ca-certificates.crt"]
[engine]
cgroup_manager = "cgroupfs"
events_logger = "file"
END`

func stepsFor(needs toolchain.Needs, settings config.Tools) (steps []step) {
	if len(settings.Packages) > 0 {
		names := strings.Join(settings.Packages, " ")
		steps = append(steps, step{Label: "installing the packages " + shorten(names), Script: fmt.Sprintf(installPackages, names), Root: true, Required: true})
	}
	if slices.Contains(settings.Packages, "podman") {
		steps = append(steps, step{Label: "configuring Podman", Script: configurePodman, Root: true, Required: true})
	}
	for _, manager := range []toolchain.Tool{toolchain.Npm, toolchain.Pnpm, toolchain.Yarn} {
		if asks, needed := needs.Tools[manager]; needed {
			steps = append(steps, managerStep(manager, managerVersion(asks)))
		}
	}
	for _, install := range needs.Installs {
		label := "running `" + install.Command + "`"
		if install.Dir != "." {
			label += " in " + strconv.Quote(install.Dir)
		}
		steps = append(steps, step{Label: label, Script: install.Command, Dir: install.Dir})
	}
	for _, command := range settings.Setup {
		steps = append(steps, step{Label: "running the setup command `" + shorten(command) + "`", Script: command, Required: true})
	}
	return steps
}

func managerStep(manager toolchain.Tool, version string) step {
	major, _, _ := strings.Cut(version, ".")
	name, before, anyVersion := string(manager), "", ""
	switch {
	case manager == toolchain.Yarn && major != "1" && major != "latest":
		name = "@yarnpkg/cli-dist"
	case manager == toolchain.Pnpm:
		before, anyVersion = configurePnpm, "echo manage-package-manager-versions=false >>~/.config/pnpm/rc\n"
	}
	install := `npm install --global --prefix "$HOME/.local" --no-audit --no-fund ` + name + "@"
	return step{
		Label:    fmt.Sprintf("installing %s %s", manager, version),
		Script:   before + install + version,
		Fallback: fmt.Sprintf("%s%s%s || %[2]slatest\ncd /\n%[4]s --version", anyVersion, install, major, manager),
	}
}

func shorten(text string) string {
	const longest = 60
	line, _, more := strings.Cut(strings.TrimSpace(text), "\n")
	if letters := []rune(line); more || len(letters) > longest {
		return string(letters[:min(len(letters), longest)]) + "..."
	}
	return line
}

// stores are where the package managers keep their downloads. A build starts
// with those of the build before it, and with nothing else.
func stores(home string) []string {
	folders := []string{"/var/cache/apt/archives"}
	for _, name := range []string{
		"go/pkg/mod", ".npm/_cacache", ".local/share/pnpm/store", ".cache/yarn", ".yarn/berry/cache",
		".cache/pip", ".cache/uv", ".cargo/registry",
	} {
		folders = append(folders, home+"/"+name)
	}
	return folders
}
