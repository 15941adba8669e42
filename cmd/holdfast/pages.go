package main

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/holdfast-mqtt/holdfast/internal/base/paging"
	"github.com/holdfast-mqtt/holdfast/internal/ops/table"
)

// formFlags say how rows are shown, and not which, so they may change from page to page.
var formFlags = []string{"cursor", "limit", "json", "csv", "fields", "history"}

// orderFlag is for a list in the order of a time.
func (l *listFlags) orderFlag(cmd *cobra.Command) {
	parsedFlag(cmd, &l.order, "order", paging.ParseOrder, "`asc` starts with the oldest, and desc with the newest; by default, the latest are shown, oldest first")
	commandLineOnly(cmd, "order")
}

// resume reads --cursor, which must come with the filter of its first page.
func (l *listFlags) resume(cmd *cobra.Command) (err error) {
	filter := url.Values{}
	var times []*timeValue
	cmd.LocalFlags().VisitAll(func(flag *pflag.Flag) {
		if !flag.Changed || slices.Contains(formFlags, flag.Name) {
			return
		}
		filter.Set(flag.Name, flag.Value.String())
		if value, isTime := flag.Value.(*timeValue); isTime {
			times = append(times, value)
		}
	})
	l.walk, err = paging.Resume(cmd.CommandPath(), filter, l.cursor, time.Now())
	if err != nil {
		return fmt.Errorf("--cursor: %w", err)
	}
	for _, value := range times {
		err = errors.Join(err, value.countFrom(l.walk.Began))
	}
	return err
}

func (l listFlags) page() paging.Request {
	return paging.Request{Order: l.order, After: l.walk.After, Limit: l.limit}
}

// endPage says how to go on from end, also beside JSON: a list that is cut short in silence misleads.
func (l listFlags) endPage(cmd *cobra.Command, what string, rows int, end *paging.Point) {
	switch {
	case end != nil:
		tell(cmd.ErrOrStderr(), "there are more than these %d; --limit 0 shows all, and the next page is --cursor %s", rows, l.walk.Next(end))
	case rows == 0 && !l.asJSON:
		tell(cmd.ErrOrStderr(), "no %s", what)
		for _, hint := range l.hints {
			tell(cmd.ErrOrStderr(), "%s", hint)
		}
	}
}

// printPage prints one page of a list that is in memory.
func printPage[R table.Row](cmd *cobra.Command, l listFlags, what string, rows []R, pointOf func(R) paging.Point) error {
	page, end := paging.Cut(rows, pointOf, l.page())
	if err := table.Print(cmd.OutOrStdout(), l.asJSON, 0, page); err != nil {
		return err
	}
	l.endPage(cmd, what, len(page), end)
	return nil
}

// addRow takes a row, with where it stands in its list.
type addRow func(table.Row, paging.Point) error

// pageSource gives add the rows of one page.
type pageSource func(page paging.Request, add addRow) error

// streamPage prints one page of a source that pages by itself, without holding it.
func streamPage(cmd *cobra.Command, l listFlags, what string, source pageSource) error {
	list := table.New(cmd.OutOrStdout(), l.asJSON)
	rows, end, err := l.read(source, list.Add)
	if err := errors.Join(err, list.Flush()); err != nil {
		return err
	}
	l.endPage(cmd, what, rows, end)
	return nil
}

// read gives show the rows of the page. End is nil unless another page follows.
func (l listFlags) read(source pageSource, show func(table.Row) error) (rows int, end *paging.Point, _ error) {
	var last paging.Point
	err := source(l.page(), func(row table.Row, point paging.Point) error {
		// Under Latest the next page is the older one, so it goes on from the first row.
		if rows == 0 || l.order != paging.Latest {
			last = point
		}
		rows++
		return show(row)
	})
	if err != nil || l.limit == 0 || rows == 0 || rows < l.limit && !l.mayShrink {
		return rows, nil, err
	}
	err = source(paging.Request{Order: l.order, After: &last, Limit: 1}, func(table.Row, paging.Point) error {
		end = &last
		return nil
	})
	return rows, end, err
}
