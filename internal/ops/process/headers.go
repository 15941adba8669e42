package process

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/holdfast-mqtt/holdfast/internal/base/textfile"
)

// readHeaders reads a file with a "Name: value" on each line. No error repeats its text, which is secret.
func readHeaders(path string) (http.Header, error) {
	headers := http.Header{}
	if path == "" {
		return headers, nil
	}
	data, err := os.ReadFile(path)
	if err != nil {
		// The path may be a header that was given in the file's place.
		return nil, fmt.Errorf(`cannot read the file of --headers: %w; name a file with lines such as "Authorization: Bearer TOKEN"`, errors.Unwrap(err))
	}
	text, err := textfile.Decode(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	for i, line := range strings.Split(string(text), "\n") {
		if err := addHeader(headers, line); err != nil {
			return nil, fmt.Errorf("%s, line %d: %w", path, i+1, err)
		}
	}
	if len(headers) == 0 {
		return nil, fmt.Errorf(`%s has no header; write one as "Authorization: Bearer TOKEN", or leave out --headers`, path)
	}
	return headers, nil
}

func addHeader(headers http.Header, line string) error {
	// Joining two files leaves a byte-order mark in the middle.
	line = strings.TrimSpace(strings.TrimPrefix(line, "\ufeff"))
	if line == "" || strings.HasPrefix(line, "#") {
		return nil
	}
	name, value, _ := strings.Cut(line, ":")
	name, value = http.CanonicalHeaderKey(strings.TrimSpace(name)), strings.TrimSpace(value)
	switch {
	case !httpguts.ValidHeaderFieldName(name) || value == "":
		return errors.New(`this is no header; write it as "Name: value"`)
	case !httpguts.ValidHeaderFieldValue(value):
		return errors.New("the value has a control character; remove it")
	case name == "Content-Length" || name == "Transfer-Encoding" || name == "Content-Encoding":
		return fmt.Errorf("%s depends on the batch; remove the line", name)
	}
	headers.Add(name, value)
	return nil
}
