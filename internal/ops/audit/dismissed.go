package audit

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/holdfast-mqtt/holdfast/internal/ops/table"
	"github.com/holdfast-mqtt/holdfast/internal/store"
)

func (l *locator) lookInDismissed(ctx context.Context, open *[]*entry) error {
	sought := make(map[store.Position]*entry, len(*open))
	for _, e := range *open {
		sought[e.Position.Identity(e.failedContent())] = e
	}
	err := l.store.LookupDismissals(ctx, slices.Collect(maps.Keys(sought)), func(d store.Dismissal) { sought[d.Position].noteDismissal(d) })
	*open = slices.DeleteFunc(*open, (*entry).decided)
	return err
}

func (e *entry) noteDismissal(d store.Dismissal) {
	e.state, e.reason = Dismissed, d.Reason
	e.detail = fmt.Sprintf("it failed as %s, and %s dismissed it at %s", d.Reason, d.By, table.Time(d.At))
}
