package listing

import (
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/ops/table"
	"github.com/holdfast-mqtt/holdfast/internal/store"
)

// Dismissal is a row of "failed --dismissed". Its JSON form has the fields of the stored record.
type Dismissal store.Dismissal

func (Dismissal) Header() []string {
	return []string{"DISMISSED", "BY", "REASON", "RECEIVED", "ID", "TOPIC"}
}

func (d Dismissal) Cells() []string {
	return []string{table.Time(d.At), d.By, string(d.Reason), table.Time(d.ReceivedAt), d.ID, d.Topic}
}

func (d Dismissal) MarshalJSON() ([]byte, error) {
	return table.Marshal(struct {
		Position    string       `json:"_id"`
		Reason      store.Reason `json:"reason"`
		Tenant      string       `json:"tenant,omitempty"`
		ID          string       `json:"id,omitempty"`
		Topic       string       `json:"topic"`
		Client      string       `json:"client,omitempty"`
		ReceivedAt  time.Time    `json:"receivedAt"`
		DismissedBy string       `json:"dismissedBy"`
		DismissedAt time.Time    `json:"dismissedAt"`
	}{d.Position.String(), d.Reason, d.Tenant, d.ID, d.Topic, d.Client, d.ReceivedAt.UTC(), d.By, d.At.UTC()})
}
