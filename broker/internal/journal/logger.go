package journal

import (
	"fmt"
	"log/slog"
)

// pebbleLogger sends Pebble's messages to the broker's log.
type pebbleLogger struct{ logger *slog.Logger }

func (l pebbleLogger) Infof(format string, args ...any) {
	l.logger.Debug("journal", "detail", fmt.Sprintf(format, args...))
}

func (l pebbleLogger) Errorf(format string, args ...any) {
	l.logger.Error("journal error", "error", fmt.Sprintf(format, args...))
}

// Fatalf must not return. Pebble calls it when a sync fails; Commit turns that into an error, and
// on one of Pebble's own goroutines it ends the process.
func (l pebbleLogger) Fatalf(format string, args ...any) {
	panic(fatalError(fmt.Sprintf(format, args...)))
}

type fatalError string

func (e fatalError) Error() string { return string(e) }

func recoverFatal(err *error) {
	switch cause := recover().(type) {
	case nil:
	case fatalError:
		*err = cause
	default:
		panic(cause)
	}
}
