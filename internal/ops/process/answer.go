package process

import (
	"bufio"
	"io"
	"log/slog"
	"strings"
	"sync"

	"github.com/holdfast-mqtt/holdfast/internal/base/textfile"
)

// maxLineBytes is how much of a program's line is read. The rest is skipped.
const maxLineBytes = 4096

// verdict is the first word of an answer.
type verdict string

const (
	done   verdict = "done"
	failed verdict = "failed"
	later  verdict = "later"
)

// answer is what a program says about a batch.
type answer struct {
	verdict verdict
	reason  string
}

// parseAnswer reads a line as the answer to the batch with this token.
func parseAnswer(line, token string) (_ answer, isAnswer bool) {
	// A script that runs a command for each answer can get a byte-order mark before each.
	words := strings.Fields(strings.TrimPrefix(line, "\ufeff"))
	if len(words) < 2 || words[1] != token {
		return answer{}, false
	}
	a := answer{verdict: verdict(words[0]), reason: strings.Join(words[2:], " ")}
	return a, a.verdict == failed || a.verdict == later || a.verdict == done && a.reason == ""
}

// err is what the answer means to the group.
func (a answer) err() error {
	switch a.verdict {
	case done:
		return nil
	case later:
		return notNow(withReason("the program answered later", a.reason))
	default:
		return withReason("the program answered failed", a.reason)
	}
}

// answerReader picks the awaited answer out of a program's output, and holds no more than a line of the rest.
type answerReader struct {
	log *slog.Logger

	mutex sync.Mutex
	// token is empty while no answer is awaited.
	token    string
	answered chan answer
	// stray is the last line since expect that was no answer.
	stray string
}

// expect returns the channel that gets the first answer with this token.
func (r *answerReader) expect(token string) <-chan answer {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.token, r.answered, r.stray = token, make(chan answer, 1), ""
	return r.answered
}

func (r *answerReader) lastStray() string {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return r.stray
}

// read returns at the end of the output.
func (r *answerReader) read(output io.Reader) {
	lines := bufio.NewReaderSize(textfile.NewReader(output), maxLineBytes)
	for isStart := true; ; {
		line, hasMore, err := lines.ReadLine()
		if err != nil {
			return
		}
		if isStart && len(line) > 0 {
			r.take(string(line))
		}
		isStart = !hasMore
	}
}

func (r *answerReader) take(line string) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if a, isAnswer := parseAnswer(line, r.token); isAnswer {
		r.token = ""
		r.answered <- a
		return
	}
	// One warning for each batch keeps a flood out of the log.
	if r.stray == "" {
		r.log.Warn("ignoring a line of the program's that is no answer; print such lines to standard error", "line", printable(line))
	}
	r.stray = line
}
