package poll

import "time"

var noDeadline time.Time

// deadline leaves its timer alone when it is put off. The timer then fires too early, and check starts it again.
type deadline struct {
	hasPassed bool
	at        time.Time
	// firesAt is zero while the timer does not run.
	firesAt time.Time
	timer   *time.Timer
}

// set reports whether the timer has to be started.
func (d *deadline) set(at time.Time) (needsTimer bool) {
	d.at, d.hasPassed = at, false
	return !at.IsZero() && (d.firesAt.IsZero() || at.Before(d.firesAt))
}

// startTimer takes the function that calls check.
func (d *deadline) startTimer(onFire func()) {
	if d.timer == nil {
		d.firesAt = d.at
		d.timer = time.AfterFunc(time.Until(d.at), onFire)
	} else {
		d.restartTimer()
	}
}

func (d *deadline) restartTimer() {
	d.firesAt = d.at
	d.timer.Reset(time.Until(d.at))
}

func (d *deadline) check() {
	d.firesAt = noDeadline
	switch {
	case d.at.IsZero():
	case time.Now().Before(d.at):
		d.restartTimer()
	default:
		d.hasPassed = true
	}
}

func (d *deadline) stop() {
	d.at = noDeadline
	if d.timer != nil {
		d.timer.Stop()
	}
}
