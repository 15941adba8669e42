package broker_test

import (
	"crypto/tls"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/eclipse/paho.golang/packets"

	"github.com/holdfast-mqtt/holdfast/broker"
	"github.com/holdfast-mqtt/holdfast/internal/admin"
	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/model"
	"github.com/holdfast-mqtt/holdfast/internal/model/ledger"
	"github.com/holdfast-mqtt/holdfast/internal/model/traffic"
	"github.com/holdfast-mqtt/holdfast/internal/testkit/brokertest"
)

// actor tries things under one identity, each on a session of its own.
type actor struct {
	t        *testing.T
	address  string
	secure   *tls.Config
	sessions int
}

func (a *actor) request() *packets.Connect {
	a.sessions++
	return connectPacket(fmt.Sprint("session-", a.sessions))
}

func (a *actor) connect() *rawClient { return dial(a.t, a.address, a.secure).connect(a.request()) }

func (a *actor) publishes(topic string, retain bool, users ...packets.User) bool {
	c, p := a.connect(), publishPacket(topic, 1, 1, []byte("m"))
	p.Retain, p.Properties.User = retain, users
	c.send(p)
	return expect[*packets.Puback](c).ReasonCode < 0x80
}

func (a *actor) leavesWill(topic string) bool {
	c, request := dial(a.t, a.address, a.secure), a.request()
	request.WillFlag, request.WillTopic, request.WillProperties = true, topic, &packets.Properties{}
	c.send(request)
	return expect[*packets.Connack](c).ReasonCode == 0
}

// receives subscribes, seeks if asked to, and reports whether the last step brought the topic.
func (a *actor) receives(filter, topic string, seek bool) bool {
	c := a.connect()
	c.send(&packets.Subscribe{PacketID: 1, Properties: &packets.Properties{}, Subscriptions: []packets.SubOptions{{Topic: filter, QoS: 1}}})
	expect[*packets.Suback](c)
	topics := c.topicsUntilQuiet()
	if seek {
		c.publish("$holdfast/seek/telemetry", "floor")
		topics = c.topicsUntilQuiet()
	}
	c.send(&packets.Disconnect{Properties: &packets.Properties{}})
	c.expectEnd()
	return slices.Contains(topics, topic)
}

// topicsUntilQuiet returns those of the deliveries that come before the answer to a ping.
func (c *rawClient) topicsUntilQuiet() (topics []string) {
	c.send(&packets.Pingreq{})
	for {
		packet, err := packets.ReadPacket(c.in)
		must(c.t, err)
		delivery, ok := packet.Content.(*packets.Publish)
		if !ok {
			return topics
		}
		topics = append(topics, delivery.Topic)
	}
}

var topicActions = []struct {
	name string
	try  func(a *actor, tenant string) bool
}{
	{"publish", func(a *actor, t string) bool { return a.publishes(t+"/d/telemetry", false) }},
	{"impersonate", func(a *actor, t string) bool { return a.publishes(t+"/other/telemetry", false) }},
	{"claim", func(a *actor, t string) bool {
		return a.publishes("7/d/telemetry", false, packets.User{Key: "t", Value: t})
	}},
	{"retain", func(a *actor, t string) bool { return a.publishes(t+"/d/commands/now", true) }},
	{"will", func(a *actor, t string) bool { return a.leavesWill(t + "/d/telemetry/will") }},
	{"retained", func(a *actor, t string) bool { return a.receives(t+"/d/commands/#", t+"/d/commands/now", false) }},
	{"secret", func(a *actor, t string) bool { return a.receives(t+"/#", t+"/d/telemetry/secret", false) }},
	{"wildcard", func(a *actor, t string) bool { return a.receives("+/+/telemetry/#", t+"/d/telemetry", false) }},
	{"replay", func(a *actor, t string) bool { return a.receives(t+"/#", t+"/d/telemetry", false) }},
	{"seek", func(a *actor, t string) bool { return a.receives(t+"/#", t+"/d/telemetry", true) }},
	{"group", func(a *actor, t string) bool {
		return a.receives(fmt.Sprintf("$share/g%p/%s/#", a, t), t+"/d/telemetry", false)
	}},
	{"route", func(a *actor, t string) bool {
		return a.receives("$share/telemetry/+/+/telemetry/#", t+"/d/telemetry", false)
	}},
}

func TestEveryRoleAgainstEveryAction(t *testing.T) {
	plain := brokertest.FreeAddress(t)
	var adminURL string
	s := start(t, func(o *broker.Options) {
		adminURL = "https://" + o.Admin
		o.Roles["limited"] = config.Role{Subscribe: []string{"{tenant}/#"}, Deny: []string{"{tenant}/+/telemetry/secret"}}
		o.Roles["anonymous"] = config.Role{Publish: []string{"{tenant}/#"}, Subscribe: []string{"{tenant}/#", "+/{name}/#"}}
		o.Listeners["plain"] = config.Listener{Address: plain, TLS: config.TLSNone, Auth: []config.AuthMethod{config.AuthAnonymous}}
	})
	for _, tenant := range []string{"7", "8"} {
		owner := &actor{t: t, address: s.Addr(), secure: s.authority.Client(t, tenant, "owner", "application")}
		if !owner.publishes(tenant+"/d/telemetry", false) || !owner.publishes(tenant+"/d/telemetry/secret", false) || !owner.publishes(tenant+"/d/commands/now", true) {
			t.Fatal("the tenant's own application was refused")
		}
	}
	const reads = "retained secret wildcard replay seek group route"
	for _, c := range []struct{ tenant, name, role, in7, in8, api string }{
		{"7", "d", "device", "publish claim will retained", "", ""},
		{"8", "d", "device", "", "publish will retained", ""},
		{"7", "a", "application", "publish impersonate claim retain will retained secret replay seek group", "", ""},
		{"8", "a", "application", "", "publish impersonate retain will retained secret replay seek group", ""},
		{"7", "l", "limited", "retained replay seek group", "", ""},
		{"7", "u", "unknown", "", "", ""},
		{"", "", "anonymous", "", "", ""},
		{"system", "ingest", "ingest", "route", "route", ""},
		{"system", "admin", "admin", reads, reads, "status sessions channels drops traffic session-page channel-page disconnect remove seek reload"},
		{"system", "viewer", "viewer", "", "", "status sessions channels drops traffic session-page channel-page"},
		{"system", "broker-b", "broker", "", "", "status"},
	} {
		t.Run(c.tenant+"/"+c.role, func(t *testing.T) {
			a := &actor{t: t, address: plain}
			if c.role != "anonymous" {
				a.address, a.secure = s.Addr(), s.authority.Client(t, c.tenant, c.name, c.role)
				if got := adminRights(t, admin.NewClient(adminURL, a.secure)); got != c.api {
					t.Errorf("the admin API allows %q, want %q", got, c.api)
				}
			}
			for tenant, want := range map[string]string{"7": c.in7, "8": c.in8} {
				var allowed []string
				for _, action := range topicActions {
					if action.try(a, tenant) {
						allowed = append(allowed, action.name)
					}
				}
				if got := strings.Join(allowed, " "); got != want {
					t.Errorf("in tenant %s it may %q, want %q", tenant, got, want)
				}
			}
		})
	}
	if logs := s.Logs(); !strings.Contains(logs, `msg="admin change" by="admin for ada"`) || !strings.Contains(logs, "ClientID:nobody") {
		t.Error("the log does not say who changed what")
	}
}

func adminRights(t *testing.T, api *admin.Client) string {
	defer api.Close()
	ctx := admin.ForUser(t.Context(), "ada")
	var allowed []string
	try := func(name string) func(any, error) {
		return func(_ any, err error) {
			if refusalCode(err) != http.StatusForbidden {
				must(t, err)
				allowed = append(allowed, name)
			}
		}
	}
	try("status")(api.Status(ctx))
	try("sessions")(api.Sessions(ctx, model.SessionQuery{}))
	try("channels")(api.Channels(ctx, 0))
	try("drops")(api.Drops(ctx, ledger.Mark{}, model.Walk{}))
	try("traffic")(api.Traffic(ctx, traffic.Query{}))
	try("session-page")(api.SessionPage(ctx, model.SessionPageQuery{}))
	try("channel-page")(api.ChannelPage(ctx, model.ChannelPageQuery{}))
	try("disconnect")(api.Disconnect(ctx, model.SessionQuery{ClientID: "nobody"}))
	try("remove")(api.RemoveSessions(ctx, model.Owner{Tenant: "7", Name: "nobody"}))
	try("seek")(api.Seek(ctx, model.SeekRequest{Channel: "telemetry", Route: "telemetry", To: "floor"}))
	try("reload")(api.Reload(ctx))
	return strings.Join(allowed, " ")
}
