package console

import (
	"encoding/base64"
	"maps"
	"net/http"
	"net/url"
	"path/filepath"
	"strings"
	"testing"

	"github.com/holdfast-mqtt/holdfast/internal/store"
	"github.com/holdfast-mqtt/holdfast/internal/store/storetest"
)

const commandsOn = "commands: {filter: +/+/commands/#, pending: 3}\nroles: {device: {expect: 1h}}\n"

// commandWith is a valid request with some fields changed. A nil value is as good as none.
func commandWith(changes object) object {
	fields := object{"tenant": "1", "device": "pump", "text": "open"}
	maps.Copy(fields, changes)
	return fields
}

func TestCommandsFollowTheConfiguration(t *testing.T) {
	t.Parallel()
	r := newRig(t, "commands: null\n", nil)
	entry := strings.Repeat("0", 32)
	areOff := func() {
		for _, path := range []string{"devices", "device?tenant=1&name=pump", "commands", "command?entry=" + entry} {
			r.admin.get(path).is(409, "commands are off", "holdfast reload")
		}
		r.admin.post("commands/send", commandWith(nil)).is(409, "commands are off")
		r.admin.post("commands/cancel", object{"entry": entry}).is(409, "commands are off")
	}
	areOff()
	overlay := filepath.Join(string(r.Dir), "overlay.yaml")
	writeFile(t, overlay, commandsOn)
	r.admin.post("commands/send", commandWith(nil)).has("topic", "1/pump/commands")
	r.admin.get("status").has("commands.pending", "1")
	r.admin.post("commands/send", commandWith(object{"id": "7"})).is(200)
	r.admin.get("trace?tenant=1&id=07").has("commands.state", "pending")
	r.admin.get("trace?tenant=1&id=reboot").is(400, "no stored command")
	routes := &devicesAPI{store: r.Store, currentConfig: r.currentConfig}
	if must(routes.devices()) != must(routes.devices()) { //nolint:staticcheck // two calls, which must give one service
		t.Error("each request has a service of its own, so two commands can get one time")
	}
	writeFile(t, overlay, "commands: {filter: +/+/orders/#}")
	r.admin.post("commands/send", commandWith(nil)).has("topic", "1/pump/orders")
	writeFile(t, overlay, "commands: null")
	areOff()
	r.admin.get("status").has("commands", "<nil>")
}

func TestSendingAndCancelling(t *testing.T) {
	t.Parallel()
	r := newRig(t, commandsOn, nil)
	r.addUser("ann", "system", "admin")
	ann, db := r.stranger().basic("ann", "pw-ann"), storetest.Open(t, r.Config.Store.URL)
	full := object{
		"tenant": "01", "device": "<b>pump", "topic": "valve", "payload": "/wBzZWNyZXQ=", "id": "7", "qos": 2, "ttl": "10m", "key": "k", "once": true,
		"contentType": "a/b", "responseTopic": "1/app/answers", "correlationData": "AQI=", "properties": [][]string{{"unit", hostile}},
	}
	entry := ann.post("commands/send", full).is(200, "has never connected").has("state", "pending").field("_id")
	stored := ann.get("command?entry="+entry).has("payloadBytes", "8")
	for field, want := range map[string]string{
		"tenant": "1", "topic": "1/<b>pump/commands/valve", "payload": "/wBzZWNyZXQ=", "id": "7", "qos": "2", "key": "k", "once": "true", "via": "http", "sender": "ann",
		"contentType": "a/b", "responseTopic": "1/app/answers", "correlationData": "AQI=", "properties": "unit " + hostile + " i 7", "history.event": "accepted",
	} {
		stored.has("document."+field, want)
	}
	ann.post("commands/send", full).is(200, "no second command").has("_id", entry)
	if logs := r.logs(); !strings.Contains(logs, "by=ann") || !strings.Contains(logs, "<b>pump") || strings.Contains(logs, "/wBzZWNyZXQ=") {
		t.Errorf("the log lacks the sender or the device, or has the payload:\n%s", logs)
	}

	for _, id := range []string{"1", "2", "3"} {
		r.admin.post("commands/send", commandWith(object{"id": id})).has("qos", "1").has("payload", "b3Blbg==").has("sender", "(link)")
	}
	ann.post("commands/send", commandWith(nil)).is(429, "commands.pending")
	ann.post("commands/send", commandWith(object{"tenant": "2", "id": "1", "text": ""})).has("payload", "")
	ann.get("commands?limit=2").has("items.document.tenant", "2 1").has("more", "true")
	ann.get("commands?tenant=1&device="+url.QueryEscape("<b>pump")).has("items.document.id", "7")

	ann.post("commands/cancel", object{"entry": entry}).has("items.outcome", "cancelled").has("items.cause", "cancelled by ann")
	ann.post("commands/cancel", object{"entry": entry}).is(409, "finished already, as cancelled")
	ann.post("commands/cancel", object{"tenant": "2", "id": "01"}).has("items.tenant", "2")
	ann.post("commands/cancel", object{"tenant": "2", "id": "2"}).is(404)
	ann.get("commands?state=pending").has("items.document.id", "3 2 1")
	ann.get("commands?state=cancelled&tenant=1").has("items.document.history.event", "accepted cancelled")

	// A command that has gone out must not be reported as kept from its device.
	var out []store.Command
	if err := db.Commands(t.Context(), store.CommandQuery{State: store.CommandPending, Limit: 2}, func(c store.Command) error {
		out = append(out, c)
		return nil
	}); err != nil {
		t.Fatal(err)
	}
	out[0].Attempt, out[1].Unanswered = &store.Attempt{Token: "t", Run: "a/1"}, 1
	must(db.SwapCommands(t.Context(), out))
	ann.post("commands/cancel", object{"entry": out[0].Key}).has("items.outcome", "in-flight").has("items.state", "pending")
	ann.post("commands/cancel", object{"entry": out[1].Key}).has("items.outcome", "unanswered").has("items.state", "unknown")

	for _, topic := range []string{"a", "b"} {
		ann.post("commands/send", commandWith(object{"device": "fan", "id": "9", "topic": topic})).is(200)
	}
	ann.post("commands/cancel", object{"tenant": "1", "id": "9"}).is(400, "2 pending commands have this ID")
	ann.post("commands/cancel", object{"tenant": "1", "id": "9", "all": true}).has("items.outcome", "cancelled cancelled")
}

func TestBadCommandsAreRefusedAndNotStored(t *testing.T) {
	t.Parallel()
	r := newRig(t, commandsOn+"limits: {max_packet_size: 1MiB}", nil)
	for cause, changes := range map[string]object{
		"tenant": {"tenant": "system"}, "name is empty": {"device": ""}, "without /, + or #": {"device": "+"},
		"not among this device's": {"topic": "2/pump/commands/x"}, "is no topic": {"topic": "a/#"}, "no QoS 3": {"qos": 3},
		"give either": {"text": nil}, "or \\\"payload\\\"": {"payload": ""}, "payload is not base64": {"text": nil, "payload": "*"},
		"neither a UUID": {"id": "x"}, "no time to live": {"ttl": "0"}, "such as 10m": {"ttl": "soon"}, "correlationData": {"correlationData": "*"},
		"is a pair": {"properties": [][]string{{"a"}}}, "Holdfast's to set": {"properties": [][]string{{"i", "1"}}}, "response topic": {"responseTopic": "#"},
		"sender": {"sender": "someone else"},
	} {
		r.admin.post("commands/send", commandWith(changes)).is(400, cause)
	}
	ofSize := func(bytes int) object {
		return commandWith(object{"text": nil, "payload": base64.StdEncoding.EncodeToString(make([]byte, bytes))})
	}
	r.admin.post("commands/send", ofSize(store.MaxCommandBytes)).is(413, "send a link")
	r.admin.post("commands/send", ofSize(maxSendBytes*3/4)).is(413, "send a link")
	r.admin.with("Sec-Fetch-Site", "cross-site").post("commands/send", commandWith(nil)).is(403, "another site")
	r.admin.with("Content-Type", "text/plain").post("commands/send", commandWith(nil)).is(http.StatusUnsupportedMediaType)
	r.admin.get("commands").is(200, `"items":[]`)

	entry := r.admin.post("commands/send", ofSize(store.MaxCommandBytes-1024)).is(200).field("_id")
	for _, asked := range []object{nil, {"tenant": "1", "device": "pump"}, {"id": "1"}, {"entry": "zz"}, {"entry": entry, "tenant": "2"}} {
		r.admin.post("commands/cancel", asked).is(400)
	}
	r.admin.get("commands").has("items.document.state", "pending").has("items.cut", "true")
	r.admin.get("command?entry=" + strings.Repeat("0", 32)).is(404)
	for path, cause := range map[string]string{
		"commands?state=lost": "filter state", "commands?device=pump": "give the tenant", "commands?id=%00": "filter id", "command": "filter entry", "command?entry=7": "filter entry",
		"devices?online=yes": "filter online", "devices?silent=-1h": "filter silent", "devices?cursor=pump": "filter cursor", "devices?search=%ff": "filter search",
		"device?name=pump": "filter tenant", "device?tenant=1": "filter name", "device/messages?tenant=1&name=%23": "filter name", "device/sessions?tenant=x&name=a": "filter tenant",
	} {
		r.admin.get(path).is(400, cause)
	}
}
