package layer

import (
	"fmt"
	"maps"
	"slices"

	"bromure/detect/toolchain"
)

// namedNotices says what stands in for each version that was asked for by a name.
func namedNotices(needs toolchain.Needs, languages map[toolchain.Tool]string) (lines []string) {
	for _, tool := range slices.Sorted(maps.Keys(needs.Named)) {
		used, isLanguage := languages[tool]
		if !isLanguage {
			used = managerVersion(needs.Tools[tool])
		}
		if named := needs.Named[tool]; used != named.Name {
			lines = append(lines, fmt.Sprintf("using %s %s where %s asks for %s", tool, used, named.File, named.Name))
		}
	}
	return lines
}

func managerVersion(asks []toolchain.Ask) string {
	if len(asks) == 0 {
		return "latest"
	}
	return asks[0].Version
}
