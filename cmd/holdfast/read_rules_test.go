package main

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/rules"
	"github.com/holdfast-mqtt/holdfast/internal/testkit/testenv"
)

// publishAs sends one message with mosquitto_pub, as an MQTT 3.1.1 device of tenant 1.
func (s site) publishAs(name, topic, payload string) {
	s.t.Helper()
	own := s.path("pki/1/" + name)
	s.startProgram(testenv.Program(s.t, "mosquitto_pub"), "-h", "127.0.0.1", "-p", strconv.Itoa(config.DefaultMQTTPort+s.offset), "-q", "1",
		"--cafile", s.path("pki/ca.pem"), "--cert", own+".pem", "--key", own+".key", "-t", topic, "-m", payload).exits(0)
}

// addRule puts a read rule before those that init wrote.
func (s site) addRule(rule string) {
	s.t.Helper()
	const first = "      - match:"
	text, err := os.ReadFile(s.path("holdfast.yaml"))
	if err != nil {
		s.t.Fatal(err)
	}
	s.write(defaultDir+"/holdfast.yaml", strings.Replace(string(text), first, "      - "+rule+"\n"+first, 1))
}

func TestAStockDeviceIsStoredAndThenStoredOnce(t *testing.T) {
	s := newSite(t).initialized()
	s.ok("certs", "issue", "plug", "--tenant", "1", "--role", "stock")
	up := s.up()
	s.publishAs("plug", "stat/plug/POWER", "ON")
	first := parseRows(t, s.until("POWER", "messages", "--json").stdout.String())[0]
	want(t, "the first", fmt.Sprint(first["topic"], first["body"], first["createdAt"] == first["receivedAt"]), "1/plug/telemetry/stock/stat/plug/POWERmap[value:ON] true")

	s.addRule("{match: +/+/telemetry/stock/tele/#, id: /msgId, created: /Time, zone: Europe/Tallinn}")
	s.start("reload").exits(0, "dedupe has the routes")
	for range 3 {
		s.publishAs("plug", "tele/plug/STATE", `{"msgId":"Boot-7/1","Time":"2026-07-01T12:00:00"}`)
	}
	s.until(`"duplicates":2`, "audit", "--json").exits(0)
	want(t, "created", column(s.rows("messages", "--id", "Boot-7/1"), "createdAt"), "2026-07-01T09:00:00Z")
	s.start("trace", "Boot-7/1", "--tenant", "1").exits(0, "is stored", "duplicate")

	s.start("messages", "decode").exits(0, "0 got a body")
	s.write("decode.yaml", "routes: {telemetry: {decode: true}}")
	s.start("messages", "decode", "--config", "decode.yaml").exits(0, "looked at 2 messages: 1 got a body")
	want(t, "body", column(s.rows("messages", "--id", "Boot-7/1"), "body"), "map[Time:2026-07-01T12:00:00 msgId:Boot-7/1]")
	s.ok("verify")
	up.stop()
}

func TestTheRuleThatAFailureProposesStoresIt(t *testing.T) {
	s := newSite(t).initialized()
	up := s.up()
	reading := fmt.Sprintf(`{"seq":1,"ts":%d,"kwh":7}`, time.Now().Unix())
	s.publishAs("sensor-1", "1/sensor-1/telemetry/meter", reading)
	s.publishAs("sensor-1", "1/sensor-1/telemetry/debug", "hello")
	s.until("debug", "failed")
	entry := parseRows(t, s.until("meter", "failed", "--json", "--reason", "missing_id").stdout.String())[0]

	try := []string{"config", "try", "--topic", "1/sensor-1/telemetry/meter"}
	s.withInput(reading).start(try...).exits(exitFailure, "none matches", "missing_id", "id: /seq")
	s.addRule(rules.ProposedRule(entry["detail"].(string)))
	s.withInput(reading+"\r\n").start(try...).exits(0, "id: /seq, created: /ts", "is a duplicate", `"kwh":7`)
	s.start("failed", "retry").exits(0, "1 stored, 0 already stored, 1 failed again")
	stored := s.rows("messages")[0]
	want(t, "the sender and the arrival", fmt.Sprint(stored["client"], stored["receivedAt"]), fmt.Sprint("sensor-1", entry["receivedAt"]))

	s.start("failed", "dismiss", "--reason", "missing_id").exits(0, "0 dismissed")
	s.withEnv("SUDO_USER=night-shift").start("failed", "dismiss", "--topic", "+/+/telemetry/debug").exits(0, "1 dismissed")
	want(t, "failed", len(s.rows("failed")), 0)
	s.start("failed", "--dismissed").exits(0, "night-shift@", "bad_payload", "telemetry/debug")
	s.start("verify", "--repair", "--json").exits(0, `"balanced":true`, `"dismissed":1`)
	want(t, "failed after a repair", len(s.rows("failed")), 0)
	up.stop()
}

func TestConfigTry(t *testing.T) {
	s := newSite(t).initialized()
	s.addRule(`{match: +/+/telemetry/stock/tele/#, id: content, created: /Time, zone: Europe/Tallinn}`)
	const stock = "1/plug/telemetry/stock/"
	try := func(topic, payload string, flags ...string) *child {
		return s.withInput(payload).start(append([]string{"config", "try", "--topic", topic}, flags...)...)
	}
	try(stock+"temp", "21.5\n").exits(0, "id: none", "its arrival", "is stored again", `{"value":21.5}`)
	try(stock+"tele/x", `{"Time":"2026-10-25T03:30:00"}`, "--received", "2026-10-25T01:31:00Z").exits(0, "content:", "2026-10-25T01:30:00Z", "decode is off")
	try(stock+"tele/x", `{"Time":"soon"}`, "--json").exits(exitFailure, `"reason":"bad_created"`)
	try(stock+"x", "\x1b[2J\xff").exits(0, "neither JSON, CBOR nor text")
	try("1/pump/telemetry", `{"c":1790000000}`, "--property", "i=007", "--json").exits(0, `"id":"7"`, `"storedOnce":true`)
	try("tele/plug/STATE", "{}").exits(exitFailure, "no route", "mount")
	s.start("config", "try").exits(exitUsage, "--topic")
	if _, err := os.Stat(s.path("holdfast.db")); err == nil {
		t.Error("it has made a store")
	}
}

func TestPubWarnsOfADateThatCountsAsSeconds(t *testing.T) {
	s := newSite(t).initialized()
	up := s.up()
	want(t, "a warning for a proper time", s.start("pub", `{"c":1790000000,"x":{"c":21}}`).exits(0).says("warning"), false)
	want(t, "the habit before", strings.Contains(s.ok("conformance"), "early_created"), false)
	s.start("pub", `{"c":20260304}`).exits(0, "warning: line 1", "1970-08-23")
	s.start("conformance").exits(0, "early_created")
	up.stop()
}
