package mqtt

// The user properties with which a publisher sets a command's options. The device does not get them.
const (
	// PropertyKey has a command replace the pending ones of its device that have the same value.
	PropertyKey = "holdfast-key"
	// PropertyOnce, with the value true or 1, asks that a command is lost rather than sent twice.
	PropertyOnce = "holdfast-once"
)

// The user properties that a broker adds to a command for ingest, and for no one else. They keep what the
// delivery itself cannot.
const (
	// PropertyQoS is the QoS at which it was published.
	PropertyQoS = "_q"
	// PropertyExpiry is the Message Expiry Interval with which it was published, if it had one.
	PropertyExpiry = "_e"
	// PropertyRetain is there if it was published with the retain flag.
	PropertyRetain = "_k"
	// PropertyReplay is there if ingest may have acknowledged it before, as after a seek.
	PropertyReplay = "_p"
)

// PropertyCommand marks a command for the device library, which keeps commands in order over all its brokers. Only a
// client that asks for PropertyFirst gets it.
const PropertyCommand = "_m"

// PresenceTopic is where a broker reports its devices to ingest. No client can publish there.
const PresenceTopic = OwnPrefix + "presence"
