package main

import (
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"testing"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/pki"
	"github.com/holdfast-mqtt/holdfast/internal/store/storetest"
)

const brokerFiles = "pki/system/broker-a"

var quotedCommand = regexp.MustCompile(`"(holdfast [^"]+)"`)

// runCure runs the last command that a process has quoted, as the user's shell would.
func (s site) runCure(of *child) {
	s.t.Helper()
	quoted := quotedCommand.FindAllStringSubmatch(of.stderr.String(), -1)
	if len(quoted) == 0 {
		s.t.Fatalf("no command in %s", of)
	}
	s.runLine(quoted[len(quoted)-1][1])
}

func (s site) runLine(line string) {
	s.t.Helper()
	s.withEnv("PATH="+filepath.Dir(binary)).startProgram("/bin/sh", "-c", line).exits(exitSuccess)
}

// resign has the folder's CA sign a certificate anew, with the changes that spoil makes.
func (s site) resign(base string, spoil func(*x509.Certificate)) {
	s.t.Helper()
	ca, err := tls.LoadX509KeyPair(s.path("pki/ca.pem"), s.path("pki/ca.key"))
	storetest.Must(s.t, err)
	template, err := pki.ReadLeaf(s.path(base + ".pem"))
	storetest.Must(s.t, err)
	template.RawSubject, template.SerialNumber = nil, nil
	spoil(template)
	der, err := x509.CreateCertificate(rand.Reader, template, ca.Leaf, template.PublicKey, ca.PrivateKey)
	storetest.Must(s.t, err)
	s.write(filepath.Join(defaultDir, base+".pem"), string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})))
}

func (s site) rename(from, to string) { storetest.Must(s.t, os.Rename(s.path(from), s.path(to))) }

func (s site) remove(name string) { storetest.Must(s.t, os.Remove(s.path(name))) }

func TestTheCommandThatARefusedStartGivesLetsTheBrokerStart(t *testing.T) {
	withoutSAN := func(subject pkix.Name) func(site) {
		return func(s site) {
			s.resign(brokerFiles, func(c *x509.Certificate) { c.Subject, c.DNSNames, c.IPAddresses = subject, nil, nil })
		}
	}
	system, broker := []string{"system"}, []string{"broker"}
	for name, test := range map[string]struct {
		spoil func(site)
		cause string
	}{
		"no SAN":                     {withoutSAN(pkix.Name{CommonName: "broker-a", Organization: system, OrganizationalUnit: broker}), "no subject alternative name"},
		"no SAN, and a host as CN":   {withoutSAN(pkix.Name{CommonName: "localhost", Organization: system, OrganizationalUnit: broker}), "no subject alternative name"},
		"no SAN, and another role":   {withoutSAN(pkix.Name{CommonName: "broker-a", Organization: []string{"1"}, OrganizationalUnit: []string{"device"}}), "no subject alternative name"},
		"no SAN, and nothing but CN": {withoutSAN(pkix.Name{CommonName: "localhost"}), "no subject alternative name"},
		"a host is missing": {func(s site) {
			s.resign(brokerFiles, func(c *x509.Certificate) { c.IPAddresses = nil })
		}, "has no name matching"},
		"expired": {func(s site) {
			s.resign(brokerFiles, func(c *x509.Certificate) { c.NotAfter = time.Now().Add(-time.Hour) })
		}, "expired at"},
		"not for a server": {func(s site) {
			s.resign(brokerFiles, func(c *x509.Certificate) { c.ExtKeyUsage = []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth} })
		}, "would refuse"},
		"of the last CA": {func(s site) {
			s.ok("certs", "rotate", "start")
			s.ok("certs", "rotate", "switch")
			s.ok("certs", "rotate", "finish", "--force")
		}, "would refuse"},
		"another's key": {func(s site) {
			s.rename("pki/1/sensor-1.key", brokerFiles+".key")
		}, "is not the key of"},
		"no PEM":         {func(s site) { s.write(filepath.Join(defaultDir, brokerFiles+".pem"), "text") }, "holds no certificate"},
		"no key":         {func(s site) { s.remove(brokerFiles + ".key") }, "broker-a.key"},
		"no certificate": {func(s site) { s.remove(brokerFiles + ".pem") }, "broker-a.pem"},
		"no configuration": {func(s site) {
			s.remove("holdfast.yaml")
		}, "holdfast.yaml"},
		"no ca.pem": {func(s site) { s.remove("pki/ca.pem") }, "ca.pem"},
		"RSA by name only": {func(s site) {
			s.rename("pki/system/broker-b.pem", "pki/system/rsa-broker-a.pem")
			s.rename("pki/system/broker-b.key", "pki/system/rsa-broker-a.key")
		}, "is not an RSA key"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t).initialized()
			s = s.withEnv(fmt.Sprint("HOLDFAST_PORT_OFFSET=", s.offset))
			test.spoil(s)
			s.runCure(s.start("broker", "--name", "a").exits(exitUsage, test.cause))
			s.start("broker", "--name", "a").awaits("msg=ready").stop()
		})
	}
}

func TestTheCommandThatARefusedRenewalGivesWorks(t *testing.T) {
	s := newSite(t).initialized()
	const name = "-it's a pump"
	s.ok("certs", "issue", "--tenant", "1", "--role", "application", "--", name)
	renew := []string{"certs", "renew", "--tenant", "1", "--new-key", "--", name}

	s.remove("pki/1/" + name + ".key")
	s.runCure(s.start(renew...).exits(exitFailure, "is with its holder"))
	s.ok(renew...)

	s.start("certs", "revoke", "--tenant", "1", "--", name).exits(exitFailure) // it is recorded, though no broker runs
	s.runCure(s.start(renew...).exits(exitFailure, "is not renewed"))
	s.ok(renew...)
	want(t, "roles", column(s.rows("certs", "list", "--tenant", "1", "--state", "valid"), "role"), "device application")
}

func TestTheCommandsThatARefusedRotationGivesWork(t *testing.T) {
	s := newSite(t).initialized()
	s.runCure(s.start("certs", "rotate", "switch").exits(exitFailure))
	s.runCure(s.start("certs", "rotate", "finish").exits(exitFailure))
	s.runCure(s.start("certs", "rotate", "finish").exits(exitFailure, "still from the old CA"))
	s.runCure(s.start("certs", "rotate", "start").exits(exitFailure, "not finished"))
	s.ok("certs", "rotate", "start")
}

func TestAnExpiredCAIsReplacedAsTheErrorSays(t *testing.T) {
	s := newSite(t).initialized()
	for _, base := range []string{brokerFiles, "pki/ca"} {
		s.resign(base, func(c *x509.Certificate) { c.NotAfter = time.Now().Add(-time.Hour) })
	}
	s.runCure(s.start("broker", "--name", "a").exits(exitUsage, "replace the CA"))
	s.ok("certs", "rotate", "switch")
	s.ok("certs", "renew", "--all")
	s.start("broker", "--name", "a").awaits("msg=ready").stop()
}

func TestTheCommandsThatARefusedRevocationGivesWork(t *testing.T) {
	s := newSite(t).initialized()
	s.up()
	refused := s.start("certs", "revoke", "admin", "--tenant", "system").exits(exitUsage, "would lock")
	for _, quoted := range quotedCommand.FindAllStringSubmatch(refused.stderr.String(), -1) {
		s.runLine(quoted[1])
	}
	want(t, "revoked", column(s.rows("certs", "list", "--state", "revoked"), "name"), "admin")
}

func TestTheCommandThatAStartWithABacklogGivesLetsItGo(t *testing.T) {
	const alone = "brokers: {b: null}\nroles: {device: {publish: ['{tenant}/#']}}\n"
	for name, test := range map[string]struct{ with, without, topic string }{
		"route": {"", "routes: {telemetry: null}", "1/sensor-1/telemetry"},
		"queue": {"channels: {jobs: {type: queue, filter: +/+/jobs}}", "", "1/sensor-1/jobs"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t).initialized()
			with, without := s.write("with.yaml", alone+test.with), s.write("without.yaml", alone+test.without)
			s = s.withEnv("HOLDFAST_CONFIG=" + with)
			broker := s.start("broker").awaits("msg=ready")
			s.asSensor("mosquitto_pub", "-t", test.topic, "-m", "waits").exits(exitSuccess)
			broker.stop()
			refused := s.start("broker", "--config", without).exits(exitFailure, "put it back")
			broker = s.start("broker").awaits("msg=ready")
			s.runCure(refused)
			broker.stop()
			s.start("broker", "--config", without).awaits("msg=ready").stop()
		})
	}
}

func TestACureForAnotherFolderSaysSo(t *testing.T) {
	s := newSite(t)
	s.ok("init", "--dir", "other")
	storetest.Must(t, os.Remove(filepath.Join(s.cwd, "other", brokerFiles+".key")))
	s.start("broker", "--name", "a", "--dir", "other").exits(exitUsage, "give that command the same --dir")
}
