package cli

import (
	"os"
	"reflect"
	"strings"
	"testing"
)

func TestTheManualHasEveryJSONField(t *testing.T) {
	text, err := os.ReadFile("../../../docs/reference/output.md")
	if err != nil {
		t.Fatal(err)
	}
	want := func(what, name string) {
		if !strings.Contains(string(text), "`"+name+"`") && !strings.Contains(string(text), "`"+name+" ") {
			t.Errorf("docs/reference/output.md lacks the %s %s", what, name)
		}
	}
	for _, printed := range []any{
		attempt{}, listedSandbox{}, listedChange{}, listedResult{}, listedSkip{}, listedBranch{}, listedCheckpoint{}, listedCleaning{}, listedRemoval{},
	} {
		for field := range reflect.TypeOf(printed).Fields() {
			if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" {
				want("field", name)
			}
		}
	}
}
