package pki

import (
	"crypto/x509"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// Entry is one certificate file in the folder.
type Entry struct {
	Identity
	Files     Files
	Hosts     []string
	Serial    string
	NotBefore time.Time
	NotAfter  time.Time
	// Leaf is nil if the file cannot be read.
	Leaf *x509.Certificate
	// Problem says why the certificate cannot be used, and is nil if it can.
	Problem error
}

// List returns the certificates in dir's tenant folders, oldest first. It reads no key.
func List(dir string) ([]Entry, error) {
	tenants, err := os.ReadDir(dir)
	if err != nil {
		return nil, explainMissing(err)
	}
	var entries []Entry
	for _, tenant := range tenants {
		if !tenant.IsDir() {
			continue
		}
		files, err := os.ReadDir(filepath.Join(dir, tenant.Name()))
		if err != nil {
			return nil, explainMissing(err)
		}
		for _, file := range files {
			if name, ok := strings.CutSuffix(file.Name(), ".pem"); ok {
				entries = append(entries, Describe(FilesOf(dir, Identity{Name: name, Tenant: tenant.Name()})))
			}
		}
	}
	slices.SortStableFunc(entries, func(a, b Entry) int { return a.UsualStart().Compare(b.UsualStart()) })
	return entries, nil
}

// InPlace reports whether the file is where its identity's belongs, and so is not a copy under another name.
func (e Entry) InPlace() bool {
	return e.Name != "" && e.Files == FilesOf(filepath.Dir(e.Files.CA), e.Identity)
}

// Describe reads the certificate in files.
func Describe(files Files) Entry {
	entry := Entry{Files: files}
	leaf, err := ReadLeaf(files.Cert)
	if err != nil {
		entry.Problem = err
		return entry
	}
	entry.Leaf, entry.Hosts, entry.Serial = leaf, hostsOf(leaf), SerialOf(leaf)
	entry.NotBefore, entry.NotAfter = leaf.NotBefore.UTC(), leaf.NotAfter.UTC()
	entry.Identity, entry.Problem = IdentityOf(leaf)
	if entry.Problem == nil {
		entry.Problem = checkDates(files, leaf)
	}
	return entry
}

// ReadLeaf returns the holder's own certificate from a file that may have its chain too.
func ReadLeaf(path string) (*x509.Certificate, error) {
	chain, err := ReadCertificates(path)
	if err != nil {
		return nil, err
	}
	return chain[max(0, slices.IndexFunc(chain, func(c *x509.Certificate) bool { return !c.IsCA }))], nil
}
