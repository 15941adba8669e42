package devices

import (
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/config"
)

// Deadlines returns, for each role that has an expect, the time since which its devices should have sent a message.
// It is never nil, so as store.DeviceQuery.Overdue it selects no device where no role has one.
func Deadlines(roles map[string]config.Role, now time.Time) map[string]time.Time {
	deadlines := map[string]time.Time{}
	for name, role := range roles {
		if role.Expect > 0 {
			deadlines[name] = now.Add(-role.Expect)
		}
	}
	return deadlines
}
