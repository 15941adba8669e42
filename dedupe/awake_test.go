package dedupe

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestAFreezeDoesNotCountAsASlowCall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var clock awakeClock
		began := clock.read()
		for range 10 {
			time.Sleep(idlePoll)
			clock.read()
		}
		time.Sleep(time.Minute)
		if got := clock.read() - began; got != 10*idlePoll+maxGap {
			t.Errorf("got %s", got)
		}
	})
}
