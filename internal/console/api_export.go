package console

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/base/paging"
	"github.com/holdfast-mqtt/holdfast/internal/ops/export"
	"github.com/holdfast-mqtt/holdfast/internal/ops/usage"
	"github.com/holdfast-mqtt/holdfast/internal/store"
)

const formatCSV, formatJSONLines = "csv", "jsonl"

// columnPatience has an export start before a proxy or a page gives up on it.
const columnPatience = 20 * time.Second

var exportTypes = map[string]string{formatCSV: "text/csv; charset=utf-8", formatJSONLines: "application/jsonl"}

type exportRequest struct {
	query  store.Query
	format string
	fields []string
}

func (a *messagesAPI) readExport(ctx context.Context, f *filters) (exportRequest, error) {
	asked := exportRequest{a.messageQuery(ctx, f), cmp.Or(take(f, "format", oneOf(formatCSV, formatJSONLines)), formatCSV), take(f, "fields", export.ParseFields)}
	asked.query.Order = cmp.Or(take(f, "order", paging.ParseOrder), paging.Ascending)
	if asked.fields != nil && asked.format != formatCSV {
		f.blame("fields", errors.New("it chooses the columns of CSV; JSON Lines has whole messages"))
	}
	return asked, f.check()
}

func (a *messagesAPI) source(ctx context.Context, query store.Query) export.Source {
	return func(visit func(store.Message) error) error { return a.store.Messages(ctx, query, visit) }
}

func (a *messagesAPI) columns(ctx context.Context, asked exportRequest) (*export.CSV, error) {
	format, err := export.NewCSV(a.source(ctx, asked.query), asked.fields, columnPatience)
	if errors.As(err, new(usage.Error)) {
		return nil, badRequest(fmt.Errorf("the filter fields: %w", err))
	}
	return format, fromSearch(ctx, err, a.speedAdvice(asked.query))
}

func (a *messagesAPI) export(ctx context.Context, f *filters, out *outflow) error {
	asked, err := a.readExport(ctx, f)
	var format export.Format = export.JSONLines{}
	if err == nil && asked.format == formatCSV {
		format, err = a.columns(ctx, asked)
	}
	if err != nil {
		return err
	}
	explain := func(err error) error { return f.who.mayKnow(fromSearch(ctx, err, a.speedAdvice(asked.query))) }
	out.header.Set("Content-Type", exportTypes[asked.format])
	out.header.Set("Content-Disposition", fmt.Sprintf(`attachment; filename="messages-%s.%s"`, f.now().UTC().Format("20060102-150405"), asked.format))
	return explain(export.Write(out, format, a.source(ctx, asked.query), explain))
}

type linkAnswer struct {
	URL string `json:"url"`
}

// exportLink checks the filters now, since a browser shows no cause for a download that is refused.
func (a *messagesAPI) exportLink(issuer tickets) func(context.Context, *filters) (linkAnswer, error) {
	return func(ctx context.Context, f *filters) (linkAnswer, error) {
		query := maps.Clone(f.unread)
		asked, err := a.readExport(ctx, f)
		if err == nil && asked.fields != nil {
			_, err = a.columns(ctx, asked)
		}
		if err != nil {
			return linkAnswer{}, err
		}
		return linkAnswer{issuer.link(apiPrefix+"messages/export", query, f.key, time.Now())}, nil
	}
}
