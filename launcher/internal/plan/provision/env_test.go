package provision

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"bromure/detect/config"
	"bromure/launcher/internal/egress"
)

func TestOnlyNamedVariablesEnter(t *testing.T) {
	env := []string{"AWS_SECRET_ACCESS_KEY=REAL-SECRET", "ANTHROPIC_API_KEY=REAL-SECRET", "ANTHROPIC_MODEL=m", "WANTED=yes", "HTTPS_PROXY=http://u:REAL-SECRET@p"}
	in := input(t, "make test", env...)
	in.Config.Env = []config.EnvVar{{Name: "WANTED", FromHost: true}, {Name: "UNSET", FromHost: true}, {Name: "GIVEN", Value: " a=b"}}
	p := plan(t, in)
	if !slices.Equal(p.Env, []string{"WANTED=yes", "GIVEN= a=b"}) || !slices.Equal(p.Args, in.Args) || len(p.Egress.APIs)+len(p.Notices) > 0 {
		t.Errorf("plan = %+v", p)
	}

	in = input(t, "claude", env...)
	in.Config.Env = []config.EnvVar{{Name: "DISABLE_AUTOUPDATER", Value: "0"}, {Name: "ANTHROPIC_BASE_URL", Value: "http://localhost:4000"}}
	p = plan(t, in)
	for name, want := range map[string]string{
		"ANTHROPIC_MODEL": "m", "WANTED": "", "DISABLE_AUTOUPDATER": "0", "ANTHROPIC_BASE_URL": "http://host.bromure.internal:4000",
	} {
		if got := getenv(p, name); got != want {
			t.Errorf("%s = %q, want %q", name, got, want)
		}
	}
}

func TestEnvRefusesKeysAndSecrets(t *testing.T) {
	for variable, want := range map[config.EnvVar]string{
		{Name: "ANTHROPIC_API_KEY", FromHost: true}:         "--secret ANTHROPIC_API_KEY@api.anthropic.com",
		{Name: "OPENAI_API_KEY", Value: "REAL-SECRET"}:      "--secret OPENAI_API_KEY@api.openai.com",
		{Name: "AUTH", Value: "Bearer REAL-SECRET-api-key"}: "the value of ANTHROPIC_API_KEY",
		{Name: "SOURCE", FromHost: true}:                    "the value of TOKEN",
		{Name: "TOKEN", Value: "x"}:                         "both a secret and",
	} {
		in := input(t, "bash", "ANTHROPIC_API_KEY=REAL-SECRET-api-key", "SOURCE=REAL-SECRET-token")
		in.Config.Secrets = []config.Secret{ownSecret(t, "TOKEN", "SOURCE", "example.com")}
		in.Config.Env = []config.EnvVar{variable}
		refused(t, in, want)
	}
	refused(t, input(t, "claude", "ANTHROPIC_API_KEY=REAL-SECRET\r\nX: y"), "line break")
}

func TestSecretIsSwappedWhereverItComesFrom(t *testing.T) {
	server := upstream(t, "Authorization", "Bearer REAL-SECRET")
	address := egress.GuestURL(server.URL)
	in := input(t, "bash", "SOURCE=REAL-SECRET")
	writeHome(t, in, "token", "REAL-SECRET\n")
	hosts := ownSecret(t, "", "", strings.TrimPrefix(address, "http://")).Hosts
	in.Config.Secrets = []config.Secret{
		{Name: "A", Hosts: hosts, Env: "SOURCE"},
		{Name: "B", Hosts: hosts, File: in.Dirs.Home + "/token"},
		{Name: "C", Hosts: hosts, Command: []string{"echo", "REAL-SECRET"}},
	}
	p := plan(t, in)
	for _, s := range in.Config.Secrets {
		if got := guestStatus(t, p, http.MethodGet, address, http.Header{"Authorization": {"Bearer " + getenv(p, s.Name)}}); got != http.StatusOK {
			t.Errorf("%s: status %d", s.Name, got)
		}
	}
	in.Config.Secrets[0].Env = "UNSET"
	refused(t, in, "$UNSET is empty")
}

func TestPlaceholderDependsOnTheRepositoryAlone(t *testing.T) {
	placeholder := func(repository, key string) string {
		in := input(t, "claude", "ANTHROPIC_API_KEY="+key)
		in.Project.CommonDir = repository
		return getenv(plan(t, in), "ANTHROPIC_API_KEY")
	}
	if a, again, b := placeholder("/a", "one"), placeholder("/a", "two"), placeholder("/b", "one"); a != again || a == b {
		t.Errorf("placeholders: %s, %s, %s", a, again, b)
	}
}
