package publish

import (
	"strings"

	"github.com/holdfast-mqtt/holdfast/internal/ops/installation"
	"github.com/holdfast-mqtt/holdfast/internal/pki"
)

// Prepare gives the options a device's certificate from an installation, and the brokers that serve
// its tenant. The tenant, the device's name and the broker narrow the choice unless they are empty.
func (o *Options) Prepare(in *installation.Installation, tenant, name, broker string) error {
	names, err := installation.ChooseBrokers(in.BrokerNames(), broker)
	if err != nil {
		return err
	}
	files, err := ChooseDevice(in.Dir, in.Roles, tenant, name)
	if err != nil {
		return err
	}
	pki.WarnIfExposed(in.Log, files.Key)
	o.TLS, err = pki.ClientConfig(files)
	if err != nil {
		return err
	}
	o.Logger = in.Log
	device := pki.Describe(files)
	o.Mount = strings.NewReplacer("{tenant}", device.Tenant, "{name}", device.Name).Replace(in.Roles[device.Role].Mount.Publish)
	o.Brokers, err = BrokersFor(device.Tenant, in.Brokers, names)
	return err
}
