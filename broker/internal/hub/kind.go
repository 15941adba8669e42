package hub

import (
	"github.com/holdfast-mqtt/holdfast/broker/internal/journal"
	"github.com/holdfast-mqtt/holdfast/internal/model"
	"github.com/holdfast-mqtt/holdfast/internal/mqtt/wire"
)

// kind is what sets the kinds of consumer apart: clientReader, sharedReader, route and workQueue.
type kind interface {
	describe() traits
	// choose says what happens to the consumer's next record. With send, it also says to whom and how.
	choose(d *delivery, r *journal.Record) (to *Conn, m match, next verdict)
	// matchAgain says how a session wants a record that it is sent for the second time.
	matchAgain(s *session, r *journal.Record) match
	// setAside keeps a record for which choose has said so.
	setAside(d *delivery, r *journal.Record)
	// sent follows a delivery that waits for an acknowledgement.
	sent(d *delivery, to *Conn, id uint16)
	// tooLarge handles a record that is over the client's Maximum Packet Size [MQTT-3.1.2-25].
	tooLarge(d *delivery, to *Conn, offset uint64)
	// givesUp is asked about a record that was delivered in vain. Unless it gives up, the record is due again.
	givesUp(d *delivery, offset uint64) bool
	// memberHasRoom says that a connected member of its group may be able to take more.
	memberHasRoom(d *delivery, member *subscription)
	// moved follows a seek.
	moved(offset uint64)
}

// traits are the fixed properties of a kind.
type traits struct {
	// kindName is how operators know the kind.
	kindName string
	// required marks a consumer that must get every record. It exists without subscribers, retention
	// waits for it, and a seek may skip its records only with an explicit discard.
	required bool
	// ignoresExpiry has it deliver a record however old that is.
	ignoresExpiry bool
	// holdsAcks says that under "ack: stored", publishers wait until it has finished their records.
	holdsAcks bool
	// movesRecords says that it may append a record again, with the source of the original in it.
	movesRecords bool
}

const (
	kindClient  = model.KindClient
	kindGroup   = model.KindGroup
	kindRoute   = model.KindRoute
	kindWorkers = model.KindWorkers
)

// verdict is what a consumer does with its next record.
type verdict uint8

const (
	wait     verdict = iota // no one can take it now
	skip                    // it is not for this consumer
	send                    // to the chosen connection
	setAside                // the kind keeps it for later, and the records behind it go first
)

// noHooks are the methods of kind that most kinds have no use for.
type noHooks struct{}

func (noHooks) setAside(*delivery, *journal.Record)    {}
func (noHooks) sent(*delivery, *Conn, uint16)          {}
func (noHooks) givesUp(*delivery, uint64) bool         { return false }
func (noHooks) memberHasRoom(*delivery, *subscription) {}
func (noHooks) moved(uint64)                           {}

// closeForSize ends the connection of a required consumer's member, since the record may not be dropped.
func closeForSize(e *env, member *Conn) {
	e.close(member, &wire.Error{Reason: wire.ImplementationError, Detail: "a record is over this client's Maximum Packet Size and may not be dropped; raise it"})
}
