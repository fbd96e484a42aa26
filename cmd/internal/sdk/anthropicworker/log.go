package anthropicworker

import (
	"log/slog"
	"strings"
)

// Logger passes the SDK's warnings on, a line each.
func Logger(say func(format string, args ...any)) *slog.Logger {
	return slog.New(slog.NewTextHandler(sayer(say), &slog.HandlerOptions{
		Level: slog.LevelWarn,
		ReplaceAttr: func(_ []string, attribute slog.Attr) slog.Attr {
			if key := attribute.Key; key == slog.TimeKey || key == slog.LevelKey || key == "component" {
				return slog.Attr{}
			}
			return attribute
		},
	}))
}

type sayer func(format string, args ...any)

func (say sayer) Write(line []byte) (int, error) {
	say("%s", strings.TrimPrefix(strings.TrimSpace(string(line)), "msg="))
	return len(line), nil
}
