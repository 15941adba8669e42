package setup

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/ops/listing"
	"github.com/holdfast-mqtt/holdfast/internal/ops/usage"
	"github.com/holdfast-mqtt/holdfast/internal/pki"
)

// certifier writes the certificates that a request finds missing. It opens the CA only for the first of them.
type certifier struct {
	Request
	dir       string
	authority *pki.Authority
	written   []string
	warnings  config.Problems
}

func (c *certifier) ensureAll(loaded *config.Config) error {
	// The CA's key is enough to make a lost ca.pem again.
	lostRoot := isAbsent(c.caFile()) && pki.HasAuthorityKey(c.dir)
	if lostRoot || c.Reissue && c.startsTooLate(c.caFile()) && pki.HasAuthorityKey(c.dir) {
		if err := c.openAuthority(); err != nil {
			return err
		}
	}
	for _, id := range c.identities(loaded) {
		if err := c.ensure(loaded, id); err != nil {
			return err
		}
	}
	return nil
}

func (c *certifier) caFile() string { return pki.FilesOf(c.dir, pki.Admin()).CA }

// identities has each broker's RSA certificate after its own, if that is there or asked for.
func (c *certifier) identities(loaded *config.Config) (ids []pki.Identity) {
	for _, id := range systemIdentities(loaded) {
		ids = append(ids, id)
		if id.Role == config.RoleBroker && (c.RSA || pki.FilesOf(c.dir, id.RSA()).Exists()) {
			ids = append(ids, id.RSA())
		}
	}
	return ids
}

func (c *certifier) ensure(loaded *config.Config, id pki.Identity) error {
	files := pki.FilesOf(c.dir, id)
	broker, isBroker := brokerOf(loaded, id)
	order := pki.Order{Identity: id, Hosts: hostsFor(loaded, id, c.Hosts), ValidFrom: c.ValidFrom}
	issue := (*pki.Authority).Ensure
	if files.Exists() {
		if !isBroker {
			return nil
		}
		fault := c.faultOf(files, broker)
		if fault == "" {
			return nil
		}
		if !c.Reissue {
			return usage.Errorf("the certificate %s %s; repeat this command with --reissue to replace it, or put one from your own CA there", files.Cert, fault)
		}
		issue = (*pki.Authority).Reissue
		inherit(&order, pki.Describe(files))
	}
	if id.IsRSA() {
		inherit(&order, pki.Describe(pki.FilesOf(c.dir, id.WithoutRSA())))
	}
	err := c.openAuthority()
	if err == nil {
		_, err = issue(c.authority, order)
	}
	if err != nil {
		return fmt.Errorf("cannot issue %s: %w", files.Cert, err)
	}
	c.written = append(c.written, files.Cert)
	return nil
}

// faultOf says what a broker's certificate lacks, or is empty.
func (c *certifier) faultOf(files pki.Files, broker config.Broker) string {
	if lacking := missingHost(files, config.JoinHosts(broker.RequiredHosts(), c.Hosts)); lacking != "" {
		return fmt.Sprintf("has no subject alternative name (SAN) matching %q, which --hosts or the broker's hosts and addresses call for", lacking)
	}
	if c.startsTooLate(files.Cert) {
		return "becomes valid later than --valid-from asks for"
	}
	return ""
}

func (c *certifier) startsTooLate(path string) bool {
	leaf, err := pki.ReadLeaf(path)
	return err == nil && !c.ValidFrom.IsZero() && leaf.NotBefore.After(c.ValidFrom)
}

func (c *certifier) openAuthority() (err error) {
	if c.authority != nil {
		return nil
	}
	isNew := isAbsent(c.caFile())
	c.authority, err = pki.EnsureAuthority(c.dir)
	if err != nil {
		return err
	}
	changed, err := c.authority.StartBy(c.ValidFrom)
	if isNew || changed {
		c.written = append(c.written, c.caFile())
	}
	if advice := caAdvice(c.authority, c.ValidFrom, changed && !isNew); advice != "" {
		c.warnings = append(c.warnings, config.Problem{Position: config.Position{File: c.caFile()}, Message: advice})
	}
	return err
}

// caAdvice says what is left to do after an early start was asked of the CA, or is empty.
func caAdvice(authority *pki.Authority, validFrom time.Time, changed bool) string {
	switch {
	case changed:
		return "the CA's certificate now starts earlier too; copy it to the devices whose clock is behind, and the others can keep theirs"
	case !authority.StartsBy(validFrom):
		return "your own CA's certificate becomes valid later than --valid-from, and some devices check its dates too; have it issued again with an earlier start"
	default:
		return ""
	}
}

// inherit keeps what devices in the field may rely on: any name that another certificate of the broker has, and its early start.
func inherit(order *pki.Order, from pki.Entry) {
	if order.Role == config.RoleBroker {
		order.Hosts = config.JoinHosts(from.Hosts, order.Hosts)
	}
	if order.ValidFrom.IsZero() && from.Leaf != nil {
		order.ValidFrom = pki.EarlyStart(from.Leaf)
	}
}

// ParseValidFrom reads the time from which certificates are to be valid.
func ParseValidFrom(text string) (time.Time, error) {
	// X.509 spells earlier years in a way that small TLS stacks rarely meet.
	const firstYear = 1950
	now := time.Now()
	at, err := listing.ParseTime(text, now)
	if err != nil || at.Year() < firstYear || at.After(now) {
		return time.Time{}, fmt.Errorf("give a date, a time in UTC or a duration ago, from %d up to now, such as 1970-01-01", firstYear)
	}
	return at.Truncate(time.Second), nil
}

// missingHost returns the first of the hosts that the certificate does not name. It returns none for a
// certificate that cannot be read, which the broker reports.
func missingHost(files pki.Files, hosts []string) string {
	leaf, err := pki.ReadLeaf(files.Cert)
	if err != nil {
		return ""
	}
	if i := slices.IndexFunc(hosts, func(host string) bool { return leaf.VerifyHostname(host) != nil }); i >= 0 {
		return hosts[i]
	}
	return ""
}

func systemIdentities(loaded *config.Config) []pki.Identity {
	var ids []pki.Identity
	for _, name := range loaded.OwnBrokerNames() {
		ids = append(ids, pki.Broker(name))
	}
	if len(ids) > 0 {
		ids = append(ids, pki.Admin())
	}
	return append(ids, pki.Ingest())
}

func brokerOf(loaded *config.Config, id pki.Identity) (config.Broker, bool) {
	id = id.WithoutRSA()
	name := strings.TrimPrefix(id.Name, "broker-")
	broker, known := loaded.Brokers[name]
	return broker, known && id == pki.Broker(name)
}

// hostsFor gives hosts to brokers alone: with one, a certificate can pass for a server.
func hostsFor(loaded *config.Config, id pki.Identity, extra []string) []string {
	if id.Role != config.RoleBroker {
		return nil
	}
	broker, known := brokerOf(loaded, id)
	if !known {
		return config.JoinHosts(config.DefaultHosts(), extra)
	}
	return config.JoinHosts(broker.CertificateHosts(), extra)
}
