package export

import (
	"fmt"
	"strings"
	"time"
	"unicode"

	"github.com/holdfast-mqtt/holdfast/internal/document/fields"
)

// exactDigits is how many digits of a number a spreadsheet keeps.
const exactDigits = 15

// timeCell is in UTC, and in a form that spreadsheets read as a time. They take RFC 3339 for text.
func timeCell(at time.Time) string {
	if at.IsZero() {
		return ""
	}
	return at.UTC().Format("2006-01-02 15:04:05.000")
}

func fieldCell(field fields.Field) string {
	if field.Kind == fields.Bool || field.Kind == fields.Number && !isInteger(field.Value) {
		return field.Value
	}
	return textCell(field.Value)
}

// textCell puts an apostrophe before what a spreadsheet would run as a formula, or change as a number.
// It quotes all text, as encoding/csv cannot: a spreadsheet may split at a semicolon or a tab too, and run what follows.
func textCell(text string) string {
	digits := strings.TrimPrefix(text, "-")
	switch {
	case text == "":
		return ""
	case isInteger(text) && len(digits) <= exactDigits && (digits == "0" || digits[0] != '0'):
		return text
	case isInteger(text) || startsFormula(text):
		text = "'" + text
	}
	var cell strings.Builder
	cell.WriteByte('"')
	for _, r := range text {
		switch {
		case r == '"':
			cell.WriteString(`""`)
		case unicode.IsControl(r) && r != '\t' && r != '\n' && r != '\r':
			fmt.Fprintf(&cell, `\u%04x`, r) // a terminal would obey it
		default:
			cell.WriteRune(r)
		}
	}
	cell.WriteByte('"')
	return cell.String()
}

func isInteger(text string) bool {
	digits := strings.TrimPrefix(text, "-")
	return digits != "" && strings.Trim(digits, "0123456789") == ""
}

// startsFormula also knows the full-width signs, which Excel accepts in some languages.
func startsFormula(text string) bool {
	visible := strings.TrimLeftFunc(text, func(r rune) bool { return unicode.IsSpace(r) || unicode.Is(unicode.Cf, r) })
	return strings.IndexAny(visible, "=+-@＝＋－＠") == 0 || strings.IndexAny(text, "\t\r\n") == 0
}
