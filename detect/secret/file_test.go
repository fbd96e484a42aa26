package secret

import (
	"bytes"
	"compress/gzip"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

// The token is split so that no scanner takes this file for a leak.
const (
	token  = "gh" + "p_x7Kq2mVb9RtLw4ZcHn8YdPf3GsJa6UeT1oBi"
	random = "q8Zr4Lm2Xv9Tb6Kd1Wn7Hs3Jf5Yc0PgA"
)

func judge(t *testing.T, name, content string) bool {
	t.Helper()
	what, err := Content(name, strings.NewReader(content), int64(len(content)))
	if err != nil {
		t.Fatal(err)
	}
	return Name(name) || what != ""
}

func TestASecretIsFoundHoweverItsFileWasSaved(t *testing.T) {
	line := "API_KEY=" + random + "\n"
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(line)
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	_, _ = packer.Write([]byte(line))
	_ = packer.Close()
	for form, content := range map[string]string{
		"BOM and CRLF":    "\ufeff" + strings.ReplaceAll(line, "\n", "\r\n"),
		"UTF-16":          wide,
		"Latin-1":         "caf\xe9\n" + line,
		"gzip":            packed.String(),
		"in a binary":     "\x00\x01" + token + "\x00",
		"across a chunk":  strings.Repeat(" ", chunkSize-len(token)/2) + token,
		"in a sentence":   "Use sk_" + "live_" + random + ". Then rk_" + "live_" + random + ":",
		"without an end":  strings.TrimSpace(line),
		"after much else": strings.Repeat("nothing here\n", 100_000) + line,
	} {
		if !judge(t, "notes.txt", content) {
			t.Errorf("%s: not found", form)
		}
	}
}

func TestSourceIsNoSecretUnlessItHoldsOne(t *testing.T) {
	for _, c := range []struct {
		name, content string
		want          bool
	}{
		{"auth.go", `password := os.Getenv("PASSWORD")`, false},
		{"auth.py", `api_key = settings.STRIPE_API_KEY`, false},
		{"README.md", "export API_KEY=your-key-here", false},
		{".env.example", "API_KEY=changeme", false},
		{"go.sum", "example.com/token v1.0.0 h1:" + random + "=", false},
		{"id_ed25519.pub", "ssh-ed25519 " + random, false},
		{"auth_test.go", `apiKey := "` + random + `"`, false},
		{"auth.go", `apiKey := "` + random + `"`, true},
		{"auth_test.go", `t := "` + token + `"`, true},
		{".env.example", "GH=" + token, true},
		{".env copy", "", true},
		{"compose.yaml", "POSTGRES_PASSWORD: postgres123\nMYSQL_ROOT_PASSWORD=root1234", false},
		{"Makefile", "psql postgres://app:s3cr3tpw1@localhost/app; mysql -p app_2024; PGPASSWORD=$(PASSWORD) psql; DB_PASSWORD=CHANGE_THIS", false},
		{"settings.ini", `DB_PASSWORD=Tulip.Summer.2024`, true},
		{"settings.ini", `DB_PASSWORD="@k3L(q9Zr2Tb7Vn4"`, true},
		{"Chrome Passwords.csv", "", true},
		{"db.yaml", "apiVersion: v1\nkind: Secret\ndata:\n  word: c3dvcmQ=", true},
		{"chart.yaml", "apiVersion: v1\nkind: Secret\ndata:\n  word: {{ .Values.word }}", false},
	} {
		if got := judge(t, c.name, c.content); got != c.want {
			t.Errorf("%s with %q: %t", c.name, c.content, got)
		}
	}
}

func TestRedactionKnowsNotesAndCommandLines(t *testing.T) {
	for _, text := range []string{
		"API key: `" + random + "`", "**Password**: " + random, "**API_KEY:** " + random, "| token | " + random + " |",
		"Bash(PGPASSWORD=hunterhunter psql:*)", "mysql -u root -phunter2hunter", "sshpass -p " + random + " ssh", "redis-cli -h cache -a '" + random + "'",
	} {
		if got := string(Redact([]byte(text))); strings.Contains(got, random) || strings.Contains(got, "hunter") {
			t.Errorf("got %q", got)
		}
	}
}

func TestRedactionKeepsTheRest(t *testing.T) {
	got := string(Redact([]byte("TOKEN=" + random + "\nthen use " + random + " and " + token + ".\n")))
	if want := strings.ReplaceAll("TOKEN=@\nthen use @ and @.\n", "@", Withheld); got != want {
		t.Errorf("got %q", got)
	}
}
