//go:build long && unix

package system

import (
	"context"
	"crypto/sha256"
	"crypto/tls"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	mqtt "github.com/eclipse/paho.mqtt.golang"

	"github.com/holdfast-mqtt/holdfast/internal/pki"
	"github.com/holdfast-mqtt/holdfast/test/history"
)

const (
	stockMount = "/telemetry/stock/"
	// stockRule reads the readings of stockDevices.
	stockRule = "routes: {telemetry: {read: [{match: '+/+" + stockMount + "#', id: content, created: /Time, zone: Europe/Tallinn, decode: true}]}}"
)

// stockDevices send JSON over MQTT 3.1.1 at QoS 1, with another maker's library. They know nothing of IDs.
type stockDevices struct {
	history history.History
	// resent counts the readings that were in doubt when a connection ended.
	resent atomic.Int64
	// stop returns once every reading is acknowledged.
	stop func()
}

func (f *fixture) startStockDevices(count int) *stockDevices {
	devices := new(stockDevices)
	making, stopMaking := context.WithCancel(f.t.Context())
	var running sync.WaitGroup
	for i := range count {
		id := pki.Identity{Tenant: "1", Name: fmt.Sprint("plug-", i), Role: "stock"}
		device := stockDevice{id: id, tls: f.Certificate(id), brokers: []string{f.brokers[i%2].URL, f.brokers[1-i%2].URL}, fleet: devices}
		running.Go(func() { device.run(making, f.t.Context()) })
	}
	devices.stop = func() { stopMaking(); running.Wait() }
	f.t.Cleanup(devices.stop)
	return devices
}

type stockDevice struct {
	id      pki.Identity
	tls     *tls.Config
	brokers []string
	fleet   *stockDevices
	made    int
}

type stockReading struct {
	payload []byte
	settle  func(history.Outcome, error)
}

const stockTopic = "tele/plug/SENSOR"

// run makes readings until making ends, and sends each until a broker acknowledges it. It changes brokers after any error.
func (d *stockDevice) run(making, ctx context.Context) {
	const burst, pause, timeout = 5, 150 * time.Millisecond, 5 * time.Second
	var waiting []stockReading
	for turn := 0; ctx.Err() == nil && (making.Err() == nil || len(waiting) > 0); turn++ {
		client := mqtt.NewClient(mqtt.NewClientOptions().AddBroker(d.brokers[turn%2]).SetTLSConfig(d.tls).SetClientID(d.id.Name).
			SetProtocolVersion(4).SetAutoReconnect(false).SetConnectTimeout(timeout))
		sound := succeeds(client.Connect(), timeout)
		if sound {
			d.fleet.resent.Add(int64(len(waiting)))
		}
		for sound && ctx.Err() == nil && (making.Err() == nil || len(waiting) > 0) {
			for len(waiting) < burst && making.Err() == nil {
				waiting = append(waiting, d.next())
			}
			var tokens []mqtt.Token
			for _, reading := range waiting {
				tokens = append(tokens, client.Publish(stockTopic, 1, false, reading.payload))
			}
			// The readings wait a while for their acknowledgements to be seen, so that a kill leaves some in doubt.
			time.Sleep(pause)
			sound = client.IsConnectionOpen()
			for ; sound && len(tokens) > 0; tokens = tokens[1:] {
				sound = succeeds(tokens[0], timeout)
				if sound {
					waiting[0].settle(history.Acknowledged, nil)
					waiting = waiting[1:]
				}
			}
		}
		client.Disconnect(0)
		time.Sleep(pause)
	}
}

func succeeds(token mqtt.Token, timeout time.Duration) bool {
	return token.WaitTimeout(timeout) && token.Error() == nil
}

// next makes a reading that differs from the others only in its time.
func (d *stockDevice) next() stockReading {
	d.made++
	at := time.Date(2026, time.July, 1, 0, 0, d.made, 0, time.UTC)
	payload := fmt.Appendf(nil, `{"Time":%q,"ENERGY":{"Power":41}}`, at.Format("2006-01-02T15:04:05"))
	topic := d.id.Tenant + "/" + d.id.Name + stockMount + stockTopic
	sum := sha256.Sum256(slices.Concat([]byte(topic), []byte{0}, payload))
	return stockReading{payload, d.fleet.history.Record(history.Identity{Tenant: d.id.Tenant, ID: fmt.Sprintf("content:%x", sum[:16]), Topic: topic}, payload)}
}

// apart returns the documents of stock devices, and those of the others.
func apart(all history.Stored) (stock, others history.Stored) {
	stock, others = all, all
	stock.Messages, others.Messages = nil, nil
	for _, document := range all.Messages {
		if strings.Contains(document.Topic, stockMount) {
			stock.Messages = append(stock.Messages, document)
		} else {
			others.Messages = append(others.Messages, document)
		}
	}
	return stock, others
}
