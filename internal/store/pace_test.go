package store

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestPaceRemembersASlowCallForAWhile(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var pace Pace
		for _, step := range []struct{ wait, took, want time.Duration }{
			{0, time.Second, 5 * time.Second},
			{0, 7 * time.Second, 14 * time.Second},
			{0, time.Millisecond, 14 * time.Second},
			{pacePeriod, time.Millisecond, 14 * time.Second},
			{pacePeriod, time.Millisecond, 5 * time.Second},
			{0, time.Hour, MaxWait},
			{2 * pacePeriod, time.Millisecond, 5 * time.Second},
		} {
			time.Sleep(step.wait)
			pace.Note(step.took)
			if got := pace.Allow(2, 5*time.Second); got != step.want {
				t.Fatalf("after %+v it allows %s", step, got)
			}
		}
	})
}
