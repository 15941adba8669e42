package config

import (
	"bytes"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

var yamlErrorPrefix = regexp.MustCompile(`^yaml: (line \d+: )?`)

func (p *parser) addSyntaxError(err error, text []byte) {
	cause := yamlErrorPrefix.ReplaceAllString(err.Error(), "")
	lines := bytes.SplitAfter(text, []byte("\n"))
	number := faultyLine(lines, err)
	line := string(lines[number-1])
	cure := "check the indentation, put a space after each colon, and put a value in quotes if it starts with one of {[*&@% or has \": \""
	switch {
	case strings.Contains(line[:len(line)-len(strings.TrimLeft(line, " \t"))], "\t"):
		cure = "indent with spaces, not tabs"
	case strings.HasPrefix(line, "```"):
		cure = "remove the lines with ```, which come from Markdown"
	case strings.Contains(cause, "unknown anchor"):
		cause, cure = "a value starts with *, but no anchor has that name", "put the value in quotes"
	case strings.Contains(cause, "escape") || strings.Contains(cause, "hexdecimal"):
		cure = "put a value that has backslashes in single quotes"
	}
	p.addAt(Position{p.file, number}, "", "not valid YAML (%s); %s", cause, cure)
}

var (
	quotedOrComment = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|'[^']*'|(?:^|[ \t])#.*`)
	// misplacedSpace is a no-break space where YAML needs a plain one: in the indentation, or beside a colon or a comma.
	misplacedSpace = regexp.MustCompile(`(?:^[ \t-]*|[:,])[\x{a0}\x{202f}]|[\x{a0}\x{202f}] *[:#]`)
)

// checkSpaces reports each line with a misplaced no-break space. The parser takes one for a letter, and so
// fails on a later line, or reads another key.
func (p *parser) checkSpaces(text []byte) (clean bool) {
	clean = true
	number := 0
	for line := range bytes.Lines(text) {
		number++
		if misplacedSpace.Match(quotedOrComment.ReplaceAll(line, []byte("x"))) {
			p.addAt(Position{p.file, number}, "", "this line has a no-break space, as text copied from a web page can; type a plain space in its place")
			clean = false
		}
	}
	return clean
}

// faultyLine finds the line of a syntax error. The library's own number is often where the enclosing block
// starts, and sometimes missing. So this parses ever more of the file, until it gets the same error.
func faultyLine(lines [][]byte, whole error) int {
	const searched = 2000
	from := 1
	if prefix := yamlErrorPrefix.FindStringSubmatch(whole.Error()); prefix != nil && prefix[1] != "" {
		from, _ = strconv.Atoi(strings.Trim(prefix[1], "line :"))
	}
	from = min(max(from, 1), len(lines))
	for end := from; end <= min(len(lines), from+searched); end++ {
		var document yaml.Node
		if err := yaml.Unmarshal(maskVariables(bytes.Join(lines[:end], nil)), &document); err != nil && err.Error() == whole.Error() {
			return end
		}
	}
	return from
}
