// Package pki issues certificates, reads identities from them, and builds TLS configurations.
package pki

import (
	"crypto/x509"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/holdfast-mqtt/holdfast/envelope"
	"github.com/holdfast-mqtt/holdfast/internal/config"
)

// maxNameBytes keeps a name and its extension within every file system's limit.
const maxNameBytes = 128

// Identity is what a certificate says of its holder: CN, O and OU.
type Identity struct {
	Name   string
	Tenant string
	Role   string
}

// IdentityOf reads a certificate's subject. The tenant comes back in its stored spelling.
func IdentityOf(certificate *x509.Certificate) (Identity, error) {
	subject := certificate.Subject
	if n := len(subject.Organization); n != 1 {
		return Identity{}, fmt.Errorf("the certificate of %q has %d O fields; it needs exactly one, which is its tenant", subject.CommonName, n)
	}
	if n := len(subject.OrganizationalUnit); n != 1 {
		return Identity{}, fmt.Errorf("the certificate of %q has %d OU fields; it needs exactly one, which is its role, such as device", subject.CommonName, n)
	}
	identity, err := Identity{subject.CommonName, subject.Organization[0], subject.OrganizationalUnit[0]}.Canonical()
	if err != nil {
		return Identity{}, fmt.Errorf("the certificate of %q is not usable (CN is the name, O the tenant, OU the role): %w", subject.CommonName, err)
	}
	return identity, nil
}

// Canonical checks the identity, and returns it with the tenant in its stored spelling.
func (id Identity) Canonical() (Identity, error) {
	if err := errors.Join(CheckName("name", id.Name), CheckName("role", id.Role)); err != nil {
		return Identity{}, err
	}
	builtIn := config.IsSystemRole(id.Role)
	if id.Tenant == config.SystemTenant && builtIn {
		return id, nil
	}
	if builtIn {
		return Identity{}, fmt.Errorf("the role %s is Holdfast's own; use it with the tenant %s, or choose a role from the configuration", id.Role, config.SystemTenant)
	}
	tenant, err := envelope.ParseTenant(id.Tenant)
	if err != nil {
		return Identity{}, err
	}
	id.Tenant = tenant.String()
	return id, nil
}

// CheckRole says why a broker with these roles would give the identity no rights.
func (id Identity) CheckRole(roles map[string]config.Role) error {
	if _, known := roles[id.Role]; known || config.IsSystemRole(id.Role) {
		return nil
	}
	return fmt.Errorf("unknown role %q; use one of [%s], or add it under roles in the configuration",
		id.Role, strings.Join(slices.Sorted(maps.Keys(roles)), ", "))
}

// CheckName refuses text that could leave a folder as a file name, or widen a rule as a topic level.
func CheckName(what, name string) error {
	var fault string
	switch reserved := strings.IndexAny(name, `/\+#{}`); {
	case name == "":
		fault = "is empty"
	case len(name) > maxNameBytes:
		name, fault = name[:maxNameBytes]+"...", fmt.Sprintf("is longer than %d bytes", maxNameBytes)
	case !utf8.ValidString(name) || strings.ContainsFunc(name, func(r rune) bool { return !unicode.IsPrint(r) }):
		fault = "has a control character or an invisible one"
	case reserved >= 0:
		fault = fmt.Sprintf("has %q, which means something in topics or paths", name[reserved])
	case strings.Contains(name, ".."):
		fault = `has "..", which means something in paths`
	case name[0] == '.' || name[0] == '$':
		fault = fmt.Sprintf("starts with %q", name[0])
	case strings.TrimSpace(name) != name:
		fault = "starts or ends with a space"
	default:
		return nil
	}
	return fmt.Errorf("the %s %q %s; use letters, digits, '-', '_' and '.', as in sensor-1", what, name, fault)
}

const brokerPrefix = "broker-"

// Broker is the identity of the broker with this name.
func Broker(name string) Identity {
	return Identity{Name: brokerPrefix + name, Tenant: config.SystemTenant, Role: config.RoleBroker}
}

// Ingest is the identity that all ingest workers share.
func Ingest() Identity {
	return Identity{Name: "ingest", Tenant: config.SystemTenant, Role: config.RoleIngest}
}

// Admin is the identity with which commands and heartbeat call the brokers' admin API.
func Admin() Identity {
	return Identity{Name: "admin", Tenant: config.SystemTenant, Role: config.RoleAdmin}
}
