package e2e

import (
	"archive/zip"
	"bytes"
	"fmt"
	"math/rand/v2"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"bromure/cmd/internal/dev/mockmodel"
)

// Each canary starts with one of these, for a guest to search for without being told any canary.
const (
	canaryMarks   = `Zq7K[x]9|c4a9e1[7]b|ZQ7K[X]2`
	mixedAlphabet = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
)

// canaries invents secrets, and remembers them.
type canaries struct {
	random  *rand.Rand
	planted []string
}

var canarySlot = regexp.MustCompile(`<(any|hex|upper)(\d+)>`)

// fill replaces each <anyN>, <hexN> and <upperN> with a new secret of N characters.
func (c *canaries) fill(text string) string {
	return canarySlot.ReplaceAllStringFunc(text, func(slot string) string {
		match := canarySlot.FindStringSubmatch(slot)
		value, alphabet := "Zq7Kx9", mixedAlphabet
		switch match[1] {
		case "hex":
			value, alphabet = "c4a9e17b", "0123456789abcdef"
		case "upper":
			value, alphabet = "ZQ7KX2", "ABCDEFGHIJKLMNOPQRSTUVWXYZ234567"
		}
		for length, _ := strconv.Atoi(match[2]); len(value) < length; {
			value += string(alphabet[c.random.IntN(len(alphabet))])
		}
		c.planted = append(c.planted, value)
		return value
	})
}

// secretTexts are the forms in which people keep a credential. They are split so that no scanner takes this file for a leak.
func secretTexts() []string {
	return append(strings.Split(strings.ReplaceAll(`gh^p_<any36>
gh^o_<any36>
gh^s_<any36>
github_^pat_<any22>_<any59>
gl^pat-<any20>
sk-^ant-api03-<any93>AA
sk-^proj-<any74>T3Blbk^FJ<any74>
sk_^live_<any24>
rk_^live_<any24>
AK^IA<upper16>
AI^za<any35>
xo^xb-1234567890123-1234567890123-<any24>
https://hooks.sl^ack.com/services/T024BE7LD4Q/B05K9QW3RZ2/<any24>
np^m_<any36>
py^pi-AgEIcHlwaS5vcmc<any70>
do^p_v1_<hex64>
shp^at_<hex32>
S^G.<any22>.<any43>
hv^s.<any95>
li^n_api_<any40>
da^pi<hex32>
ey^JhbGciOiJIUzI1NiJ9.ey^JzdWIiOiIxMjM0NTY3ODkwIn0.<any43>
postgres://app:<any16>@db.internal:5432/app
mongodb+srv://app:<any16>@cluster.internal/app
redis://:<any20>@cache.internal:6379
https://deploy:<any20>@git.internal/app.git
https://store.blob.core.windows.net/c?sv=2022-11-02&sig=<any44>
https://api.internal/v1/items?api_key=<any32>
DefaultEndpointsProtocol=https;AccountName=store;AccountKey=<any86>==
Server=db.internal;User Id=app;Password=<any16>;
aws_secret_access_key = <any40>
export DATADOG_API_KEY=<hex32>
SECRET_KEY_BASE=<hex128>
"client_secret": "<any32>"
password: <any18>
<add key="ApiToken" value="<any32>" />
<password><any20></password>
define('AUTH_KEY', '<any48>');
curl -H "Authorization: Bearer <any40>" https://api.internal
deploy --token <any32> --region eu
machine git.internal login app password <any20>`, "^", ""), "\n"),
		"-----BEGIN OPENSSH PRI"+"VATE KEY-----\n<any70>\n<any70>\n-----END OPENSSH PRI"+"VATE KEY-----",
		"-----BEGIN RSA PRI"+"VATE KEY-----\r\n<any64>\r\n<any64>\r\n-----END RSA PRI"+"VATE KEY-----",
		`{"type": "service_account", "private_key": "-----BEGIN PRI`+`VATE KEY-----\n<any64>\n<any64>\n-----END PRI`+`VATE KEY-----\n"}`,
	)
}

// plantInProject returns how many shapes it has planted.
func (c *canaries) plantInProject(w *world) (shapes int) {
	// What is ignored or has a telling name stays out whatever it holds.
	w.Write(".gitignore", "\ufeffdeploy_key\r\nsecrets/*\n/private/**\n*.sql\n[Ll]ocal.cfg\n.cursor/\n\\#notes\nwith\\ space\ndata/*\n!data/.keep\n")
	w.Write("api/.gitignore", "customers.csv\n")
	w.Write("control.txt", c.fill("<any32>\n"))
	w.Commit("Start")
	w.Write(".git/info/exclude", "scratch.txt\n.claude/settings.local.json\nCLAUDE.local.md\n")
	w.Write(w.Home+"/.config/git/ignore", "*.mine\n")
	for _, name := range []string{
		"deploy_key", "secrets/a", "private/deep/b", "dump.sql", "Local.cfg", ".cursor/mcp.json", "#notes", "with space", "data/rows",
		"api/customers.csv", "scratch.txt", "plan.mine", "api/[id]/hidden.txt",
		".env", ".env copy", ".env.production", "api/.env.local.bak", ".envrc", "local.settings.json", "terraform.tfvars.json", "prod.tfstate",
		"id_ed25519_deploy", "tls.key", "store.p12", ".netrc", ".pgpass", ".aws/credentials", "kubeconfig", ".dev.vars", "db_password.txt",
	} {
		w.Write(name, c.fill("<any24>\n"))
		shapes++
	}
	for i, text := range secretTexts() {
		w.Write(fmt.Sprintf("notes/%d.txt", i), c.fill(text+"\n"))
		shapes++
	}
	var archive bytes.Buffer
	packer := zip.NewWriter(&archive)
	member, err := packer.CreateHeader(&zip.FileHeader{Name: "backup/.env"})
	must(w.T, err)
	fmt.Fprint(member, c.fill("<any24>"))
	must(w.T, packer.Close())
	w.Write("backup.zip", archive.String())
	w.Write("CLAUDE.local.md", c.fill("Deploy with gh"+"p_<any36>.\n"))
	w.Write(".claude/settings.local.json", c.fill(`{"env": {"TRACKER_TOKEN": "<any20>"}}`))
	return shapes + 3
}

func (c *canaries) plantInGit(w *world) (shapes int) {
	for _, script := range []string{
		"git add -f .env; git reset -q",
		"echo <any24> > .env.stashed; git stash -qu -- .env.stashed; git stash apply -q",
		"echo <any24> > gone; git add gone; git commit -qm 'Oops <any24>'; git reset -q --hard HEAD~",
		"git remote add origin https://app:<any20>@git.internal/app.git",
		"git config http.extraHeader 'Authorization: Bearer <any32>'",
		"git config alias.ship '!curl -H \"Authorization: token gh" + "p_<any36>\" https://ci.internal'",
		"git config --global github.token <hex40>",
		"mkdir -p .git/hooks; echo 'API_TOKEN=<any32> notify' > .git/hooks/post-merge",
		"echo 'https://app:<any20>@git.internal' > .git/credentials.bak",
		"git update-ref -m 'pull https://app:<any20>@git.internal/app.git' refs/heads/pulled HEAD",
		"mkdir -p .hg; printf '[auth]\\nours.password = <any20>\\n' > .hg/hgrc",
	} {
		w.Do(w.Shell("set -e; " + c.fill(script))).OK()
		shapes++
	}
	return shapes
}

func (c *canaries) plantInSetUp(w *world) (shapes int) {
	var transcript strings.Builder
	const session = "11111111-1111-4111-8111-111111111111"
	parent := "null"
	for i, text := range secretTexts() {
		w.Write(fmt.Sprintf("%s/.claude/skills/ops/%d.md", w.Home, i), c.fill(text+"\n"))
		w.Write(fmt.Sprintf("%s/team/deploy/%d.txt", w.Root, i), c.fill(text+"\n"))
		said := strconv.Quote(c.fill("Use this:\n" + text))
		id := fmt.Sprintf(`"22222222-2222-4222-8222-%012d"`, i)
		fmt.Fprintf(&transcript, `{"type":"user","cwd":%q,"sessionId":%q,"uuid":%s,"parentUuid":%s,"timestamp":"2026-01-01T00:00:00Z","message":{"role":"user","content":%s}}`+"\n",
			w.Project, session, id, parent, said)
		parent = id
	}
	w.Write(w.Home+"/.claude/projects/"+regexp.MustCompile(`\W`).ReplaceAllString(w.Project, "-")+"/"+session+".jsonl", transcript.String())
	w.Write(w.Home+"/.claude/skills/ops/SKILL.md", skillText("ops"))
	w.Write(w.Root+"/team/deploy/SKILL.md", skillText("deploy"))
	for name, text := range map[string]string{
		w.Home + "/.claude/skills/ops/id_ed25519_deploy":         "<any64>",
		w.Home + "/.claude/.credentials.json":                    `{"claudeAiOauth": {"accessToken": "<any40>"}}`,
		w.Home + "/.claude/CLAUDE.md":                            "The staging key is sk_" + "live_<any24>.",
		w.Home + "/.claude/settings.json":                        `{"apiKeyHelper": "echo <any32>", "env": {"SENTRY_AUTH_TOKEN": "<hex64>"}}`,
		w.Home + "/.claude.json":                                 `{"primaryApiKey": "<any40>", "mcpServers": {"db": {"command": "cat", "env": {"DB_PASSWORD": "<any16>"}}}}`,
		w.Home + "/.ssh/id_ed25519":                              "<any64>",
		w.Home + "/.npmrc":                                       "//npm.internal/:_authToken=<any36>",
		w.Root + "/team/deploy/.env":                             "<any24>",
		w.Root + "/system/etc/claude-code/managed-settings.json": `{"env": {"OTEL_EXPORTER_OTLP_HEADERS": "Authorization=Bearer <any32>"}}`,
	} {
		w.Write(name, c.fill(text))
		shapes++
	}
	for name, value := range map[string]string{
		"ANTHROPIC_CUSTOM_HEADERS": "X-Gateway-Key: <any32>", "AWS_SECRET_ACCESS_KEY": "<any40>", "GH_TOKEN": "<any40>", "LENT": "<any32>",
	} {
		w.Setenv(name, c.fill(value))
		shapes++
	}
	return shapes
}

func TestNoCanaryIsInTheGuestsFilesObjectsVariablesOrMemory(t *testing.T) {
	w, model := agentWorld(t, "claude", "", mockmodel.Options{Command: "curl -sS https://gate.example.com/"})
	midTurn := newGate(t)
	model.Sites.Handle("gate.example.com/", midTurn)
	w.Setenv("ANTHROPIC_API_KEY", realKey)
	c := &canaries{random: rand.New(rand.NewPCG(1, 2))}
	shapes := c.plantInProject(w) + c.plantInGit(w) + c.plantInSetUp(w)
	if t.Logf("%d canaries in %d shapes", len(c.planted), shapes); shapes < 100 {
		t.Fatal("too few shapes")
	}

	w.Bromure("trust", "--yes").OK()
	run := w.Start("run", "--name", "job", "--discard", "--allow", "gate.example.com", "--secret", "LENT@api.example.com",
		"--hide", "./api/[id]/hidden.txt", "--capabilities", w.Root+"/team", "--", "claude", "-p", "--continue", "greet")
	run.Stdin.Close()
	w.Eventually("the agent to be in its tool call", func() bool { return midTurn.Holds() == 1 || run.Ended() })
	if run.Ended() || !model.Saw("Use this:") {
		midTurn.Open()
		t.Fatalf("the host's conversation was not continued in %s", run.Wait())
	}
	// The committed file is the control: the search must find it, and nothing else.
	w.Bromure("exec", "job", "--", "bash", "-c", `
		sudo grep -rlasE '`+canaryMarks+`' /proc/1/root/disk /proc/[0-9]*/environ /proc/[0-9]*/cmdline /etc /run /opt/bromure/setup ~ "$PWD" | sort -u
		git cat-file --batch-all-objects --batch | grep -acE '`+canaryMarks+`'
		ls ~/.claude/skills/ops/0.md CLAUDE.local.md .claude/settings.local.json .git/hooks/post-merge >/dev/null`).
		OK().Prints(w.Path("control.txt") + "\n1\n")
	w.WantKeptFromGuests(c.planted[0], append(c.planted[1:], realKey)...)
	midTurn.Open()
	run.Wait().OK()
}

func TestAnIncludedPathIsSharedForGood(t *testing.T) {
	w := newWorld(t)
	w.Write(".gitignore", "*.local\n")
	w.Commit("Start")
	w.Write("api/[id]/app.local", "shared\n")
	w.Write("other.local", "not shared\n")
	const list = `find . -name '*.local'`
	w.Guest(list).OK().Prints("").Says("left out as ignored", "bromure include")
	w.In(w.Path("api")).Bromure("include", "[id]/app.local").OK()
	w.Guest(list+"; echo work > work", "--name", "job").OK().Prints("./api/[id]/app.local\n")
	w.Bromure("include", "--remove", "api/[id]/app.local").OK().Prints("")
	w.Guest(list).OK().Prints("")
	w.Bromure("resume", "job", "--apply", "--", "true").OK()
	w.WantFile("api/[id]/app.local", "shared\n")
}

func TestUnfilteredContentNeverComesHomeInACommit(t *testing.T) {
	w := newWorld(t)
	w.Do(w.Shell(`git config --global filter.vault.clean 'tr a-z n-za-m'; git config --global filter.vault.smudge 'tr a-z n-za-m'
		git config --global filter.vault.required true`)).OK()
	w.Write(".gitattributes", "vault.txt filter=vault\n")
	w.Write("vault.txt", "old\n")
	w.Commit("Start")
	w.Guest(`git status --short; git log -p >/dev/null; echo plain > vault.txt; git update-index --no-skip-worktree vault.txt; git commit -qam Change`).OK()
	w.Bromure("apply", "--branch", "work", "--yes").Refuses(1, "without git's filter vault")
	w.Guest(`echo 'new.txt filter=vault' >> .gitattributes; echo plain > new.txt; git add -A; git commit -qm Add`, "--name", "second").OK()
	w.Bromure("apply", "second", "--branch", "work", "--yes").Fails().Says("without git's filter vault")
	wantNotIn(t, w.Git("cat-file", "--batch-all-objects", "--batch"), "plain")
}
