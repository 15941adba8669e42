package model

import (
	"cmp"
	"strings"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/holdfast-mqtt/holdfast/internal/model/ledger"
)

// WalkPatience is how long a broker remembers a walk after its latest page.
const WalkPatience = 30 * time.Minute

// Walk is one reading of a list, page by page. Rows move in these lists, as when a client reconnects. So the broker
// remembers where they stood on the first page, and cuts all later pages by that.
type Walk struct {
	// ID is the reader's choice. With zero, nothing is remembered.
	ID int64 `json:"id"`
	// Resumes is set on all pages but the first.
	Resumes bool `json:"resumes"`
}

// Digest stands for a row's identity, which can be too long for a cursor.
func Digest(parts ...string) uint64 {
	var digest xxhash.Digest
	digest.Reset()
	for _, part := range parts {
		_, _ = digest.WriteString(part) // a hash never fails
		_, _ = digest.WriteString("\x00")
	}
	return digest.Sum64()
}

// AnonymousTenant stands for the clients without a login, where an empty tenant would select all.
const AnonymousTenant = ledger.Anonymous

// SelectsTenant reports whether a filter, which may be empty or AnonymousTenant, selects a client's tenant.
func SelectsTenant(wanted, tenant string) bool {
	return wanted == "" || wanted == cmp.Or(tenant, AnonymousTenant)
}

// Search finds a text in others, in any case. The zero Search finds all.
type Search struct{ lower string }

// NewSearch ignores the white space around a text, which a paste often brings.
func NewSearch(text string) Search { return Search{strings.ToLower(strings.TrimSpace(text))} }

// Finds reports whether one of the texts has it.
func (s Search) Finds(texts ...string) bool {
	for _, text := range texts {
		if s.lower == "" || strings.Contains(strings.ToLower(text), s.lower) {
			return true
		}
	}
	return false
}
