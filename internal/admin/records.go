package admin

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/model"
)

// The routes that read the append channels. They show only what is on disk.
const (
	PathLogs    = "/v1/logs"           // GET ?since=&until=: []Log
	PathRecords = "/v1/records"        // GET ?log=&from=&until=&route=: Page, oldest first
	PathSearch  = "/v1/records/search" // GET ?log=&from=&until=&tenant=&id=&rule=: Page, newest first
)

// Logs describes the append channels.
func (c *Client) Logs(ctx context.Context, period model.Period) ([]model.Log, error) {
	values := url.Values{}
	for name, at := range map[string]time.Time{"since": period.Since, "until": period.Until} {
		if !at.IsZero() {
			values.Set(name, at.UTC().Format(time.RFC3339Nano))
		}
	}
	return call[[]model.Log](ctx, c, http.MethodGet, PathLogs+"?"+values.Encode(), nil)
}

// Records reads a route's records from the start of the range on. The next page starts where this one ends.
func (c *Client) Records(ctx context.Context, query model.RecordQuery) (model.Page, error) {
	return call[model.Page](ctx, c, http.MethodGet, PathRecords+"?"+recordValues(query).Encode(), nil)
}

// Search looks for an ID from the end of the range back. The next page ends where this one starts.
func (c *Client) Search(ctx context.Context, query model.RecordQuery) (model.Page, error) {
	return call[model.Page](ctx, c, http.MethodGet, PathSearch+"?"+recordValues(query).Encode(), nil)
}

func recordValues(q model.RecordQuery) url.Values {
	values := url.Values{
		"log": {q.Log}, "from": {strconv.FormatUint(q.From, 10)}, "until": {strconv.FormatUint(q.Until, 10)},
		"route": {q.Route}, "tenant": {q.Tenant}, "id": {q.ID},
	}
	for _, rule := range q.Rules {
		text, _ := json.Marshal(rule) // strings always can be
		values.Add("rule", string(text))
	}
	return values
}

// ParseRecordQuery reads a URL's parameters. Without from and until, the range is the whole log.
func ParseRecordQuery(values url.Values) (model.RecordQuery, error) {
	q := model.RecordQuery{Log: values.Get("log"), Route: values.Get("route"), Tenant: values.Get("tenant"), ID: values.Get("id")}
	if q.Log == "" {
		return q, errors.New("log is missing; give one of the identities that " + PathLogs + " lists")
	}
	if len(values["rule"]) > model.MaxIDRules {
		return q, fmt.Errorf("there are over %d rules; give fewer", model.MaxIDRules)
	}
	for _, text := range values["rule"] {
		var rule model.IDRule
		if err := json.Unmarshal([]byte(text), &rule); err != nil {
			return q, fmt.Errorf(`rule is %.60q; give a read rule as JSON, such as {"match":"#","id":"/msgId"}`, text)
		}
		q.Rules = append(q.Rules, rule)
	}
	offset := func(name string, absent uint64) (uint64, error) {
		if values.Get(name) == "" {
			return absent, nil
		}
		n, err := strconv.ParseUint(values.Get(name), 10, 64)
		if err != nil {
			return 0, fmt.Errorf("%s is %.30q; give an offset from 0 on", name, values.Get(name))
		}
		return n, nil
	}
	var fromErr, untilErr error
	q.From, fromErr = offset("from", 0)
	q.Until, untilErr = offset("until", ^uint64(0))
	return q, errors.Join(fromErr, untilErr)
}

// ParsePeriod reads a URL's parameters.
func ParsePeriod(values url.Values) (p model.Period, err error) {
	for name, at := range map[string]*time.Time{"since": &p.Since, "until": &p.Until} {
		if text := values.Get(name); text != "" {
			*at, err = time.Parse(time.RFC3339Nano, text)
			if err != nil {
				return p, fmt.Errorf("%s is %.40q; give an RFC 3339 time, such as 2026-03-01T12:00:00Z", name, text)
			}
		}
	}
	return p, nil
}
