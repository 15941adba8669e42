package transport

// broker is what outlasts a link.
type broker struct {
	Address
	url   string
	index int
	condition

	// wake says that the outbox has grown, or the turn has moved.
	wake       chan struct{}
	seeks      chan *request
	deliveries chan delivery

	// The rest belongs to the goroutine that tends the broker.

	// openIDs are the packet IDs whose flows were cut short, in the order of their messages.
	openIDs []uint16
	// unsure means that the broker may hold any packet ID, as after a reboot with messages pending.
	unsure bool
	// suspects is how many messages go out one at a time, to find the one that makes the broker disconnect.
	suspects int
	// silences counts links in a row that timed out. Each doubles the patience, so a large message gets over a slow link.
	silences int
	// logged is the kind of the failure that was last logged.
	logged string
	// hadSession and retired say that in this run the broker has had the subscriptions, and has ended the earlier ones.
	hadSession, retired bool
}
