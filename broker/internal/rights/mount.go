package rights

import "strings"

// Mount is the text that goes before a client's own topics. It is empty, or ends in a slash.
type Mount string

// Add returns the broker's name for one of the client's topics or filters.
func (m Mount) Add(own string) string { return string(m) + own }

// Holds reports whether the client has a name for a topic or filter. It has none for the mount itself.
func (m Mount) Holds(mounted string) bool {
	return m == "" || len(mounted) > len(m) && strings.HasPrefix(mounted, string(m))
}

// Strip returns the client's name for a topic or filter. One that the mount does not hold stays as it is.
func (m Mount) Strip(mounted string) string {
	if m.Holds(mounted) {
		return mounted[len(m):]
	}
	return mounted
}

// fillMount replaces the placeholders. It fails where a value could lead to another's topics, or to the broker's own.
func fillMount(pattern string, id Identity) (_ Mount, ok bool) {
	if pattern == "" {
		return "", true
	}
	filled, exact := fill(pattern, id)
	if !exact || strings.HasPrefix(filled, "$") {
		return "", false
	}
	return Mount(filled), true
}
