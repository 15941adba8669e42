package status

import (
	"fmt"

	"github.com/holdfast-mqtt/holdfast/internal/model"
	"github.com/holdfast-mqtt/holdfast/internal/model/ledger"
)

// addStuck only warns, since any tenant's device could otherwise make the whole installation degraded.
func (r *Report) addStuck(broker string, status *model.Status) {
	for _, client := range status.Stuck {
		who := fmt.Sprintf("the client %q", client.ClientID)
		if client.Name != "" {
			who = fmt.Sprintf("%s of tenant %s (client %q)", client.Name, client.Tenant, client.ClientID)
		}
		r.Warnings = append(r.Warnings, fmt.Sprintf("broker %s: %s is stuck in a loop of reconnects, and was refused %d times: %s; %s",
			broker, who, client.Times, client.Cause, cureFor(client)))
	}
	if status.MoreStuck > 0 {
		r.Warnings = append(r.Warnings, fmt.Sprintf(`broker %s: %d more clients are stuck in a loop; "holdfast drops" has their refusals`, broker, status.MoreStuck))
	}
}

func cureFor(client model.StuckClient) string {
	cure := "correct the client's topic"
	switch client.Reason {
	case ledger.PacketTooLarge:
		cure = "raise limits.max_packet_size"
	case ledger.NotAuthorized:
		cure = "allow the topic in roles." + client.Role + ".publish"
	case ledger.QuotaExceeded:
		cure = "raise limits.retained or the tenant's quota, or clear retained messages that are not needed"
	default:
	}
	if client.CouldRecord {
		return fmt.Sprintf(`%s, or set "on_refusal: record" in roles.%s to give such messages up with a record; "holdfast reload" applies a change`, cure, client.Role)
	}
	return cure
}
