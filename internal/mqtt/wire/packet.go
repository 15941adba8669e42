// Package wire reads the MQTT 5, 3.1.1 and 3.1 packets that a client may send, and writes those that a
// server may. Whatever it accepts is well formed, and shares no memory with the input.
package wire

// Version is the protocol level from CONNECT.
type Version byte

// The supported versions.
const (
	V31  Version = 3
	V311 Version = 4
	V5   Version = 5
)

// Name is how people know a supported version.
func (v Version) Name() string {
	switch v {
	case V31:
		return "3.1"
	case V311:
		return "3.1.1"
	default:
		return "5"
	}
}

// Type is a control packet type.
type Type byte

// The packet types, in the order of their codes.
const (
	TypeConnect Type = iota + 1
	TypeConnack
	TypePublish
	TypePuback
	TypePubrec
	TypePubrel
	TypePubcomp
	TypeSubscribe
	TypeSuback
	TypeUnsubscribe
	TypeUnsuback
	TypePingreq
	TypePingresp
	TypeDisconnect
	TypeAuth
)

// Packet is one packet from a client. Type says which other fields are set.
type Packet struct {
	Type   Type
	Reason Reason // of an acknowledgement, DISCONNECT or AUTH
	ID     uint16

	// Weight is what it counts for in a byte rate. The decoder leaves that to the connection.
	Weight int

	Alias   uint16
	Message Message
	// Refusal is set for a PUBLISH from Decoder.Skim. It has no payload, and its topic may be any bytes.
	Refusal *Error

	Connect       *Connect
	Subscriptions []Subscription // UNSUBSCRIBE sets only their filters
	SessionExpiry *uint32        // DISCONNECT
	Auth          *Auth
}

// Message is what a publisher hands over and a subscriber receives.
type Message struct {
	Topic   string
	QoS     byte
	Retain  bool
	Expires bool
	Expiry  uint32 // seconds
	// Properties are those that travel on unchanged, still encoded.
	Properties []byte
	Payload    []byte
}

// Connect is a CONNECT packet, with the specification's defaults filled in.
type Connect struct {
	Version        Version
	ClientID       string
	CleanStart     bool
	KeepAlive      uint16
	SessionExpiry  uint32
	ReceiveMaximum uint16
	MaxPacketSize  uint32 // zero is no limit
	AliasMaximum   uint16
	WantsProblems  bool
	AuthMethod     string
	AuthData       []byte
	UserName       string
	Password       []byte
	Will           *Will
	// WantsFirstMarks asks for the user property mqtt.PropertyFirst on deliveries.
	WantsFirstMarks bool
}

// Auth is a step of an enhanced authentication, by the method that CONNECT named.
type Auth struct{ Data []byte }

// IDSurcharge is what each message of a client counts for more because of a long ID, which is
// stored with it.
func IDSurcharge[T string | []byte](clientID T) int { return max(len(clientID)-64, 0) }

// NeverExpires is the session expiry of a session that stays for ever.
const NeverExpires = 1<<32 - 1

// Will is published when a connection ends without a normal DISCONNECT.
type Will struct {
	Message Message
	Delay   uint32 // seconds
}

// Subscription is one filter of a SUBSCRIBE with its options.
type Subscription struct {
	Filter            string
	ID                uint32
	QoS               byte
	NoLocal           bool
	RetainAsPublished bool
	RetainHandling    RetainHandling
}

// RetainHandling says when a subscription receives retained messages.
type RetainHandling byte

// The Retain Handling options.
const (
	RetainAlways RetainHandling = iota
	RetainIfNew
	RetainNever
)
