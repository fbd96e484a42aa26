package config

import (
	"errors"
	"fmt"
	"strings"
	"unicode"
)

// Tools says what the guest has beside the base system.
type Tools struct {
	Toolchain Toolchain
	// Packages are the system's packages to install, and Setup the shell commands to run after that.
	Packages, Setup []string
	// Image is an OCI image for the root: a reference, or an archive's path.
	Image string
}

// Toolchain says whether a project's languages are detected and provided.
type Toolchain string

// The zero Toolchain is ToolchainAuto. ToolchainRebuild also passes over what is cached.
const (
	ToolchainAuto    Toolchain = "auto"
	ToolchainOff     Toolchain = "off"
	ToolchainRebuild Toolchain = "rebuild"
)

func parseToolchain(text string) (Toolchain, error) {
	switch strings.ToLower(strings.TrimSpace(text)) {
	case "true", "on":
		return ToolchainAuto, nil
	case "false", "none":
		return ToolchainOff, nil
	}
	return parseChoice(text, "a toolchain mode", []Toolchain{ToolchainAuto, ToolchainOff, ToolchainRebuild})
}

func (t *Tools) addPackages(text string) error {
	names := strings.FieldsFunc(text, func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
	if len(names) == 0 {
		return errors.New("the value is empty; name a package or remove it")
	}
	for _, name := range names {
		odd := func(r rune) bool {
			return r > unicode.MaxASCII || !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("+-.:=_~", r)
		}
		if name[0] == '-' || strings.ContainsFunc(name, odd) {
			return fmt.Errorf("%s is not a package's name; write it as apt-get install takes it", quote(name))
		}
		t.Packages = addOnce(t.Packages, name)
	}
	return nil
}

func (t *Tools) addSetup(text string) error {
	if strings.TrimSpace(text) == "" || strings.ContainsRune(text, 0) {
		return fmt.Errorf("%s is not a command; write one for the shell, or remove it", quote(text))
	}
	t.Setup = append(t.Setup, strings.ReplaceAll(text, "\r\n", "\n"))
	return nil
}
