package dispatch

import (
	"context"
	"math"
	"slices"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/model/handover"
	"github.com/holdfast-mqtt/holdfast/internal/model/presence"
	"github.com/holdfast-mqtt/holdfast/internal/store"
)

// offer hands over commands whose attempts are saved. It does not wait, so a slow broker holds up no other.
func (s *sender) offer(ctx context.Context, commands []store.Command) {
	byRun := map[presence.Run][]handover.Offer{}
	for i := range commands {
		c := &commands[i]
		byRun[c.Attempt.Run] = append(byRun[c.Attempt.Run], offerOf(c, s.terms))
	}
	for run, offers := range byRun {
		to := s.brokers.of(run)
		s.offering.Go(func() {
			ctx, cancel := context.WithTimeout(ctx, s.timing.offerLife)
			defer cancel()
			for len(offers) > 0 && ctx.Err() == nil {
				count := fitting(offers)
				s.hand(ctx, to, handover.Batch{Run: run, Offers: offers[:count]})
				offers = offers[count:]
			}
		})
	}
}

// hand needs no result: the listeners show what has become of each offer, also after an error.
func (s *sender) hand(ctx context.Context, to *broker, batch handover.Batch) {
	receipt, err := to.Client.Offer(ctx, batch)
	if err != nil {
		s.logger.Warn("cannot hand commands to a broker; they will be tried again", "broker", to.Name, "error", err)
	} else if receipt.Overtaken > 0 {
		s.logger.Warn("a broker has refused commands, because another worker has taken their devices over", "broker", to.Name)
	}
}

// fitting returns how many of the offers go into the next batch.
func fitting(offers []handover.Offer) int {
	size := 0
	for i := range offers {
		size += offers[i].Size()
		if size > handover.MaxBatchBytes && i > 0 {
			return i
		}
	}
	return len(offers)
}

func offerOf(c *store.Command, terms handover.Terms) handover.Offer {
	partition := c.Device.Partition()
	offer := handover.Offer{
		Connection: c.Attempt.Connection, Token: c.Attempt.Token, Partition: partition, Term: terms[partition], NotAfter: c.Attempt.NotAfter,
		Show:  c.Via != store.ViaMQTT && isFirstAttempt(c),
		Topic: c.Topic, Payload: c.Payload, QoS: c.QoS, Retain: c.Retain, ContentType: c.ContentType,
		ResponseTopic: c.ResponseTopic, CorrelationData: c.CorrelationData, PayloadFormat: c.PayloadFormat,
	}
	for _, p := range c.Properties {
		offer.Properties = append(offer.Properties, handover.Property(p))
	}
	if c.TellsExpiry {
		left := c.ExpiresAt.Sub(c.History[len(c.History)-1].At) // the attempt is the last event
		offer.Expiry = uint32(min(max((left+time.Second-1)/time.Second, 1), math.MaxUint32))
	}
	return offer
}

func isFirstAttempt(c *store.Command) bool {
	earlier := c.History[:len(c.History)-1]
	return !slices.ContainsFunc(earlier, func(e store.CommandEvent) bool { return e.Event == store.EventSent })
}
