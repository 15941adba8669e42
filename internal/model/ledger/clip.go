package ledger

import (
	"strings"
	"unicode/utf8"
)

// Longer text is cut, so that the number of entries bounds their memory.
const maxTopicBytes, maxNameBytes, maxDetailBytes = 256, 128, 300

// Clip cuts the entry's text to what a ledger keeps.
func (e *Entry) Clip() {
	e.Topic = clip(e.Topic, maxTopicBytes)
	e.ClientID = clip(e.ClientID, maxNameBytes)
	e.UserName = clip(e.UserName, maxNameBytes)
	e.CertificateName = clip(e.CertificateName, maxNameBytes)
	e.Detail = clip(e.Detail, maxDetailBytes)
}

// IsClipped reports whether short is what a ledger keeps of a client ID that is too long for it.
func IsClipped(short, clientID string) bool {
	return len(clientID) > maxNameBytes && short == clip(clientID, maxNameBytes)
}

func clip(text string, limit int) string {
	if len(text) > limit {
		text = text[:limit] + "…"
	}
	if !utf8.ValidString(text) {
		return strings.ToValidUTF8(text, "")
	}
	return text
}
