// Package presence has what a broker reports of its devices. Each report states how things are, and not what
// has changed, so reports can be merged in any order and a later one makes up for any that were left out.
package presence

import "strings"

// Run names one start of one broker. No connection outlasts it.
type Run string

// NewRun joins a broker's name and a text that is new at each start.
func NewRun(broker, unique string) Run { return Run(broker + "/" + unique) }

// Broker returns the broker's name.
func (r Run) Broker() string {
	name, _, _ := strings.Cut(string(r), "/")
	return name
}

// Report is the payload, in JSON, of a record under mqtt.PresenceTopic.
type Report struct {
	Run       Run        `json:"run"`
	Sightings []Sighting `json:"sightings"`
}

// Sighting is one device as one broker has it, over all its connections there. Times are Unix nanoseconds by
// that broker's clock, and zero where there is none.
type Sighting struct {
	Tenant string `json:"tenant"`
	Name   string `json:"name"`
	Role   string `json:"role"`
	// At is when this was noted. Within a run it is greater in each later sighting of the device.
	At     int64 `json:"at"`
	Online bool  `json:"online,omitempty"`
	// ConnectedAt, ClientID, Address and CertificateExpires are of its latest connection.
	ConnectedAt        int64  `json:"connectedAt"`
	ClientID           string `json:"clientId,omitempty"`
	Address            string `json:"address,omitempty"`
	CertificateExpires int64  `json:"certificateExpires,omitempty"`
	// LeftAt and LeftBecause are of the connection that ended last, if the broker still knows of one.
	LeftAt      int64  `json:"leftAt,omitempty"`
	LeftBecause string `json:"leftBecause,omitempty"`
	// LastMessage is when the broker last took a publish from it. A will does not count.
	LastMessage int64 `json:"lastMessage,omitempty"`
}

// BrokerLost is the LeftBecause of a device whose broker has stopped without a word, or cannot be reached.
const BrokerLost = "its broker was lost"
