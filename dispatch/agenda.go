package dispatch

import (
	"sync"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/store"
)

// agenda has the devices whose queues need a look. A device that is away is on none of its lists, so its commands
// cost nothing until it connects.
type agenda struct {
	wake chan struct{}

	mutex sync.Mutex
	// due is in the order of adding, and isDue has the same devices.
	due   []store.DeviceID
	isDue map[store.DeviceID]bool
	// later has the time at which each of its devices is due.
	later map[store.DeviceID]time.Time
	// heldBack has the arrival of each of its devices' next command, which the horizon has not passed yet.
	heldBack map[store.DeviceID]int64
}

func newAgenda() *agenda {
	return &agenda{
		wake: make(chan struct{}, 1), isDue: map[store.DeviceID]bool{},
		later: map[store.DeviceID]time.Time{}, heldBack: map[store.DeviceID]int64{},
	}
}

func (a *agenda) signal() {
	select {
	case a.wake <- struct{}{}:
	default:
	}
}

func (a *agenda) add(devices ...store.DeviceID) {
	if len(devices) == 0 {
		return
	}
	a.mutex.Lock()
	defer a.mutex.Unlock()
	for _, device := range devices {
		a.push(device)
	}
	a.signal()
}

func (a *agenda) push(device store.DeviceID) {
	delete(a.later, device)
	delete(a.heldBack, device)
	if !a.isDue[device] {
		a.isDue[device] = true
		a.due = append(a.due, device)
	}
}

func (a *agenda) addAfter(device store.DeviceID, wait time.Duration) {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	a.later[device] = time.Now().Add(wait)
}

func (a *agenda) holdBack(device store.DeviceID, arrived int64) {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	a.heldBack[device] = arrived
}

// needsLook makes the devices due whose time has come, and reports whether any is due or held back.
func (a *agenda) needsLook() bool {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	now := time.Now()
	for device, at := range a.later {
		if at.Before(now) {
			a.push(device)
		}
	}
	return len(a.due)+len(a.heldBack) > 0
}

// take returns as many due devices as one call of the store can have. It forgets those that isMine does not want.
func (a *agenda) take(horizon int64, isMine func(store.DeviceID) bool) (devices []store.DeviceID) {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	for device, arrived := range a.heldBack {
		if arrived < horizon {
			a.push(device)
		}
	}
	for len(a.due) > 0 && len(devices) < store.MaxDevicesPerCall {
		device := a.due[0]
		a.due = a.due[1:]
		delete(a.isDue, device)
		if isMine(device) {
			devices = append(devices, device)
		}
	}
	if len(a.due) > 0 {
		a.signal()
	}
	return devices
}

func (a *agenda) holdsBack() bool {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	return len(a.heldBack) > 0
}
