package export

import (
	"fmt"
	"regexp"
	"strings"
	"time"
	"unicode"

	"github.com/holdfast-mqtt/holdfast/internal/document/fields"
)

const (
	// exactDigits is how many digits of a number a spreadsheet keeps.
	exactDigits = 15
	// Excel holds 32,767 characters in a cell, and would spill the rest into others.
	maxCellBytes, cutMark = 32_000, "… (cut; JSON Lines has all)"
)

// timeCell is in UTC, and in a form that spreadsheets read as a time. They take RFC 3339 for text.
func timeCell(at time.Time) string {
	if at.IsZero() {
		return ""
	}
	return at.UTC().Format("2006-01-02 15:04:05.000")
}

func fieldCell(field fields.Field) string {
	isInteger := strings.Trim(field.Value, "-0123456789") == ""
	if field.Kind == fields.Bool || field.Kind == fields.Number && !isInteger {
		return field.Value
	}
	return textCell(field.Value)
}

var (
	// plainNumber is what a spreadsheet shows as it is written, given no more than exactDigits.
	plainNumber = regexp.MustCompile(`^-?(0|[1-9][0-9]*)(\.[0-9]*[1-9])?$`)
	// numberLike is what it would turn into a number, a date or a time, such as 007, 12E3 or 1-2. No UUID is that short.
	numberLike = regexp.MustCompile(`^([0-9]+|[0-9][0-9eE./:, +-]{0,30})$`)
	// formulaStart is also found inside a text, because a spreadsheet that splits at semicolons or tabs ignores our quotes.
	// Excel accepts the full-width signs in some languages.
	formulaStart = regexp.MustCompile(`(^|[;\t\r\n])([\p{Z}\p{Cf}"]*[=+\-@＝＋－＠])`)
)

// textCell puts an apostrophe before what a spreadsheet would run as a formula, or change as a number.
// It quotes all text, which encoding/csv cannot do.
func textCell(text string) string {
	switch {
	case text == "":
		return ""
	case plainNumber.MatchString(text) && len(strings.TrimPrefix(text, "-")) <= exactDigits:
		return text
	case numberLike.MatchString(text):
		text = "'" + text
	case strings.ContainsAny(text, "=+-@＝＋－＠"):
		text = formulaStart.ReplaceAllString(text, "$1'$2")
	}
	var cell strings.Builder
	cell.WriteByte('"')
	for _, r := range text {
		switch {
		case cell.Len() > maxCellBytes:
			return cell.String() + cutMark + `"`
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
