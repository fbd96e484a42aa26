package meter

import (
	"slices"
	"strings"
)

func endsInAny(path string, suffixes ...string) bool {
	return slices.ContainsFunc(suffixes, func(suffix string) bool { return strings.HasSuffix(path, suffix) })
}

// IsModelPath reports whether a URL's path is that of a model call.
func IsModelPath(path string) bool {
	return endsInAny(path,
		"/v1/messages", "/responses", "/responses/compact", "/completions",
		":generateContent", ":streamGenerateContent", ":rawPredict", ":streamRawPredict",
		"/images/generations", "/images/edits", "/embeddings",
	) || strings.Contains(path, "/model/") && endsInAny(path, "/invoke", "/invoke-with-response-stream", "/converse", "/converse-stream")
}

// IsFreePath reports whether a URL's path only counts a prompt's tokens.
func IsFreePath(path string) bool {
	return endsInAny(path, "/count_tokens", "/count-tokens", "/count-tokens:rawPredict", ":countTokens", "/responses/input_tokens")
}

// ModelInPath returns the model in a path such as /v1beta/models/NAME:generateContent
// or /model/NAME/invoke.
func ModelInPath(path string) string {
	if _, rest, found := strings.Cut(path, "/model/"); found {
		return rest[:max(strings.LastIndexByte(rest, '/'), 0)]
	}
	_, rest, _ := strings.Cut(path, "/models/")
	model, _, _ := strings.Cut(rest, ":")
	return model
}
