package listing

import (
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/ops/devices"
	"github.com/holdfast-mqtt/holdfast/internal/ops/table"
)

// Device is a row of "devices".
type Device devices.Device

func (Device) Header() []string {
	return []string{"TENANT", "NAME", "ROLE", "STATE", "BROKER", "SINCE", "LAST MESSAGE", "LEFT BECAUSE"}
}

func (d Device) Cells() []string {
	return []string{d.Tenant, d.Name, d.Role, d.State(), d.Broker, table.Time(d.Since), table.Time(d.LastMessage), d.LeftBecause}
}

// State says whether it is online, and whether it is silent.
func (d Device) State() string {
	state := "offline"
	if d.Online {
		state = "online"
	}
	if d.Silent {
		state += ", silent"
	}
	return state
}

// Details returns all that is known of it.
func (d Device) Details() []table.Field {
	return []table.Field{
		{"name", d.Name}, {"tenant", d.Tenant}, {"role", d.Role}, {"state", d.State()}, {"since", table.Time(d.Since)}, {"broker", d.Broker},
		{"client ID", d.ClientID}, {"address", d.Address}, {"certificate expires", table.Time(d.CertificateExpires)},
		{"first seen", table.Time(d.FirstSeen)}, {"last seen", table.Time(d.LastSeen)}, {"last message", table.Time(d.LastMessage)},
		{"last left", table.Time(d.LeftAt)}, {"left because", d.LeftBecause},
	}
}

func (d Device) MarshalJSON() ([]byte, error) {
	// A device that has sent nothing has the field too, as null.
	var lastMessage *time.Time
	if !d.LastMessage.IsZero() {
		lastMessage = new(d.LastMessage.UTC())
	}
	return table.Marshal(struct {
		Tenant             string     `json:"tenant"`
		Name               string     `json:"name"`
		Role               string     `json:"role"`
		Online             bool       `json:"online"`
		Silent             bool       `json:"silent"`
		Broker             string     `json:"broker"`
		Since              time.Time  `json:"since,omitzero"`
		FirstSeen          time.Time  `json:"firstSeen"`
		LastSeen           time.Time  `json:"lastSeen"`
		LastMessage        *time.Time `json:"lastMessage"`
		LeftAt             time.Time  `json:"leftAt,omitzero"`
		LeftBecause        string     `json:"leftBecause,omitempty"`
		ClientID           string     `json:"clientId,omitempty"`
		Address            string     `json:"address,omitempty"`
		CertificateExpires time.Time  `json:"certificateExpires,omitzero"`
	}{
		d.Tenant, d.Name, d.Role, d.Online, d.Silent, d.Broker, d.Since.UTC(), d.FirstSeen.UTC(), d.LastSeen.UTC(), lastMessage,
		d.LeftAt.UTC(), d.LeftBecause, d.ClientID, d.Address, d.CertificateExpires.UTC(),
	})
}
