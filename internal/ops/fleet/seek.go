package fleet

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/holdfast-mqtt/holdfast/internal/admin"
	"github.com/holdfast-mqtt/holdfast/internal/model"
)

// Move is what a seek did on one broker.
type Move struct {
	Broker string `json:"broker"`
	model.SeekResult
}

// Seek moves a consumer wherever it can, and names the brokers where it could not.
func (f *Fleet) Seek(ctx context.Context, seek model.SeekRequest) ([]Move, error) {
	if err := f.checkSeek(ctx, seek); err != nil {
		return nil, err
	}
	answers := request(ctx, f, func(ctx context.Context, c *admin.Client) (model.SeekResult, error) {
		result, err := c.Seek(ctx, seek)
		switch {
		case !isUnreadable(err):
		case seek.DryRun:
			err = fmt.Errorf(`%w; its release cannot say what a seek would skip, so upgrade it, or run "holdfast seek" without --dry-run`, err)
		case seek.ClientName+seek.Filter != "":
			err = fmt.Errorf("%w; its release cannot choose a consumer by --name or --filter, so upgrade it", err)
		}
		return result, err
	})
	var moves []Move
	for _, answer := range answers {
		if answer.Err == nil {
			moves = append(moves, Move{answer.Broker, answer.Value})
		}
	}
	// A route is on every broker, but a client or a group only where it has connected.
	if len(moves) > 0 && seek.Route == "" {
		answers = slices.DeleteFunc(answers, Answer[model.SeekResult].isNotFound)
	}
	return moves, failures(answers)
}

// checkSeek refuses a seek that would mean something else on each broker, which no broker can see by itself.
func (f *Fleet) checkSeek(ctx context.Context, seek model.SeekRequest) error {
	_, notNumber := strconv.ParseUint(strings.TrimSpace(seek.To), 10, 64)
	isOffset := notNumber == nil
	if len(f.members) < 2 || !isOffset && seek.Client+seek.Group == "" {
		return nil
	}
	filter := model.ConsumerFilter{Channel: seek.Channel, Search: cmp.Or(seek.Route, seek.Client, seek.Group, seek.Channel)}
	listed, unreached := f.Channels(ctx, filter, Page{})
	var found []model.Consumer
	brokers := map[string]bool{}
	for _, channel := range listed.Channels {
		for _, c := range channel.Consumers {
			if seek.Selects(c) {
				found = append(found, c)
				brokers[channel.Broker] = true
			}
		}
	}
	for _, c := range found {
		if areOthers(c, found[0]) {
			return refuse(http.StatusConflict, "several consumers have that name; choose one with --tenant, and --name for a client or --filter for a group")
		}
	}
	if isOffset && (len(brokers) > 1 || len(brokers) == 1 && unreached != nil) {
		return refuse(http.StatusBadRequest, "an offset belongs to one broker, since each counts its own; choose one with --broker, or seek to floor, end or a time")
	}
	return nil
}

// areOthers gives the benefit of the doubt where a broker of an earlier release has left a field out.
func areOthers(a, b model.Consumer) bool {
	differ := func(a, b string) bool { return a != "" && b != "" && a != b }
	return a.Tenant != b.Tenant || differ(a.ClientName, b.ClientName) || differ(a.Filter, b.Filter)
}
