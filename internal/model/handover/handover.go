// Package handover is what dispatch and a broker say to each other. Dispatch follows the broker's listeners, and
// offers a command to one of them. The listener's entry then shows what became of the offer, so a worker that takes
// over learns as much as the one that made it.
//
// Times are Unix nanoseconds by the broker's clock.
package handover

import (
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/model/presence"
)

const (
	// Partitions is the number of parts in which workers share the devices.
	Partitions = 16
	// LongestWait is how long a broker holds a Watch back while nothing changes.
	LongestWait = time.Second
	// MaxChanges bounds the listeners in one Changes.
	MaxChanges = 5000
	// MaxBatchBytes bounds the sum of the Size of a Batch's offers. One offer is always far smaller.
	MaxBatchBytes = 1 << 20
	// GoneFor is how long a broker shows a listener after its connection has ended, unless very many have.
	GoneFor = time.Minute
)

// Terms has, for each partition that a worker holds, the term of its lease, and zero for the others. A later
// lease has a greater term. A broker remembers the greatest that it has seen of each partition.
type Terms [Partitions]uint64

// State is a broker's answer to the question whether commands are still on their way from it.
type State struct {
	Run presence.Run `json:"run"`
	// Now is no later than the arrival of any command that the broker takes afterwards, unless its clock is put
	// back by a minute or more. Even then, a command arrives later than all that the broker has taken before.
	Now int64 `json:"now"`
	// Oldest is the arrival of the oldest command that ingest has not acknowledged, or zero if there is none.
	Oldest int64 `json:"oldest,omitempty"`
	// Online counts the devices whose latest sighting is online. PresenceWaits says that ingest has not
	// acknowledged all sightings yet.
	Online        int  `json:"online"`
	PresenceWaits bool `json:"presenceWaits,omitempty"`
}

// Watch asks for the listeners that have changed after a revision. The first has no Run.
type Watch struct {
	Run      presence.Run `json:"run,omitempty"`
	Revision uint64       `json:"revision"`
	Terms    Terms        `json:"terms"`
}

// Changes answers a Watch.
type Changes struct {
	Run      presence.Run `json:"run"`
	Revision uint64       `json:"revision"`
	// Reset says that the listeners are given from the beginning, so that the worker forgets those that it has.
	Reset bool `json:"reset,omitempty"`
	// More says that the next Watch has further changes at once.
	More bool `json:"more,omitempty"`
	// Now is when the listeners were like this. It never falls within a run.
	Now       int64      `json:"now"`
	Listeners []Listener `json:"listeners,omitempty"`
}

// Listener is a connection that has, or once had, a subscription to some of its own commands.
type Listener struct {
	// Connection is unique within a run.
	Connection  uint64 `json:"connection"`
	Tenant      string `json:"tenant"`
	Name        string `json:"name"`
	ConnectedAt int64  `json:"connectedAt"`
	// Filters are those of the subscriptions, mounted and without $share. A Gone listener has none.
	Filters []string `json:"filters,omitempty"`
	Gone    bool     `json:"gone,omitempty"`
	// Token is that of the last offer that the broker took for it. Outcome and Detail are that offer's.
	Token   string  `json:"token,omitempty"`
	Outcome Outcome `json:"outcome,omitempty"`
	Detail  string  `json:"detail,omitempty"`
}

// Outcome is what has become of an offer.
type Outcome string

// The outcomes. Only InFlight is followed by another.
const (
	// InFlight is sent, and waits for the device's PUBACK or PUBCOMP.
	InFlight Outcome = "in_flight"
	// Acknowledged has had that answer.
	Acknowledged Outcome = "acknowledged"
	// Written is sent at QoS 0, which has no answer.
	Written Outcome = "written"
	// Refused will never do: the device has answered with a failure, its role may not read the topic, or the
	// packet is too large for it. Detail says which.
	Refused Outcome = "refused"
	// NotSent may do later: the subscription has gone, or the connection has no room. Detail says which.
	NotSent Outcome = "not_sent"
	// Unanswered is sent, and the connection has ended before the answer. The broker ends a connection that has
	// sent no packet at all for commands.timeout since the offer.
	Unanswered Outcome = "unanswered"
	// Ignored is sent, and has had no answer for commands.timeout, although the device has sent other packets.
	Ignored Outcome = "ignored"
)

// Batch has offers for one run of a broker. The broker passes over an offer without a trace if the run is
// another, the offer's time is up, its term has been overtaken, or its listener is gone, has an offer in flight or
// has this Token already.
type Batch struct {
	Run    presence.Run `json:"run"`
	Offers []Offer      `json:"offers"`
}

// Receipt answers a Batch.
type Receipt struct {
	// Overtaken counts the offers that were passed over because another worker has their partition now.
	Overtaken int `json:"overtaken,omitempty"`
}

// Offer is one command for one connection.
type Offer struct {
	Connection uint64 `json:"connection"`
	// Token is new for each attempt.
	Token     string `json:"token"`
	Partition int    `json:"partition"`
	Term      uint64 `json:"term"`
	// NotAfter is when its time is up. So a worker knows from then on that an offer without a trace was not sent.
	NotAfter int64 `json:"notAfter"`
	// Show has the broker give a copy to the other live subscribers of the topic. It is for the first attempt
	// of a command that was not published through a broker, and that they have therefore not seen.
	Show bool `json:"show,omitempty"`

	Topic           string     `json:"topic"`
	Payload         []byte     `json:"payload"`
	QoS             byte       `json:"qos"`
	Retain          bool       `json:"retain,omitempty"`
	ContentType     string     `json:"contentType,omitempty"`
	Properties      []Property `json:"properties,omitempty"`
	ResponseTopic   string     `json:"responseTopic,omitempty"`
	CorrelationData []byte     `json:"correlationData,omitempty"`
	PayloadFormat   byte       `json:"payloadFormat,omitempty"`
	// Expiry is what is left of a Message Expiry Interval, in seconds. Zero is none.
	Expiry uint32 `json:"expiry,omitempty"`
}

// Property is an MQTT user property.
type Property struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

// Size is an upper bound of the offer's bytes, before any encoding of its text.
func (o *Offer) Size() int {
	const overhead, propertyOverhead = 320, 24
	size := overhead + len(o.Topic) + len(o.Payload) + len(o.ContentType) + len(o.ResponseTopic) + len(o.CorrelationData)
	for _, p := range o.Properties {
		size += propertyOverhead + len(p.Name) + len(p.Value)
	}
	return size
}
