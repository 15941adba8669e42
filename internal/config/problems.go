package config

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Position is a place in a configuration file. A zero Line is the file as a whole.
type Position struct {
	File string
	Line int
}

func (p Position) String() string {
	if p.Line == 0 {
		return p.File
	}
	return fmt.Sprintf("%s:%d", p.File, p.Line)
}

// Problem is one fault, with its cause and its cure.
type Problem struct {
	Position
	// Key is the dotted path of the setting, where there is one.
	Key     string
	Message string
}

func (p Problem) String() string {
	if p.Key == "" {
		return fmt.Sprintf("%s: %s", p.Position, p.Message)
	}
	return fmt.Sprintf("%s: %s: %s", p.Position, p.Key, p.Message)
}

// Problems is everything that is wrong with a configuration. It is the only error of Load.
type Problems []Problem

func (p Problems) Error() string {
	lines := make([]string, len(p))
	for i, problem := range p {
		lines[i] = problem.String()
	}
	return strings.Join(lines, "\n")
}

// report gathers problems, and knows where each setting came from.
type report struct {
	problems  Problems
	warnings  Problems
	positions map[string]Position
	// faulty holds the keys that have a problem, so that one mistake is reported once.
	faulty map[string]bool
	// written maps a value that came from the environment to what the file says.
	written map[string]string
}

func newReport(base string) *report {
	return &report{
		positions: map[string]Position{"": {File: base, Line: 1}},
		faulty:    map[string]bool{},
		written:   map[string]string{},
	}
}

// addAt records a problem. Values must be formatted with %q: that is how secrets are found and hidden.
func (r *report) addAt(position Position, key, format string, args ...any) {
	r.problems = append(r.problems, Problem{position, printable(key), r.hideSecrets(fmt.Sprintf(format, args...))})
}

func (r *report) add(key, format string, args ...any) {
	if !r.isFaulty(key) {
		r.addAt(r.position(key), key, format, args...)
		r.faulty[key] = true
	}
}

func (r *report) warn(key, message string) {
	r.warnings = append(r.warnings, Problem{r.position(key), key, message})
}

func (r *report) isFaulty(key string) bool {
	for ; key != ""; key = parent(key) {
		if r.faulty[key] {
			return true
		}
	}
	return false
}

// position falls back on the nearest enclosing key that a file has.
func (r *report) position(key string) Position {
	for ; ; key = parent(key) {
		if position, ok := r.positions[key]; ok {
			return position
		}
	}
}

func (r *report) has(key string) bool {
	_, ok := r.positions[key]
	return ok
}

func (r *report) sorted(files []string) Problems {
	slices.SortStableFunc(r.problems, func(a, b Problem) int {
		return cmp.Or(cmp.Compare(slices.Index(files, a.File), slices.Index(files, b.File)), cmp.Compare(a.Line, b.Line))
	})
	return r.problems
}

var credentials = regexp.MustCompile(`[^\s"/]*:[^\s"]*@`)

func (r *report) hideSecrets(message string) string {
	for value, written := range r.written {
		message = strings.ReplaceAll(message, strconv.Quote(value), strconv.Quote(written))
	}
	return credentials.ReplaceAllString(message, "***@")
}

func printable(key string) string {
	return credentials.ReplaceAllString(strings.Trim(strconv.Quote(key), `"`), "***@")
}

func parent(key string) string {
	return key[:max(0, strings.LastIndexAny(key, ".["))]
}

func child(key, name string) string {
	if key == "" {
		return name
	}
	return key + "." + name
}

func element(key string, index int) string { return fmt.Sprintf("%s[%d]", key, index) }
