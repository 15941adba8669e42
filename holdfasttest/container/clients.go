package container

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"

	"github.com/holdfast-mqtt/holdfast/client"
	"github.com/holdfast-mqtt/holdfast/internal/base/atomicfile"
	"github.com/holdfast-mqtt/holdfast/internal/pki"
)

// Certificate lets any MQTT client sign in to the container.
type Certificate struct {
	// TLS presents the certificate, and trusts the container's CA.
	TLS *tls.Config
	// CAFile, CertFile and KeyFile have the same as PEM, on the host, until Terminate.
	CAFile, CertFile, KeyFile string
}

// Certificate issues a certificate, or returns the one that this name has. The tenant is an integer or a UUID.
// The role is "device", "application", "stock" or one from WithConfig.
func (c *Container) Certificate(ctx context.Context, tenant, name, role string) (Certificate, error) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return c.issue(ctx, pki.Identity{Tenant: tenant, Name: name, Role: role})
}

// Device opens a client on the host with the role "device", which Terminate closes. The tenant is an integer or a
// UUID. Each adjust may change the client's options first, as to add subscriptions; see the client's WaitSubscribed.
//
// A name keeps its certificate and its outbox. So to restart a device, close it and call Device again.
func (c *Container) Device(ctx context.Context, tenant, name string, adjust ...func(*client.Options)) (*client.Client, error) {
	return c.openClient(ctx, pki.Identity{Tenant: tenant, Name: name, Role: "device"}, adjust)
}

// Application is Device for the role "application", which may publish and subscribe to all of its tenant's topics.
func (c *Container) Application(ctx context.Context, tenant, name string, adjust ...func(*client.Options)) (*client.Client, error) {
	return c.openClient(ctx, pki.Identity{Tenant: tenant, Name: name, Role: "application"}, adjust)
}

func (c *Container) openClient(ctx context.Context, id pki.Identity, adjust []func(*client.Options)) (*client.Client, error) {
	certificate, err := c.Certificate(ctx, id.Tenant, id.Name, id.Role)
	if err != nil {
		return nil, err
	}
	urls, err := c.URLs(ctx)
	if err != nil {
		return nil, err
	}
	options := client.Options{Brokers: urls, TLS: certificate.TLS, Dir: certificate.CertFile + ".outbox"}
	for _, change := range adjust {
		change(&options)
	}
	opened, err := client.Open(options)
	if errors.Is(err, client.ErrLocked) {
		return nil, fmt.Errorf("%s of tenant %s is open already; close that client first, or choose another name: %w", id.Name, id.Tenant, err)
	}
	if err != nil {
		return nil, err
	}
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.clients = append(c.clients, opened)
	return opened, nil
}

// closeClients does not hold the mutex meanwhile, since Close waits for handlers that may call the container.
func (c *Container) closeClients() (err error) {
	c.mutex.Lock()
	clients := c.clients
	c.clients = nil
	c.mutex.Unlock()
	for _, opened := range clients {
		err = errors.Join(err, opened.Close())
	}
	return err
}

func (c *Container) issue(ctx context.Context, asked pki.Identity) (Certificate, error) {
	id, err := asked.Canonical()
	if err != nil {
		return Certificate{}, err
	}
	if _, err := c.Command(ctx, "certs", "issue", "--skip-existing", "--tenant="+id.Tenant, "--role="+id.Role, "--", id.Name); err != nil {
		return Certificate{}, err
	}
	if c.dir == "" {
		c.dir, err = os.MkdirTemp("", "holdfast-container-")
		if err != nil {
			return Certificate{}, err
		}
	}
	files := pki.FilesOf(c.dir, id)
	for _, file := range []string{files.CA, files.Cert, files.Key} {
		if err := c.copyFromPKI(ctx, file); err != nil {
			return Certificate{}, err
		}
	}
	if held := pki.Describe(files).Identity; held != id {
		return Certificate{}, fmt.Errorf("%s of tenant %s has a certificate with the role %s; give the %s another name", held.Name, id.Tenant, held.Role, id.Role)
	}
	secure, err := client.LoadTLS(files.CA, files.Cert, files.Key)
	return Certificate{TLS: secure, CAFile: files.CA, CertFile: files.Cert, KeyFile: files.Key}, err
}

// copyFromPKI fills a file in c.dir from the one that has the same place in the container's folder of certificates.
func (c *Container) copyFromPKI(ctx context.Context, file string) error {
	relative, err := filepath.Rel(c.dir, file)
	if err != nil {
		return err
	}
	inside := path.Join(dataDir, "pki", filepath.ToSlash(relative))
	from, err := c.CopyFileFromContainer(ctx, inside)
	if err != nil {
		return fmt.Errorf("cannot copy %s from the container: %w", inside, err)
	}
	text, err := io.ReadAll(from)
	if err := errors.Join(err, from.Close(), os.MkdirAll(filepath.Dir(file), 0o700)); err != nil {
		return fmt.Errorf("cannot copy %s from the container: %w", inside, err)
	}
	return atomicfile.Write(file, text, 0o600)
}
