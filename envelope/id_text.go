package envelope

import (
	"strconv"
	"strings"

	"github.com/google/uuid"
)

const (
	idCure     = "use a UUID, such as 0199f3a2-7c1e-7b52-9a40-5d1c8e2f6b37, or a 64-bit integer, such as 42"
	tenantCure = "use an integer, such as 1, or a UUID, such as 6f1c2a90-3b7e-4d55-8a21-c4e09b7d1f63"
)

// ParseID reads a message ID. A UUID may be in any case, without hyphens, in braces or after
// "urn:uuid:"; an integer may have a sign and leading zeros. Space around either is ignored.
// Exactly 32 digits are a UUID, so that dropping a UUID's hyphens never changes its meaning.
// The nil UUID is refused.
func ParseID(text string) (ID, error) {
	id, err := messageID("the message ID", text)
	if err != nil {
		return ID{}, err
	}
	return id, nil
}

// ParseTenant reads a tenant, in the spellings of ParseID. Both 0 and the nil UUID are tenants.
func ParseTenant(text string) (ID, error) {
	id, err := tenantID("the tenant", text)
	if err != nil {
		return ID{}, err
	}
	return id, nil
}

func messageID(where, text string) (ID, *Error) {
	id := parseSpelling(text)
	if id.IsZero() {
		return ID{}, broken(BadID, "%s is %s, which is neither a UUID nor a 64-bit integer; %s", where, quote(text), idCure)
	}
	return refuseNil(where, id)
}

func refuseNil(where string, id ID) (ID, *Error) {
	if id == FromUUID(uuid.Nil) {
		return ID{}, broken(BadID, "%s is the nil UUID, the mark of an ID that was never set; generate a new UUID for each message", where)
	}
	return id, nil
}

func tenantID(where, text string) (ID, *Error) {
	id := parseSpelling(text)
	if id.IsZero() {
		return ID{}, broken(BadTenant, "%s is %s, which is neither a 64-bit integer nor a UUID; %s", where, quote(text), tenantCure)
	}
	return id, nil
}

// parseSpelling returns the zero ID for text that spells none.
func parseSpelling(text string) ID {
	text = strings.TrimSpace(text)
	if id := parseUUID(text); !id.IsZero() {
		return id
	}
	return parseInteger(text)
}

func parseUUID(text string) ID {
	// uuid.Parse takes any two characters for braces, so it sees only the bare forms.
	if bare := unwrapUUID(text); len(bare) == 32 || len(bare) == 36 {
		if u, err := uuid.Parse(bare); err == nil {
			return FromUUID(u)
		}
	}
	return ID{}
}

func parseInteger(text string) ID {
	if strings.HasPrefix(text, "-") {
		if n, err := strconv.ParseInt(text, 10, 64); err == nil {
			return FromInt64(n)
		}
	} else if n, err := strconv.ParseUint(strings.TrimPrefix(text, "+"), 10, 64); err == nil {
		return FromUint64(n)
	}
	return ID{}
}

func unwrapUUID(text string) string {
	const urn = "urn:uuid:"
	if len(text) <= len(urn) {
		return text
	}
	if strings.EqualFold(text[:len(urn)], urn) {
		return text[len(urn):]
	}
	if first, last := text[0], text[len(text)-1]; first == '{' && last == '}' || first == '(' && last == ')' {
		return text[1 : len(text)-1]
	}
	return text
}
