package recipes

// sample is a message as a firmware publishes it, and what the page says becomes of it.
type sample struct {
	topic, payload string
	// created is empty for the time of arrival.
	created string
	// merged says that a resend is a duplicate.
	merged bool
	// id is set where the payload has its own.
	id string
	// body is empty where it is the payload itself.
	body string
	// fails is the reason, where the page warns of a failure.
	fails string
}

const (
	morning = "2026-03-02T09:15:00Z"
	quarter = "2026-03-02T09:15:00.25Z"

	loraEvents = "application/5c0e7a1e-90d4-4b5f-8a41-6f2d3e9b7c10/device/70b3d57ed0051a2c/event/"
	uplinkID   = "c41d7e02-6b3f-4c58-9a17-2e8f5d0b6a93"
	loraHead   = `{"deduplicationId":"` + uplinkID + `","time":"2026-03-02T09:15:00.250+00:00","deviceInfo":{"devEui":"70b3d57ed0051a2c"},`
)

// samples are by the page's headings. No two of a recipe are the same message.
var samples = map[string][]sample{
	"Tasmota": {
		{topic: "tele/plug/SENSOR", payload: `{"Time":"2026-03-02T11:15:00+02:00","ENERGY":{"Power":41,"Total":7.25}}`, created: morning, merged: true},
		{topic: "tele/plug/SENSOR", payload: `{"Time":"2026-03-02T11:15:00+02:00","ENERGY":{"Power":42,"Total":7.25}}`, created: morning, merged: true},
		{topic: "tele/plug/SENSOR", payload: `{"Time":"2026-03-02T11:20:00+02:00","ENERGY":{"Power":41,"Total":7.25}}`, created: "2026-03-02T09:20:00Z", merged: true},
		{topic: "tele/plug/STATE", payload: `{"Time":"2026-03-02T11:15:00+02:00","UptimeSec":310,"POWER":"ON"}`, created: morning, merged: true},
		{topic: "tele/plug/STATE", payload: `{"Time":"1970-01-01T00:00:09+00:00","UptimeSec":9,"POWER":"ON"}`},
		{topic: "tele/plug/LWT", payload: "Offline", body: `{"value":"Offline"}`},
		{topic: "tele/plug/INFO1", payload: `{"Info1":{"Module":"Generic"}}`},
		{topic: "stat/plug/RESULT", payload: `{"POWER":"ON"}`},
		{topic: "stat/plug/POWER", payload: "ON", body: `{"value":"ON"}`},
		{topic: "cmnd/plug/POWER", body: `{"value":""}`},
	},
	"Zigbee2MQTT": {
		{topic: "zigbee2mqtt/hall", payload: `{"last_seen":"2026-03-02T09:15:00.250Z","occupancy":true}`, created: quarter, merged: true},
		{topic: "zigbee2mqtt/hall", payload: `{"last_seen":"2026-03-02T09:15:00.250Z","occupancy":false}`, created: quarter, merged: true},
		{topic: "zigbee2mqtt/porch", payload: `{"last_seen":"2026-03-02T09:15:00.250Z","occupancy":true}`, created: quarter, merged: true},
		{topic: "zigbee2mqtt/cellar", payload: `{"humidity":71.5,"last_seen":"2026-03-02T11:15:00+02:00"}`, created: morning, merged: true},
		{topic: "zigbee2mqtt/cellar", payload: `{"humidity":71.5,"last_seen":1772442900250}`, created: quarter, merged: true},
		{topic: "zigbee2mqtt/hall/availability", payload: `{"state":"online"}`},
		{topic: "zigbee2mqtt/bridge/state", payload: "offline", body: `{"value":"offline"}`},
		{topic: "zigbee2mqtt/bridge/devices", payload: `[{"friendly_name":"hall"}]`, body: `{"value":[{"friendly_name":"hall"}]}`},
		{topic: "zigbee2mqtt/groups/kitchen", payload: `{"state":"ON"}`},
		{topic: "zigbee2mqtt/kitchen", payload: `{"state":"ON"}`, fails: "missing_created"},
	},
	"Shelly": {
		{topic: "relay/events/rpc", payload: `{"src":"shellyplus1pm-0a1b","method":"NotifyStatus","params":{"ts":1772442900.25,"switch:0":{"id":0,"apower":8.5}}}`, created: quarter, merged: true},
		{topic: "relay/events/rpc", payload: `{"src":"shellyplus1pm-0a1b","method":"NotifyEvent","params":{"ts":1772442900.25,"events":[{"event":"single_push"}]}}`, created: quarter, merged: true},
		{topic: "relay/events/rpc", payload: `{"src":"shellyplus1pm-0a1b","method":"NotifyStatus","params":{"ts":4.75,"mqtt":{"connected":true}}}`},
		{topic: "relay/online", payload: "false", body: `{"value":false}`},
		{topic: "relay/status/switch:0", payload: `{"id":0,"output":true}`},
		{topic: "office/rpc", payload: `{"id":1,"dst":"office","result":{"was_on":false}}`},
	},
	"ESPHome": {
		{topic: "attic/readings/temperature", payload: `{"ts":1772442900,"celsius":21.5}`, created: morning, merged: true},
		{topic: "attic/readings/temperature", payload: `{"ts":12,"celsius":21.5}`},
		{topic: "attic/sensor/temperature/state", payload: "21.5", body: `{"value":21.5}`},
		{topic: "attic/sensor/temperature/state", payload: "5", body: `{"value":5}`},
		{topic: "attic/sensor/temperature/state", payload: "nan", body: `{"value":"nan"}`},
		{topic: "attic/switch/fan/state", payload: "OFF", body: `{"value":"OFF"}`},
		{topic: "attic/status", payload: "offline", body: `{"value":"offline"}`},
	},
	"OwnTracks": {
		{topic: "owntracks/ann/phone", payload: `{"_type":"location","lat":59.437,"lon":24.7536,"t":"u","tst":1772442900,"created_at":1772442903}`, created: morning, merged: true},
		{topic: "owntracks/ann/phone", payload: `{"_type":"location","lat":59.437,"lon":24.7536,"t":"u","tst":1772442900,"created_at":1772442960}`, created: morning, merged: true},
		{topic: "owntracks/ann/phone", payload: `{"_type":"lwt","tst":1772442900}`, created: morning, merged: true},
		{topic: "owntracks/ann/phone/event", payload: `{"_type":"transition","event":"leave","wtst":1700000000,"tst":1772442900}`, created: morning, merged: true},
		{topic: "owntracks/ann/phone/info", payload: `{"_type":"card","name":"Ann"}`},
		{topic: "owntracks/ann/phone/waypoint", payload: `{"_type":"waypoint","desc":"Depot","tst":1700000000}`},
		{topic: "owntracks/ann/phone", payload: `{"_type":"encrypted","data":"c2VjcmV0"}`, fails: "missing_created"},
	},
	"ChirpStack": {
		{topic: loraEvents + "up", payload: loraHead + `"fCnt":17,"data":"AQ==","object":{"level":1}}`, created: quarter, merged: true, id: uplinkID},
		{topic: loraEvents + "join", payload: loraHead + `"devAddr":"01f3a2b4"}`, created: quarter, merged: true},
		{topic: loraEvents + "status", payload: loraHead + `"margin":7,"batteryLevel":88.5}`, created: quarter, merged: true},
		{topic: loraEvents + "txack", payload: `{"downlinkId":4021,"time":"2026-03-02T09:15:00.123456789+00:00"}`, created: "2026-03-02T09:15:00.123456789Z", merged: true},
		{topic: loraEvents + "log", payload: `{"time":"2026-03-02T09:15:00+00:00","level":"ERROR","code":"UPLINK_CODEC"}`, created: morning, merged: true},
	},
	bridgeSection: {
		{topic: "meters/7", payload: `{"msgId":"m-17","ts":1772442900,"i":2,"c":21}`, created: morning, merged: true, id: "m-17"},
		{topic: "meters/8", payload: `{"msgId":"m-17","ts":1772442900,"i":2,"c":21}`, created: morning, merged: true, id: "m-17"},
		{topic: "$SYS/broker/connection/site.holdfast/state", payload: "0", body: `{"value":0}`},
	},
}
