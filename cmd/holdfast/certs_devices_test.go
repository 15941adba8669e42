package main

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/pki"
	"github.com/holdfast-mqtt/holdfast/internal/store/storetest"
)

// shownTo returns the certificate that broker a shows to sensor-1, which offers one suite or all.
func (s site) shownTo(suite ...uint16) (*x509.Certificate, error) {
	s.t.Helper()
	settings, err := pki.ClientConfig(pki.FilesOf(s.path("pki"), pki.Identity{Tenant: "1", Name: "sensor-1"}))
	storetest.Must(s.t, err)
	settings.MaxVersion, settings.CipherSuites = tls.VersionTLS12, suite
	conn, err := tls.Dial("tcp", fmt.Sprint("127.0.0.1:", config.DefaultMQTTPort+s.offset), settings)
	if err != nil {
		return nil, err
	}
	defer func() { _ = conn.Close() }()
	return conn.ConnectionState().PeerCertificates[0], nil
}

func (s site) leaf(name string) *x509.Certificate {
	s.t.Helper()
	leaf, err := pki.ReadLeaf(s.path("pki/" + name + ".pem"))
	storetest.Must(s.t, err)
	return leaf
}

func TestTheLifeOfAnRSACertificate(t *testing.T) {
	const rsaOnly = tls.TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256
	s := newSite(t).initialized()
	s.ok("certs", "renew", "broker-a", "--tenant", "system", "--hosts", "one.example")
	broker := s.start("broker", "--name", "a").awaits("msg=ready")
	shown := func(suite ...uint16) *x509.Certificate {
		t.Helper()
		leaf, err := s.shownTo(suite...)
		storetest.Must(t, err)
		return leaf
	}
	_, err := s.shownTo(rsaOnly)
	want(t, "refused", err != nil, true)
	broker.awaits(`holdfast init --rsa`)

	s.start("init", "--rsa").exits(exitSuccess, "rsa-broker-a.pem", "rsa-broker-b.pem")
	first := shown(rsaOnly)
	storetest.Must(t, first.VerifyHostname("one.example"))
	want(t, "opens the admin API", slices.Contains(first.ExtKeyUsage, x509.ExtKeyUsageClientAuth), false)
	want(t, "other clients' key", shown().PublicKeyAlgorithm, x509.ECDSA)
	want(t, "listed", strings.Contains(s.ok("certs", "list", "--state", "valid"), "rsa-broker-a"), true)

	s.ok("certs", "renew", "broker-a", "--tenant", "system", "--new-key", "--hosts", "two.example")
	want(t, "the same key", pki.Certifies(shown(rsaOnly), first.PublicKey), false)
	storetest.Must(t, shown(rsaOnly).VerifyHostname("two.example"))

	s.ok("certs", "rotate", "start")
	s.ok("reload", "--broker", "a")
	s.ok("certs", "rotate", "switch")
	s.ok("certs", "renew", "--all")
	s.ok("certs", "rotate", "finish")
	s.ok("reload", "--broker", "a")
	want(t, "the same issuer", shown(rsaOnly).Issuer.CommonName == first.Issuer.CommonName, false)

	s.rename("pki/system/broker-b.key", "pki/system/rsa-broker-a.key")
	want(t, "after a bad replacement", shown(rsaOnly).PublicKeyAlgorithm, x509.RSA)
	s.remove("pki/system/rsa-broker-a.pem")
	_, err = s.shownTo(rsaOnly)
	want(t, "refused after its removal", err != nil, true)
	broker.stop()
}

func TestABackupHasTheRSACertificate(t *testing.T) {
	s := newSite(t).initialized("--rsa")
	up := s.up()
	passphrase := s.write("passphrase", "correct horse battery")
	s.ok("backup", "all.tar.zst", "--passphrase-file", passphrase)
	up.stop()
	files := pki.FilesOf(s.path("pki"), pki.Broker("a").RSA())
	s.remove("pki/system/rsa-broker-a.pem")
	s.remove("pki/system/rsa-broker-a.key")
	s.ok("restore", "all.tar.zst", "--only", "files", "--passphrase-file", passphrase)
	want(t, "restored with its key", pki.Describe(files).HasOwnKey(), true)
}

func TestStatusWarnsOfAnExpiringRSACertificate(t *testing.T) {
	s := newSite(t).initialized()
	s.ok("certs", "issue", "rsa-broker-a", "--tenant", "system", "--role", "broker")
	s.resign("pki/system/rsa-broker-a", func(c *x509.Certificate) { c.NotAfter = time.Now().Add(time.Hour) })
	s.start("broker", "--name", "a").awaits("msg=ready")
	s.until("CN=rsa-broker-a", "status")
}

// verifiesIn1970 judges broker a's certificate as a device does whose clock has not been set.
func (s site) verifiesIn1970() bool {
	s.t.Helper()
	settings, err := pki.ClientConfig(pki.FilesOf(s.path("pki"), pki.Admin()))
	storetest.Must(s.t, err)
	_, err = s.leaf("system/broker-a").Verify(x509.VerifyOptions{Roots: settings.RootCAs, CurrentTime: time.Unix(0, 0)})
	return err == nil
}

func TestAnEarlyStartLastsThroughRenewalAndRotation(t *testing.T) {
	s := newSite(t).initialized("--valid-from", "1970-01-01")
	want(t, "after init", s.verifiesIn1970(), true)
	s.ok("certs", "rotate", "start")
	s.ok("certs", "rotate", "switch")
	s.ok("certs", "renew", "--all")
	s.ok("certs", "rotate", "finish")
	want(t, "after a rotation", s.verifiesIn1970(), true)
	s.ok("certs", "issue", "broker-a", "--tenant", "system", "--role", "broker", "--force")
	want(t, "issued anew", s.verifiesIn1970(), true)

	s.ok("certs", "issue", "late", "--tenant", "1", "--valid-from", "1999-12-31T00:00:00Z")
	s.ok("certs", "renew", "late", "--tenant", "1")
	want(t, "a renewed start", s.leaf("1/late").NotBefore.Year(), 1999)
	want(t, "oldest first", column(s.rows("certs", "list", "--tenant", "1", "--state", "valid"), "name"), "sensor-1 late")
	for _, wrong := range []string{"1970", "1900-01-01", "2999-01-01"} {
		s.start("init", "--valid-from", wrong).exits(exitUsage, "such as 1970-01-01")
	}
}

func TestAnInstallationInUseGetsAnEarlyStart(t *testing.T) {
	for name, args := range map[string][]string{"init": {"init", "--reissue"}, "renew": {"certs", "renew", "--tenant", "system"}} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t).initialized()
			inTheField := x509.NewCertPool()
			inTheField.AddCert(s.leaf("ca"))
			s.start("init", "--valid-from", "1970-01-01").exits(exitUsage, "repeat this command with --reissue")
			want(t, "before", s.verifiesIn1970(), false)

			s.start(append(args, "--valid-from", "1970-01-01")...).exits(exitSuccess, "copy it to the devices")
			want(t, "after", s.verifiesIn1970(), true)
			_, err := s.leaf("system/broker-a").Verify(x509.VerifyOptions{Roots: inTheField})
			storetest.Must(t, err)
			storetest.Must(t, s.leaf("1/sensor-1").CheckSignatureFrom(s.leaf("ca")))
			want(t, "written again", strings.Contains(s.ok("init", "--valid-from", "1970-01-01"), "wrote"), false)
		})
	}
}
