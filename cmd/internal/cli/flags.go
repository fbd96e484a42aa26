package cli

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"bromure/detect/config"
	"bromure/launcher"
)

// settingFlags are the flags that override the config, in the order given.
type settingFlags struct {
	given []launcher.Flag
}

// addFlags adds those of a run.
func (s *settingFlags) addFlags(command *cobra.Command) {
	s.addWhere(command, func(k config.Key) bool { return !k.ForCleanUp() })
}

func (s *settingFlags) addWhere(command *cobra.Command, wanted func(config.Key) bool) {
	for _, k := range config.Keys() {
		if k.Flag == "" || !wanted(k) {
			continue
		}
		command.Flags().Func(k.Flag, k.Help, func(value string) error {
			value, err := anchor(k.Flag, value)
			s.given = append(s.given, launcher.Flag{Name: k.Flag, Value: value})
			return err
		})
	}
}

// anchor makes a typed path absolute, since a resume may be asked for from another folder.
func anchor(flag, value string) (string, error) {
	_, missing := os.Lstat(value)
	isPath := missing == nil && strings.Contains(strings.TrimSuffix(value, "/"), "/")
	switch {
	case flag == "capabilities" && value != "" && !strings.HasPrefix(value, "~/"):
		return filepath.Abs(value)
	case flag == "include" && isPath && !filepath.IsAbs(value):
		here, err := os.Getwd()
		if err == nil {
			here, err = filepath.EvalSymlinks(here)
		}
		return filepath.Join(here, value), err
	}
	return value, nil
}

func (s *settingFlags) applyTo(settings *config.Config) error {
	for _, flag := range s.given {
		if err := settings.Set(flag.Name, flag.Value); err != nil {
			return &exit{statusUsage, err}
		}
	}
	return nil
}
