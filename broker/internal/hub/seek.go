package hub

import (
	"errors"
	"fmt"

	"github.com/holdfast-mqtt/holdfast/broker/internal/channel"
	"github.com/holdfast-mqtt/holdfast/broker/internal/journal"
	"github.com/holdfast-mqtt/holdfast/internal/model"
)

// NotFoundError says that a request names something that this broker does not have.
type NotFoundError string

func (e NotFoundError) Error() string { return string(e) }

// seeker moves consumers, for their own clients and for operators.
type seeker struct {
	env       *env
	consumers *consumerTable
	channels  *channelTable
	delivery  *delivery
	acks      *ackQueue
}

// forClient moves the session's place in a channel, or if it has none, those of its shared groups.
func (k *seeker) forClient(s *session, name, where string) error {
	in, err := k.channel(name)
	if err != nil {
		return err
	}
	places := movablePlaces(s, in)
	if places == nil {
		return fmt.Errorf("this session has no position of its own in channel %s; subscribe to an append channel first", name)
	}
	offset, err := k.locate(in, where)
	if err != nil {
		return err
	}
	for _, c := range places {
		// A client answers a floor notice with a seek to the floor. After damage, that would only lead there again.
		answersDamage := s.conn.damageNotices[c.serial] > 0 && !c.cursor.Passed()
		if answersDamage && (offset == in.Floor || offset == c.damage.To) {
			s.conn.damageNotices[c.serial]--
			k.delivery.passDamage(c)
		} else {
			k.move(c, offset)
		}
	}
	return nil
}

func (k *seeker) move(c *consumer, offset uint64) {
	if offset < c.cursor.Position() {
		k.consumers.drops.rewound(c, offset)
	}
	k.consumers.move(c, offset)
}

func movablePlaces(s *session, in *channelLog) (places []*consumer) {
	if own := s.consumerOf(in); own != nil {
		return []*consumer{own}
	}
	for _, sub := range s.memberships {
		if shared := sub.group.consumerOf(in); shared != nil && !shared.required && s.rights.CanRead(sub.group.key.filter) {
			places = append(places, shared)
		}
	}
	return places
}

func (k *seeker) channel(name string) (*channelLog, error) {
	in := k.channels.named(name)
	if in == nil {
		return nil, NotFoundError(fmt.Sprintf("there is no channel %.100q", name))
	}
	return in, nil
}

// locate turns a seek's target into an offset.
func (k *seeker) locate(in *channelLog, where string) (uint64, error) {
	target, err := channel.ParseTarget(where, k.env.now)
	if err == nil && target.Log != "" {
		*target.Offset, err = in.resolve(target.Log, *target.Offset)
	}
	if err == nil {
		err = target.Check(in.Log, k.env.now)
	}
	if err != nil {
		return 0, err
	}
	offset, err := in.Locate(target)
	k.env.check(err)
	return offset, err
}

// forOperator moves any consumer, and puts what that skips in the ledger.
func (k *seeker) forOperator(request model.SeekRequest, by string) (model.SeekResult, error) {
	in, err := k.channel(request.Channel)
	if err != nil {
		return model.SeekResult{}, err
	}
	offset, err := k.locate(in, request.To)
	if err != nil {
		return model.SeekResult{}, err
	}
	c, err := findConsumer(in, request)
	if err != nil {
		return model.SeekResult{}, err
	}
	replayFrom := offset
	if route := c.asRoute(); route != nil {
		route.skipOthers(k.consumers)
		if current := route.current(); current != nil {
			replayFrom = max(offset, current.From) // today's filter has not seen what lies before
		}
	}
	from := c.cursor.Position()
	unread, discarded := c.seeks.neverRead(c.cursor, journal.Range{From: from, To: max(from, offset)})
	result := model.SeekResult{From: from, To: offset, Discarded: discarded}
	if request.DryRun {
		return result, nil
	}
	if c.required && offset > from && !request.Discard {
		return model.SeekResult{}, needsDiscard(result)
	}

	if discarded > 0 {
		// The ledger already has what lies before the floor.
		k.consumers.drops.skipped(c, max(unread[0].From, in.Floor), discarded, fmt.Sprintf("%s moved it from offset %d to %d", by, from, offset))
	}
	if c.required {
		if discarded > 0 {
			c.seeks.noteDiscards(unread, by, k.env.nanos())
		}
		c.seeks.noteSeek(from, offset, replayFrom)
	}
	k.acks.sendStored()
	k.move(c, offset)
	k.acks.abandonStuck()
	k.env.Logger.Warn("an administrator moved a consumer", "by", by, "channel", request.Channel, "consumer", c.owner.client().ClientID,
		"from", from, "to", offset, "discarded", discarded)
	return result, nil
}

func needsDiscard(move model.SeekResult) error {
	if move.Discarded == 0 {
		return fmt.Errorf("moving from offset %d to %d cuts a replay short; add --discard to do so", move.From, move.To)
	}
	return fmt.Errorf("moving from offset %d to %d gives up %d records for good; add --discard to do so", move.From, move.To, move.Discarded)
}

func findConsumer(in *channelLog, request model.SeekRequest) (*consumer, error) {
	var found []*consumer
	for c := range in.consumers {
		if request.Selects(c.listed()) {
			found = append(found, c)
		}
	}
	switch len(found) {
	case 0:
		return nil, NotFoundError(fmt.Sprintf(`channel %s has no such consumer; "holdfast channels" lists them`, request.Channel))
	case 1:
		return found[0], nil
	}
	return nil, errors.New("several consumers have that name; choose one with --tenant, and --name for a client or --filter for a group")
}
