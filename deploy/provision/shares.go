package main

import (
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"strings"

	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/pki"
)

const (
	configFile = "holdfast.yaml"
	// storeFile is an overlay, so that the brokers never see the database's password.
	storeFile = "store.yaml"
	operator  = "operator"
)

// sharing decides which files go into each volume. No volume gets a CA's key.
type sharing struct {
	deployment
	config  []byte
	volumes []*volume
}

func (d deployment) share(loaded *config.Config, text []byte) ([]*volume, error) {
	s := &sharing{deployment: d, config: text}
	var admin []pki.Identity
	for _, name := range loaded.OwnBrokerNames() {
		admin = []pki.Identity{pki.Admin()}
		// A volume cannot be mounted on a folder that a read-only one lacks.
		s.role(pki.Broker(name).Name, d.identitiesOf(name)...).folders = []string{"journal"}
	}
	commands := s.role(operator, admin...)
	commands.keepsOthers = true
	commands.folders = []string{"pki"}
	console := s.role("console", admin...)
	workers := []*volume{s.role("ingest", pki.Ingest()), s.role("dedupe"), s.role("heartbeat", admin...), console}

	var err error
	if d.storeURL == "" {
		err = s.bundledDatabase(commands, workers, loaded.Tenants)
	} else {
		s.ownDatabase(append(workers, commands))
	}
	for _, v := range s.volumes {
		err = errors.Join(err, v.err)
	}
	return s.volumes, err
}

func (s *sharing) volume(holder string, owner int) *volume {
	v := &volume{dir: filepath.Join(s.keys, holder), owner: owner, mode: 0o600, files: map[string][]byte{}}
	s.volumes = append(s.volumes, v)
	return v
}

// role adds a volume that is laid out as an installation's folder, with these identities' keys.
func (s *sharing) role(holder string, identities ...pki.Identity) *volume {
	v := s.volume(holder, holdfastUser)
	v.files[configFile] = s.config
	for _, id := range identities {
		files, base := pki.FilesOf(config.Dir(s.authority).PKI(), id), path.Join("pki", id.Tenant, id.Name)
		v.add("pki/ca.pem", files.CA)
		v.add(base+".pem", files.Cert)
		v.add(base+".key", files.Key)
	}
	return v
}

func (s *sharing) ownDatabase(clients []*volume) {
	for _, v := range clients {
		v.files[storeFile] = storeOverlay(s.storeURL)
		for _, name := range []string{databaseCAFile, "database-client.pem"} {
			if own := filepath.Join(s.source, "pki", name); exists(own) {
				v.add(name, own)
			}
		}
	}
}

func (s *sharing) bundledDatabase(commands *volume, workers []*volume, tenants map[string]config.Tenant) error {
	secrets, err := ensureDatabaseSecrets(filepath.Join(s.authority, "database"), bundled(s.sharded))
	if err == nil && s.sharded {
		err = writePrivately(filepath.Join(s.authority, "database", shardedFile), nil)
	}
	if err != nil {
		return err
	}
	remembered := filepath.Join(s.authority, "database", tenantDatabasesFile)
	if err := rememberTenantDatabases(remembered, tenants); err != nil {
		return err
	}
	connect := func(v *volume, user string) {
		v.files[storeFile] = storeOverlay(secrets.url(user, "/holdfast"))
		v.add(databaseCAFile, secrets.ca)
	}
	connect(commands, operatorUser)
	for _, v := range workers {
		connect(v, workerUser)
	}

	// Users' programs run as any user, so mounting the volume is what grants access.
	for _, user := range []string{readerUser, processorUser} {
		program := s.volume(user, holdfastUser)
		program.mode = 0o644
		program.files["url"] = []byte(secrets.url(user, "/"+user))
		program.add(databaseCAFile, secrets.ca)
	}

	replicaSet := s.volume("mongo-setup", holdfastUser)
	replicaSet.files[replicaSetKeyFile] = []byte(secrets.replicaSetKey)
	replicaSet.add(databaseCAFile, secrets.ca)
	replicaSet.add(tenantDatabasesFile, remembered)
	replicaSet.files[stateDatabasesFile] = []byte(strings.Join(s.stateDatabases, "\n"))
	for user, password := range secrets.passwords {
		replicaSet.files[passwordFile(user)] = []byte(password)
	}

	for name, files := range secrets.members {
		member := s.volume(name, mongoUser)
		member.files[replicaSetKeyFile] = []byte(secrets.replicaSetKey)
		member.add("member.pem", files.Cert, files.Key)
		member.add(databaseCAFile, secrets.ca)
	}
	probe := &volume{dir: s.probe, mode: 0o755, files: map[string][]byte{}}
	probe.add("provision", s.program)
	s.volumes = append(s.volumes, probe)
	return nil
}

// storeOverlay keeps the URL from being read as YAML or as a variable.
func storeOverlay(url string) []byte {
	return fmt.Appendf(nil, "store:\n  url: %q\n", strings.ReplaceAll(url, "${", "%24%7B"))
}
