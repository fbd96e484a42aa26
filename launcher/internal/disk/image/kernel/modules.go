package kernel

import (
	"bytes"
	"context"
	"debug/elf"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
)

// Modules describes a kernel's folder under /usr/lib/modules.
type Modules struct {
	files          fs.FS
	all            []*module // by path
	byName         map[string]*module
	builtIn        []string
	builtInAliases [][2]string // alias, module
}

type module struct {
	name, path string
	depends    []string
	aliases    []string
	softDeps   []string
}

// ReadModules reads what each module in a kernel's folder says of itself.
func ReadModules(ctx context.Context, folder fs.FS) (*Modules, error) {
	m := &Modules{files: folder, byName: map[string]*module{}}
	err := fs.WalkDir(folder, ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() && strings.Contains(entry.Name(), ".ko") {
			found := &module{name: moduleName(name), path: name}
			m.all, m.byName[found.name] = append(m.all, found), found
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(runtime.GOMAXPROCS(0))
	for _, found := range m.all {
		group.Go(func() error {
			if err := ctx.Err(); err != nil {
				return err
			}
			if err := m.describe(found); err != nil {
				return fmt.Errorf("read the kernel module %s: %w", found.name, err)
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return m, m.readBuiltIn()
}

func (m *Modules) readBuiltIn() error {
	list, err := fs.ReadFile(m.files, "modules.builtin")
	if err != nil {
		return err
	}
	for name := range strings.FieldsSeq(string(list)) {
		m.builtIn = append(m.builtIn, moduleName(name))
	}
	info, err := fs.ReadFile(m.files, "modules.builtin.modinfo")
	for record := range strings.SplitSeq(string(info), "\x00") {
		if name, alias, ok := strings.Cut(record, ".alias="); ok {
			m.builtInAliases = append(m.builtInAliases, [2]string{alias, name})
		}
	}
	return err
}

// moduleName takes a name or a path. Dashes and underscores are the same in it.
func moduleName(file string) string {
	name, _, _ := strings.Cut(path.Base(file), ".")
	return strings.ReplaceAll(name, "-", "_")
}

func (m *Modules) describe(found *module) error {
	object, err := m.Object(found.name)
	if err != nil {
		return err
	}
	file, err := elf.NewFile(bytes.NewReader(object))
	if err != nil {
		return err
	}
	section := file.Section(".modinfo")
	if section == nil {
		return errors.New("it has no .modinfo section")
	}
	info, err := section.Data()
	for record := range strings.SplitSeq(string(info), "\x00") {
		switch key, value, _ := strings.Cut(record, "="); {
		case value == "":
		case key == "depends":
			for name := range strings.SplitSeq(value, ",") {
				found.depends = append(found.depends, moduleName(strings.Clone(name)))
			}
		case key == "alias":
			found.aliases = append(found.aliases, value)
		case key == "softdep":
			found.softDeps = append(found.softDeps, value)
		}
	}
	return err
}

// Object returns a module's file, uncompressed. The name is one from LoadOrder.
func (m *Modules) Object(name string) ([]byte, error) {
	data, err := fs.ReadFile(m.files, m.byName[name].path)
	if err != nil {
		return nil, err
	}
	return unpack(data)
}

// LoadOrder returns the wanted modules that are not built in, each after those
// that it depends on.
func (m *Modules) LoadOrder(wanted ...string) ([]string, error) {
	var order []string
	seen := map[string]bool{}
	var visit func(names []string) error
	visit = func(names []string) error {
		for _, name := range names {
			name = moduleName(name)
			found := m.byName[name]
			if seen[name] || (found == nil && slices.Contains(m.builtIn, name)) {
				continue
			}
			if found == nil {
				return fmt.Errorf("the Debian kernel has no %s driver; upgrade bromure", name)
			}
			seen[name] = true
			if err := visit(found.depends); err != nil {
				return err
			}
			order = append(order, name)
		}
		return nil
	}
	err := visit(wanted)
	return order, err
}
