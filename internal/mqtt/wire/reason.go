package wire

import "fmt"

// Reason is an MQTT 5 reason code.
type Reason byte

// The reason codes that the broker reads or writes.
const (
	Success               Reason = 0x00
	DisconnectWithWill    Reason = 0x04
	NoMatchingSubscribers Reason = 0x10
	NoSubscriptionExisted Reason = 0x11
	ContinueAuth          Reason = 0x18
	Reauthenticate        Reason = 0x19
	Unspecified           Reason = 0x80
	MalformedPacket       Reason = 0x81
	ProtocolError         Reason = 0x82
	ImplementationError   Reason = 0x83
	UnsupportedVersion    Reason = 0x84
	ClientIDNotValid      Reason = 0x85
	NotAuthorized         Reason = 0x87
	ServerBusy            Reason = 0x89
	ServerShuttingDown    Reason = 0x8B
	BadAuthMethod         Reason = 0x8C
	KeepAliveTimeout      Reason = 0x8D
	SessionTakenOver      Reason = 0x8E
	FilterInvalid         Reason = 0x8F
	TopicInvalid          Reason = 0x90
	PacketIDNotFound      Reason = 0x92
	ReceiveMaxExceeded    Reason = 0x93
	AliasInvalid          Reason = 0x94
	PacketTooLarge        Reason = 0x95
	QuotaExceeded         Reason = 0x97
	AdministrativeAction  Reason = 0x98
	PayloadFormatInvalid  Reason = 0x99
)

// Failed reports whether the code is a refusal or an error.
func (r Reason) Failed() bool { return r >= Unspecified }

func (r Reason) String() string { return fmt.Sprintf("0x%02X", byte(r)) }

// Error is a reason code with its cause in words.
type Error struct {
	Reason Reason
	Detail string
	// Reference is where the client should go instead.
	Reference string
	// Cause is Detail for programs. Most errors have none.
	Cause Cause
	// Lasts is set for a quota that frees no room by itself.
	Lasts bool

	// Publish is set for a PUBLISH that is too large. Its Topic is empty if it had not arrived yet.
	Publish bool
	Topic   string
	QoS     byte
}

func (e *Error) Error() string { return e.Detail + " (" + e.Reason.String() + ")" }

// The codes that each packet from a client may carry.
const (
	publishAckReasons = "\x00\x10\x80\x83\x87\x90\x91\x97\x99"
	releaseReasons    = "\x00\x92"
	authReasons       = "\x18\x19"
	disconnectReasons = "\x00\x04\x80\x81\x82\x83\x90\x93\x94\x95\x96\x97\x98\x99"
)

// legacyConnack gives the nearest MQTT 3.1.1 return code. Where there is none, that version
// closes the connection without a CONNACK [MQTT-3.2.2-6].
func legacyConnack(reason Reason) (code byte, ok bool) {
	switch reason {
	case Success:
		return 0, true
	case UnsupportedVersion:
		return 1, true
	case ClientIDNotValid:
		return 2, true
	case QuotaExceeded, ServerBusy, ServerShuttingDown, UseAnotherServer:
		return 3, true
	case NotAuthorized:
		return 5, true
	default:
		return 0, false
	}
}
