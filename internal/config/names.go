package config

import (
	"fmt"
	"net"
	"regexp"
	"strings"
)

var (
	namePattern = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$`)
	hostPattern = regexp.MustCompile(`^(\*\.)?[A-Za-z0-9_][A-Za-z0-9_-]{0,62}(\.[A-Za-z0-9_][A-Za-z0-9_-]{0,62})*$`)
)

// CheckName says why name cannot stand in a client ID, a $share name and a path alike.
func CheckName(name string) error {
	if !namePattern.MatchString(name) || strings.Contains(name, "..") {
		return fmt.Errorf("%q is not usable as a name; start with a letter or digit, and use at most 64 letters, digits, '-', '_' and single dots", name)
	}
	return nil
}

// CheckHost says why host cannot be a name in a server's certificate.
func CheckHost(host string) error {
	if net.ParseIP(host) == nil && (len(host) > 253 || !hostPattern.MatchString(host)) {
		return fmt.Errorf("%q is not a host; use a DNS name or an IP address with no scheme or port, such as mqtt.example.com or 192.0.2.7", host)
	}
	return nil
}

// IsSystemRole reports whether role is one of those that only SystemTenant has.
func IsSystemRole(role string) bool {
	return role == RoleIngest || role == RoleAdmin || role == RoleViewer || role == RoleBroker
}
