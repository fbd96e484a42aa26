package debian

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"pault.ag/go/debian/dependency"
	"pault.ag/go/debian/version"
)

// Resolve returns, by name, the essential packages, the wanted ones and all that
// they depend on. Of alternatives it takes one that is already chosen, else the
// first that exists. It does not backtrack, which a stable release's base system
// never needs; dpkg checks the result when it configures.
func (x Index) Resolve(wanted []string) ([]Package, error) {
	var chosen []Package
	for _, p := range x.byName {
		if p.Get("Essential") == "yes" && !slices.Contains(wanted, p.Name) {
			chosen = append(chosen, p)
		}
	}
	slices.SortFunc(chosen, byName)
	for _, name := range wanted {
		p, ok := x.byName[name]
		if !ok {
			return nil, lacks(name)
		}
		chosen = append(chosen, p)
	}
	for i := 0; i < len(chosen); i++ {
		needs, err := chosen[i].relations("Pre-Depends", "Depends")
		if err != nil {
			return nil, err
		}
		for _, need := range needs {
			if slices.ContainsFunc(chosen, func(p Package) bool { return p.satisfies(need) }) {
				continue
			}
			p, ok := x.candidate(need)
			if !ok {
				return nil, lacks(fmt.Sprintf("%s, which %s needs", need, chosen[i].Name))
			}
			chosen = append(chosen, p)
		}
	}
	slices.SortFunc(chosen, byName)
	return chosen, nil
}

// Behind returns the package that a metapackage stands for: its dependency
// whose name starts with prefix.
func (x Index) Behind(metapackage, prefix string) (Package, error) {
	needs, err := x.byName[metapackage].relations("Depends")
	if err != nil {
		return Package{}, err
	}
	for _, need := range needs {
		if p, ok := x.candidate(need); ok && strings.HasPrefix(p.Name, prefix) {
			return p, nil
		}
	}
	return Package{}, lacks(metapackage)
}

func lacks(what string) error {
	return fmt.Errorf("the Debian mirror lacks %s; try again later, or name a full mirror in BROMURE_DEBIAN_MIRROR", what)
}

func byName(a, b Package) int { return cmp.Compare(a.Name, b.Name) }

func (x Index) candidate(need dependency.Relation) (Package, bool) {
	for _, option := range need.Possibilities {
		if p, ok := x.byName[option.Name]; ok && p.satisfies(need) {
			return p, true
		}
	}
	for _, p := range slices.SortedFunc(maps.Values(x.byName), byName) {
		if p.satisfies(need) {
			return p, true
		}
	}
	return Package{}, false
}

func (p Package) relations(fields ...string) ([]dependency.Relation, error) {
	var all []dependency.Relation
	for _, field := range fields {
		if text := p.Get(field); text != "" {
			parsed, err := dependency.Parse(text)
			if err != nil {
				return nil, fmt.Errorf("the index entry of %s is broken: %s: %w", p.Name, field, err)
			}
			all = append(all, parsed.Relations...)
		}
	}
	return all, nil
}

func (p Package) satisfies(need dependency.Relation) bool {
	for _, option := range need.Possibilities {
		if p.Name == option.Name && (option.Version == nil || option.Version.SatisfiedBy(p.version())) {
			return true
		}
		if strings.Contains(p.Get("Provides"), option.Name) && p.provides(option) {
			return true
		}
	}
	return false
}

func (p Package) provides(option dependency.Possibility) bool {
	provided, _ := p.relations("Provides") // a broken field provides nothing
	for _, relation := range provided {
		for _, virtual := range relation.Possibilities {
			if virtual.Name != option.Name {
				continue
			}
			if option.Version == nil {
				return true
			}
			if virtual.Version != nil {
				v, err := version.Parse(virtual.Version.Number)
				return err == nil && option.Version.SatisfiedBy(v)
			}
		}
	}
	return false
}
