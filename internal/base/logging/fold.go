package logging

import (
	"context"
	"log/slog"
	"slices"
)

// Fold returns a handler that keeps repeating problems from flooding next. A problem is a record
// with the attribute "error" or "cause". The first of each kind passes at once, and the others are
// counted. Every other record passes as it is, and so does one with the attribute "by",
// which names the person who asked for an action.
func Fold(next slog.Handler) slog.Handler {
	if _, folds := next.(*foldingHandler); folds {
		return next
	}
	return &foldingHandler{next: next, repeats: &repeats{problems: map[problem]map[string]*run{}}}
}

// Ends marks a record as the recovery from the problem with this message, about the same subject.
func Ends(message string) slog.Attr { return slog.Any("", mark{ends: message}) }

// Always marks a record that answers a person's action, and so is always written.
func Always() slog.Attr { return slog.Any("", mark{always: true}) }

// Flush writes the counts that are still due. Call it before the process ends.
func Flush(log *slog.Logger) {
	if f, ok := log.Handler().(*foldingHandler); ok {
		f.repeats.flush()
	}
}

type mark struct {
	ends   string
	always bool
}

// LogValue is an empty group, which every handler leaves out.
func (mark) LogValue() slog.Value { return slog.GroupValue() }

type foldingHandler struct {
	next    slog.Handler
	repeats *repeats
	// attrs are those of WithAttrs, which can name the subject.
	attrs []slog.Attr
}

// Enabled lets a recovery in at any level, since it has to end its problem even if it is not shown.
func (f *foldingHandler) Enabled(ctx context.Context, level slog.Level) bool {
	return level >= slog.LevelInfo || f.next.Enabled(ctx, level)
}

func (f *foldingHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return &foldingHandler{next: f.next.WithAttrs(attrs), repeats: f.repeats, attrs: slices.Concat(f.attrs, attrs)}
}

func (f *foldingHandler) WithGroup(name string) slog.Handler {
	return &foldingHandler{next: f.next.WithGroup(name), repeats: f.repeats, attrs: f.attrs}
}

func (f *foldingHandler) Handle(ctx context.Context, record slog.Record) error {
	about := summarize(f.attrs, record)
	if about.ends != "" {
		record = record.Clone()
		record.AddAttrs(f.repeats.end(problem{about.ends, about.subject})...)
	}
	if !f.next.Enabled(ctx, record.Level) {
		return nil
	}
	// Whoever asks for debug lines wants each of them.
	folds := about.hasCause && !about.always && about.ends == "" && !f.next.Enabled(ctx, slog.LevelDebug)
	if folds && !f.repeats.isFirst(problem{record.Message, about.subject}, kindOf(about.cause), f.next, record) {
		return nil
	}
	return f.next.Handle(ctx, record)
}
