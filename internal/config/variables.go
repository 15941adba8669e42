package config

import (
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"
)

// A ${NAME} crosses the YAML parser as hexadecimal between two private-use characters, because
// its braces would end a {flow: map}. It is expanded afterwards, so its value is never read as YAML.
var (
	variable       = regexp.MustCompile(`\$?\$\{[A-Za-z_][A-Za-z0-9_]*(:-[^}\n]*)?\}`)
	maskedVariable = regexp.MustCompile("\uE000([0-9a-f]{2})+\uE001")
)

func maskVariables(text []byte) []byte {
	return variable.ReplaceAllFunc(text, func(reference []byte) []byte {
		return fmt.Appendf(nil, "\uE000%x\uE001", reference)
	})
}

func unmaskVariables(text string) string {
	return maskedVariable.ReplaceAllStringFunc(text, func(masked string) string {
		reference, _ := hex.DecodeString(strings.Trim(masked, "\uE000\uE001"))
		return string(reference)
	})
}

// expand replaces ${NAME} and ${NAME:-default}. $${NAME} stands for the text ${NAME}.
func expand(text string, lookup func(string) (string, bool)) (string, error) {
	if strings.Contains(text, "${") {
		return "", errors.New("a ${ starts no variable; write ${NAME} or ${NAME:-default}, with letters, digits and '_' in the name")
	}
	var unset []string
	expanded := maskedVariable.ReplaceAllStringFunc(text, func(masked string) string {
		reference := unmaskVariables(masked)
		if strings.HasPrefix(reference, "$$") {
			return reference[1:]
		}
		name, fallback, hasFallback := strings.Cut(reference[2:len(reference)-1], ":-")
		value, set := lookup(name)
		if hasFallback && value == "" {
			return fallback
		}
		if !set {
			unset = append(unset, name)
		}
		return value
	})
	if len(unset) > 0 {
		return "", fmt.Errorf("the environment has no %s; set it, or write the value here", strings.Join(unset, " and no "))
	}
	return expanded, nil
}

// Expand reads the environment into text, as Load does for each value.
func Expand(text string) (string, error) {
	return expand(string(maskVariables([]byte(text))), os.LookupEnv)
}
