package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"

	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/ops/setup"
	"github.com/holdfast-mqtt/holdfast/internal/pki"
)

// deployment is the folders that the service "setup" mounts, and its settings.
type deployment struct {
	// source is the repository's deploy folder.
	source string
	// authority keeps the originals of all certificates and secrets.
	authority string
	// keys has a volume for each holder.
	keys string
	// probe gets a copy of program, as MongoDB's health check.
	probe, program string

	hosts []string
	// rsa and validFrom are init's --rsa and --valid-from as text, and may be empty.
	rsa, validFrom string
	// storeURL is the operator's own MongoDB. Without it, the bundled one gets its secrets.
	storeURL string
	// wantsOwnStore is true if the operator has set a URL, even one that has not come through.
	wantsOwnStore bool
	// stateDatabases are those in which the user processor may write.
	stateDatabases []string
	// sharded is true under deploy/shards.yml.
	sharded bool

	chown  func(path string, user, group int) error
	report io.Writer
}

// provide fills the volumes. Containers may be running, so it checks everything before it changes their files.
func (d deployment) provide() (err error) {
	text, err := os.ReadFile(filepath.Join(d.source, configFile))
	if err != nil {
		return err
	}
	if err := d.checkSettings(); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, chownAll(d.authority, holdfastUser, d.chown)) }()
	var loaded *config.Config
	undoImport, err := d.importOwnCA()
	if err == nil {
		loaded, err = d.ensureCertificates(text)
	}
	if err != nil {
		return errors.Join(err, undoImport())
	}
	shares, err := d.share(loaded, text)
	if err != nil {
		return err
	}
	for _, volume := range shares {
		if err := volume.write(d.chown); err != nil {
			return fmt.Errorf("cannot fill the volume at %s: %w", volume.dir, err)
		}
	}
	return d.linkCAKey()
}

// request is what the settings ask of the authority's folder.
func (d deployment) request() (request setup.Request, err error) {
	request = setup.Request{Source: config.Source{Dir: config.Dir(d.authority)}, Hosts: d.hosts, Reissue: true}
	for _, host := range d.hosts {
		if err := config.CheckHost(host); err != nil {
			return request, fmt.Errorf("HOLDFAST_HOSTS: %w", err)
		}
	}
	request.RSA, err = strconv.ParseBool(cmp.Or(d.rsa, "false"))
	if err != nil {
		return request, fmt.Errorf("HOLDFAST_RSA is %q; write true or false", d.rsa)
	}
	if d.validFrom == "" {
		return request, nil
	}
	request.ValidFrom, err = setup.ParseValidFrom(d.validFrom)
	if err != nil {
		return request, fmt.Errorf("HOLDFAST_VALID_FROM: %w", err)
	}
	return request, nil
}

func (d deployment) checkSettings() error {
	if _, err := d.request(); err != nil {
		return err
	}
	if d.wantsOwnStore && d.storeURL == "" {
		return errors.New("HOLDFAST_STORE is set, but the messages would go to the bundled MongoDB; unset it, or also set COMPOSE_FILE=docker-compose.yml:deploy/own-mongodb.yml, with ; in place of : on Windows")
	}
	if _, isSQLite := config.SQLitePath(d.storeURL); isSQLite || d.storeURL != "" && config.CheckStoreURL(d.storeURL) != nil {
		return errors.New("HOLDFAST_STORE is not a MongoDB URL; write mongodb://user:password@host:27017/holdfast, or mongodb+srv://")
	}
	if err := d.checkShards(); err != nil {
		return err
	}
	loaded, warnings, err := config.Load(config.Source{Dir: config.Dir(d.source)})
	if err != nil {
		return err
	}
	for _, warning := range warnings {
		d.say("warning: %s", warning)
	}
	if _, isDefault := config.SQLitePath(loaded.Store.URL); !isDefault {
		return errors.New("deploy/holdfast.yaml sets store.url, and the brokers would get a copy of it; remove it, and use HOLDFAST_STORE with deploy/own-mongodb.yml")
	}
	if err := d.checkStateDatabases(loaded.Tenants); err != nil {
		return err
	}
	for _, name := range loaded.OwnBrokerNames() {
		if holder := pki.Broker(name).Name; !exists(filepath.Join(d.keys, holder)) {
			return fmt.Errorf("broker %s has no volume for its key; in docker-compose.yml, mount %s-keys at /keys/%[2]s in the service setup", name, holder)
		}
	}
	return nil
}

// ensureCertificates keeps the authority as an installation's folder, so that "holdfast certs" works on it.
func (d deployment) ensureCertificates(text []byte) (*config.Config, error) {
	dir := config.Dir(d.authority)
	if err := os.WriteFile(dir.File(), text, 0o600); err != nil {
		return nil, err
	}
	request, err := d.request()
	if err != nil {
		return nil, err
	}
	result, err := setup.Ensure(request)
	for _, path := range result.Written {
		d.say("wrote %s", path)
	}
	if err != nil {
		return nil, err
	}
	identities := []pki.Identity{pki.Ingest()}
	for _, name := range result.Config.OwnBrokerNames() {
		identities = append(identities, pki.Admin())
		identities = append(identities, d.identitiesOf(name)...)
	}
	for _, id := range identities {
		if err := checkTrusted(pki.FilesOf(dir.PKI(), id)); err != nil {
			return nil, err
		}
	}
	return result.Config, nil
}

// identitiesOf returns a broker's identity, and that of its RSA certificate if it has one.
func (d deployment) identitiesOf(broker string) []pki.Identity {
	own := pki.Broker(broker)
	if pki.FilesOf(config.Dir(d.authority).PKI(), own.RSA()).Exists() {
		return []pki.Identity{own, own.RSA()}
	}
	return []pki.Identity{own}
}

// linkCAKey lets "certs" sign in the operator's volume. The link leads nowhere in a container that
// does not mount the authority too.
func (d deployment) linkCAKey() error {
	link := filepath.Join(d.keys, operator, "pki", caKeyFile)
	if exists(link) {
		return nil
	}
	return os.Symlink(filepath.Join(d.authority, "pki", caKeyFile), link)
}

func (d deployment) say(format string, args ...any) {
	_, _ = fmt.Fprintf(d.report, format+"\n", args...) // a lost log line harms nothing
}
