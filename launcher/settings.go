package launcher

import (
	"cmp"
	"slices"

	"bromure/detect/agent"
	"bromure/detect/config"
	"bromure/detect/project"
	"bromure/launcher/internal/agent/capability"
	"bromure/launcher/internal/plan/provision"
	"bromure/launcher/internal/state/trust"
	"bromure/sync/mirror"
)

func (l *Launcher) configOptions(p project.Project) config.Options {
	profiles := agent.Profiles()
	return config.Options{
		ConfigDir: l.dirs.Config, ProjectRoot: p.Root, Home: l.dirs.Home,
		ProfileVariables: agent.Variables(profiles), Agents: agent.Names(profiles),
	}
}

// Config returns the settings for a project: the user's, as much of the
// project's as is trusted, and the saved rules. With the zero Project it
// returns the user's alone.
func (l *Launcher) Config(p project.Project) (config.Config, error) {
	options, approved := l.configOptions(p), &trust.Record{}
	if p.Root != "" {
		content, err := config.ReadProject(p.Root)
		if err != nil {
			return config.Config{}, err
		}
		if approved, err = trust.Load(l.dirs.State, p.Repository()); err != nil {
			return config.Config{}, err
		}
		options.Trusted = approved.Approved(content)
	}
	settings, notices, err := config.Load(options)
	l.notice(notices...)
	settings.Network.Allow = append(settings.Network.Allow, approved.Allow...)
	settings.Include = append(settings.Include, approved.Include...)
	return settings, err
}

// SaveRule allows a host in every later run in the project's repository.
func (l *Launcher) SaveRule(p project.Project, rule config.Rule) error {
	return trust.Update(l.dirs.State, p.Repository(), func(r *trust.Record) { r.SaveRule(rule) })
}

// A ProjectConfig is a project's config file, for the user to judge.
type ProjectConfig struct {
	// Content is nil if there is no such file.
	Content []byte
	// Previous is what was last approved, if anything was.
	Previous []byte
	Trusted  bool
}

// ProjectConfig reads the project's config file, and fails if it is faulty.
func (l *Launcher) ProjectConfig(p project.Project) (ProjectConfig, error) {
	content, err := config.ReadProject(p.Root)
	if content == nil || err != nil {
		return ProjectConfig{}, err
	}
	approved, err := trust.Load(l.dirs.State, p.Repository())
	if err != nil {
		return ProjectConfig{}, err
	}
	found := ProjectConfig{Content: content, Previous: approved.Approved(content), Trusted: approved.Trusts(content)}
	return found, config.CheckProject(content, l.configOptions(p))
}

// Trust approves the very content that the user was shown.
func (l *Launcher) Trust(p project.Project, shown ProjectConfig) error {
	return trust.Update(l.dirs.State, p.Repository(), func(r *trust.Record) { r.Approve(shown.Content) })
}

// Redirects are the variables with which a project's files choose an agent's provider or key.
type Redirects struct {
	// Shown lists them without their credentials, and is empty if none awaits approval.
	Shown   string
	digests []string
}

// Redirects returns those that the user has not approved.
func (l *Launcher) Redirects(p project.Project) (found Redirects, err error) {
	approved, err := trust.Load(l.dirs.State, p.Repository())
	if err != nil {
		return found, err
	}
	for _, profile := range agent.Profiles() {
		own := provision.Redirects(provision.LocalHost(l.dirs), p, profile)
		if digest := own.Digest(); digest != "" && !slices.Contains(approved.Redirects, digest) {
			found.Shown, found.digests = found.Shown+own.String(), append(found.digests, digest)
		}
	}
	return found, nil
}

// ApproveRedirects approves the very values that the user was shown.
func (l *Launcher) ApproveRedirects(p project.Project, shown Redirects) error {
	return trust.Update(l.dirs.State, p.Repository(), func(r *trust.Record) { r.Redirects = append(r.Redirects, shown.digests...) })
}

// Distrust forgets all that was approved, refused or saved for the project's repository.
func (l *Launcher) Distrust(p project.Project) error {
	if err := capability.ForRepository(l.dirs.State, p.Repository()).Forget(); err != nil {
		return err
	}
	return trust.Update(l.dirs.State, p.Repository(), func(r *trust.Record) { *r = trust.Record{} })
}

// IncludePattern returns the pattern for what was typed in the project's current folder.
func IncludePattern(p project.Project, typed string) (string, error) {
	pattern := cmp.Or(mirror.PatternOf(p, typed), typed)
	if err := mirror.CheckInclude(p, pattern); err != nil {
		return "", &UsageError{err.Error()}
	}
	return pattern, nil
}

// SaveIncludes changes what every later run in the project's repository includes, and returns all of that.
func (l *Launcher) SaveIncludes(p project.Project, add, remove []string) (all []string, err error) {
	err = trust.Update(l.dirs.State, p.Repository(), func(r *trust.Record) {
		r.Include = slices.DeleteFunc(r.Include, func(have string) bool { return slices.Contains(add, have) || slices.Contains(remove, have) })
		r.Include = append(r.Include, add...)
		all = r.Include
	})
	return all, err
}
