package secret

import (
	"regexp"
	"strings"
	"sync"
)

var (
	// In a web address the user name alone is often a token.
	webLogin      = lazyRegexp(`(?i)((?:https?|ftps?)://)[^/\s]*@`)
	otherPassword = lazyRegexp(`(://[^/\s:@]*):[^/\s]*@`)
	secretQuery   = lazyRegexp(`(?i)([?&][\w-]*(?:token|password|secret|key|sig|signature)=)[^&\s"']+`)
)

func lazyRegexp(expression string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expression) })
}

// WithoutLogins removes the credentials from every address in text, and leaves
// addresses that still work.
func WithoutLogins(text string) string {
	if !strings.Contains(text, "://") {
		return text
	}
	if strings.Contains(text, "@") {
		text = webLogin().ReplaceAllString(text, "${1}")
		text = otherPassword().ReplaceAllString(text, "${1}@")
	}
	if strings.Contains(text, "?") {
		text = secretQuery().ReplaceAllString(text, "${1}")
	}
	return text
}
