package pki

import (
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/config"
)

const (
	rotateTheCA = `replace the CA, starting with "holdfast certs rotate start"`
	fromItsCA   = "get a new certificate from its CA"
)

// IssueCommand is the command line that gives the identity a certificate, if it has none or a revoked one.
func (id Identity) IssueCommand() string { return id.command("issue", "--role", shellWord(id.Role)) }

// ReplaceCommand is the command line that gives the identity a new certificate and a new key.
func (id Identity) ReplaceCommand() string {
	return id.command("issue --force", "--role", shellWord(id.Role))
}

func (id Identity) command(verb string, flags ...string) string {
	options := strings.Join(append([]string{"--tenant", id.Tenant}, flags...), " ")
	if strings.HasPrefix(id.Name, "-") {
		return fmt.Sprintf("holdfast certs %s %s -- %s", verb, options, shellWord(id.Name))
	}
	return fmt.Sprintf("holdfast certs %s %s %s", verb, shellWord(id.Name), options)
}

func shellWord(text string) string {
	if config.CheckName(text) == nil {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}

// renewalAdvice says how to get a good certificate into files. A renewal finds a certificate by its
// file's name, and keeps its subject, so it helps only where the two agree.
func renewalAdvice(files Files, certificate *x509.Certificate) string {
	if certificate.IsCA && files.Key == "" {
		return rotateTheCA
	}
	id, err := IdentityOf(certificate)
	wanted, isSystem := systemIdentityAt(files)
	switch {
	case isSystem && (err != nil || id != wanted):
		return replacementAdvice(files)
	case err != nil:
		return fromItsCA
	default:
		return adviseSigning(files, id.command("renew"))
	}
}

// replacementAdvice says how to get a new certificate and a new key into files, whatever they hold.
func replacementAdvice(files Files) string {
	id, isSystem := systemIdentityAt(files)
	if !isSystem {
		id = Describe(files).Identity
	}
	if id == (Identity{}) {
		return fromItsCA
	}
	return adviseSigning(files, id.ReplaceCommand())
}

// adviseSigning recommends a command that needs the CA, unless that has expired too.
func adviseSigning(files Files, command string) string {
	roots, err := ReadCertificates(files.CA)
	if err == nil && !slices.ContainsFunc(roots, func(ca *x509.Certificate) bool { return time.Now().Before(ca.NotAfter) }) {
		return rotateTheCA
	}
	where := ""
	if !HasAuthorityKey(filepath.Dir(files.CA)) {
		where = " where the CA's key is"
	}
	return fmt.Sprintf(`run "%s"%s, or get a new certificate from your own CA`, command, where)
}

// systemIdentityAt returns the role of Holdfast's own that reads these files, if one does.
func systemIdentityAt(files Files) (id Identity, found bool) {
	id = Identity{Name: strings.TrimSuffix(filepath.Base(files.Cert), ".pem"), Tenant: config.SystemTenant, Role: config.RoleBroker}
	switch {
	case files != FilesOf(filepath.Dir(files.CA), id):
		return Identity{}, false
	case id.Name == Ingest().Name:
		return Ingest(), true
	case id.Name == Admin().Name:
		return Admin(), true
	case strings.HasPrefix(id.Name, brokerPrefix), id.IsRSA():
		return id, true
	default:
		return Identity{}, false
	}
}

// explainUnreadable adds the cure to the error of reading files.Cert.
func explainUnreadable(files Files, err error) error {
	_, isSystem := systemIdentityAt(files)
	if _, isFileError := errors.AsType[*fs.PathError](err); isFileError || !isSystem {
		return explainMissing(err)
	}
	return fmt.Errorf("%w; or else %s", err, replacementAdvice(files))
}

func explainMissing(err error) error {
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf("%w; run \"holdfast init\" where the CA is, or put the file there", err)
	case errors.Is(err, fs.ErrPermission):
		return fmt.Errorf("%w; run as the user who owns the file, or give it to this user", err)
	default:
		return err
	}
}
