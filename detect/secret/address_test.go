package secret

import "testing"

func TestAddressesLoseTheirLogins(t *testing.T) {
	for text, want := range map[string]string{
		"https://token@example.com/r":                    "https://example.com/r",
		"pull HTTP://me:p@ss@example.com/r and more":     "pull HTTP://example.com/r and more",
		"ssh://git:word@example.com/r":                   "ssh://git@example.com/r",
		"https://example.com/r?a=1&private_token=x&b=2":  "https://example.com/r?a=1&private_token=&b=2",
		"ssh://git@example.com:22/r":                     "ssh://git@example.com:22/r",
		"https://example.com/@scope/r <me@example.com>":  "https://example.com/@scope/r <me@example.com>",
		"\xff https://t@example.com https://u:p@example": "\xff https://example.com https://example",
	} {
		if got := WithoutLogins(text); got != want {
			t.Errorf("WithoutLogins(%q) = %q", text, got)
		}
	}
}
