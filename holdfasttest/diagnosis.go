package holdfasttest

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/store"
)

const (
	diagnosisTimeout = 5 * time.Second
	// mostExamples bounds each list of a diagnosis.
	mostExamples = 5
)

// diagnose follows a message's way, from the clients to the store, and says what it finds at each stage.
func (s *Site) diagnose() string {
	ctx, cancel := context.WithTimeout(s.running, diagnosisTimeout)
	defer cancel()
	lines := s.clients.troubles()
	if err := s.node.Health(); err != nil {
		lines = append(lines, strings.Split(err.Error(), "\n")...)
	}
	lines = append(lines, s.describeDrops(ctx)...)
	lines = append(lines, s.describeStore(ctx)...)
	lines = append(lines, s.describeRoutes())
	return "- " + strings.Join(lines, "\n- ")
}

func (s *Site) describeDrops(ctx context.Context) (lines []string) {
	drops, _ := s.sources.Fleet.Ledger().View(ctx) // Health names the brokers that are absent
	for _, drop := range drops[:min(len(drops), mostExamples)] {
		line := fmt.Sprintf("a broker dropped %d of client %q on %q as %s: %s", drop.Drops, drop.ClientID, drop.Topic, drop.Reason, drop.Detail)
		lines = append(lines, strings.TrimSuffix(line, ": "))
	}
	return lines
}

func (s *Site) describeStore(ctx context.Context) (lines []string) {
	stats, err := s.sources.Store.Stats(ctx)
	if err == nil {
		lines = append(lines, fmt.Sprintf("the store has %d in messages, %d in failed and %d in its inbox, and has dropped %d as copies",
			stats.Messages, stats.Failed, stats.Inbox.Messages, stats.Duplicates))
		latest := store.FailedQuery{Query: store.Query{Limit: mostExamples}}
		err = s.sources.Store.Failed(ctx, latest, func(f store.Failure) error {
			lines = append(lines, fmt.Sprintf("a message on %q failed as %s: %s", f.Topic, f.Reason, f.Detail))
			return nil
		})
	}
	if err != nil {
		lines = append(lines, "the store does not answer: "+err.Error())
	}
	return lines
}

func (s *Site) describeRoutes() string {
	var filters []string
	for _, route := range s.in.Routes {
		filters = append(filters, route.Filter)
	}
	slices.Sort(filters)
	return fmt.Sprintf("only topics that match a route are stored: [%s]", strings.Join(filters, ", "))
}
