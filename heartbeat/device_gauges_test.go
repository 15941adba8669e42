package heartbeat

import (
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil"

	"github.com/holdfast-mqtt/holdfast/internal/store/storetest"
	"github.com/holdfast-mqtt/holdfast/internal/testkit/testenv"
)

func TestDeviceGaugesFollowTheSettings(t *testing.T) {
	t.Parallel()
	db := storetest.New(t, "sqlite")
	gone := storetest.Device("1", "gone", "a/1", time.Now().Add(-2*time.Hour))
	gone.Lose("a/1", time.Now())
	db.PutDevices(gone, storetest.Device("1", "new", "a/2", time.Now()))
	db.PutCommands(storetest.Command("gone", 1))
	w, _, _ := newWorker(t, db, Options{})
	defer storetest.Start(t, w.Run)()

	w.SetDevices(Devices{On: true, Expect: map[string]time.Duration{"device": time.Hour, "door": time.Hour}})
	const gauges = `
# HELP holdfast_heartbeat_commands_pending Commands that wait for their devices.
# TYPE holdfast_heartbeat_commands_pending gauge
holdfast_heartbeat_commands_pending 1
# HELP holdfast_heartbeat_devices_online Devices that a broker has connected.
# TYPE holdfast_heartbeat_devices_online gauge
holdfast_heartbeat_devices_online 1
# HELP holdfast_heartbeat_devices_silent Devices that have sent nothing for longer than their role's expect.
# TYPE holdfast_heartbeat_devices_silent gauge
holdfast_heartbeat_devices_silent{role="device"} 1
holdfast_heartbeat_devices_silent{role="door"} 0
`
	testenv.Eventually(t, "the gauges", func() bool {
		return testutil.CollectAndCompare(w.metrics.devices, strings.NewReader(gauges),
			metricPrefix+"commands_pending", metricPrefix+"devices_online", metricPrefix+"devices_silent") == nil
	})
	roles := func(count int) func() bool {
		return func() bool {
			w.measure(t.Context())
			return testutil.CollectAndCount(w.metrics.workers) == count
		}
	}
	testenv.Eventually(t, "dispatch among the workers", roles(4))

	w.SetDevices(Devices{})
	testenv.Eventually(t, "the gauges to go", func() bool { return testutil.CollectAndCount(w.metrics.devices) == 0 })
	testenv.Eventually(t, "dispatch to leave the workers", roles(3))
}
