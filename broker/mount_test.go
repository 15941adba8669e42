package broker_test

import (
	"testing"
	"time"

	"github.com/eclipse/paho.golang/packets"

	"github.com/holdfast-mqtt/holdfast/broker"
	"github.com/holdfast-mqtt/holdfast/internal/access"
	"github.com/holdfast-mqtt/holdfast/internal/config"
)

func TestAMountHoldsForEveryWayOfSigningIn(t *testing.T) {
	t.Parallel()
	anonymous := func(t *testing.T) loginMethod {
		return loginMethod{site: startLogins(t, config.Auth{}, config.AuthAnonymous), issue: func(string, time.Time) presented { return presented{} }}
	}
	mounted := func(prefix string) config.Role {
		everything := []string{"#"}
		return config.Role{Publish: everything, Subscribe: everything, Mount: config.Mount{Publish: prefix, Subscribe: prefix}}
	}
	for name, prepare := range map[string]func(*testing.T) loginMethod{
		"x509": byCertificate, "jwt": byToken(bySecret), "http": byService, "anonymous": anonymous,
		"basic": byCredential(config.AuthBasic, access.Basic, ""),
		"scram": byCredential(config.AuthSCRAM, access.SCRAMSHA256, "SCRAM-SHA-256"),
	} {
		t.Run(name, func(t *testing.T) {
			method := prepare(t)
			must(t, method.site.Reload(func(o *broker.Options) {
				o.Roles["device"], o.Roles[config.RoleAnonymous] = mounted("{tenant}/{name}/own/"), mounted("7/plug/own/")
			}))
			plug := method.site.try(method.issue("plug", time.Now().Add(time.Hour)))
			plug.subscribe("cmnd/#", 0)
			plug.send(publishPacket("cmnd/POWER", 0, 0, []byte("on")))
			if got := expect[*packets.Publish](plug.rawClient); got.Topic != "cmnd/POWER" {
				t.Errorf("its own message came back on %q", got.Topic)
			}
			plug.publish("tele/STATE", "unheard")
			if drops := method.site.drops(); len(drops) != 1 || drops[0].Topic != "7/plug/own/tele/STATE" {
				t.Errorf("the ledger has %+v, want the mounted topic", drops)
			}
		})
	}
}
