package mongo

import (
	"net/url"
	"strings"
)

// WithDatabase returns a URL and the name of its database. A URL that names none gets the fallback.
// An error never holds a password.
func WithDatabase(text, fallback string) (withDatabase, name string, _ error) {
	a, err := parseAddress(text)
	if err != nil {
		return "", "", badURL(err)
	}
	path, query, _ := strings.Cut(strings.TrimPrefix(a.tail, "/"), "?")
	if path != "" {
		return text, a.database, nil
	}
	if a.credentials != "" && signsInAtPath(query) {
		query = strings.TrimPrefix(query+"&authSource=admin", "&")
	}
	a.tail = strings.TrimSuffix("/"+fallback+"?"+query, "?")
	return a.secret(), fallback, nil
}

// signsInAtPath reports whether the driver would look for the user in the path's database, and no longer in admin.
func signsInAtPath(query string) bool {
	options, _ := url.ParseQuery(strings.ToLower(query)) // the driver reports what is malformed
	mechanism := options.Get("authmechanism")
	return !options.Has("authsource") && (mechanism == "" || strings.HasPrefix(mechanism, "scram"))
}
