// Package fleet talks to the admin APIs of all of Holdfast's own brokers at once.
package fleet

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/admin"
	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/model"
	"github.com/holdfast-mqtt/holdfast/internal/pki"
)

const (
	statusTimeout  = 3 * time.Second
	requestTimeout = 30 * time.Second
)

// Fleet is some brokers, in the order of their names.
type Fleet struct {
	members []member
}

type member struct {
	name, url string
	client    *admin.Client
	// tenants are the only ones that it serves. Empty is all.
	tenants []string
}

// Answer is what one broker said, or why it said nothing.
type Answer[T any] struct {
	Broker string
	Value  T
	Err    error
}

// Open loads the admin certificate, unless names is empty. It connects to nothing.
func Open(dir config.Dir, brokers map[string]config.Broker, names []string, log *slog.Logger) (*Fleet, error) {
	f := &Fleet{}
	if len(names) == 0 {
		return f, nil
	}
	files := pki.FilesOf(dir.PKI(), pki.Admin())
	roots, err := pki.WatchRoots(files.CA, log)
	if err != nil {
		return nil, err
	}
	tlsConfig, err := pki.WorkerConfig(files, log)
	if err != nil {
		return nil, err
	}
	for _, name := range names {
		address := brokers[name].AdminDialURL()
		f.members = append(f.members, member{name, address, admin.NewClient(address, tlsConfig).Trusting(roots), brokers[name].Tenants})
	}
	return f, nil
}

// Close ends the connections.
func (f *Fleet) Close() {
	for _, m := range f.members {
		m.client.Close()
	}
}

// Status asks every broker, and waits a few seconds at most.
func (f *Fleet) Status(ctx context.Context) []Answer[model.Status] {
	return askAll(f, func(m member) (model.Status, error) { return m.status(ctx) })
}

// Lag is the age of the oldest message that some route has yet to read. It fails unless every broker answers.
func (f *Fleet) Lag(ctx context.Context) (time.Duration, error) { return f.lag(ctx, false) }

// LagWithBuiltIns is Lag that also counts commands and presence, which never become messages.
func (f *Fleet) LagWithBuiltIns(ctx context.Context) (time.Duration, error) { return f.lag(ctx, true) }

func (f *Fleet) lag(ctx context.Context, withBuiltIns bool) (time.Duration, error) {
	var seconds float64
	answers := f.Status(ctx)
	for _, answer := range answers {
		for _, route := range answer.Value.Routes {
			if withBuiltIns || !config.IsBuiltInRoute(route.Name) {
				seconds = max(seconds, route.LagSeconds)
			}
		}
	}
	return time.Duration(seconds * float64(time.Second)), failures(answers)
}

// status also makes sure that the address leads to the broker that was meant.
func (m member) status(ctx context.Context) (model.Status, error) {
	ctx, cancel := context.WithTimeout(ctx, statusTimeout)
	defer cancel()
	status, err := m.client.Status(ctx)
	if err == nil && status.Broker != m.name {
		return model.Status{}, fmt.Errorf("its admin address is answered by broker %q; set brokers.%s.admin_url to where it is reached", status.Broker, m.name)
	}
	return status, m.explain(err)
}

func (m member) explain(err error) error {
	failure, unanswered := errors.AsType[*url.Error](err)
	if !unanswered {
		return err
	}
	cure := fmt.Sprintf(`start it with "holdfast up" or "holdfast broker --name %s", or correct brokers.%[1]s.admin_url`, m.name)
	if strings.Contains(err.Error(), "tls: ") {
		cure = "check that it and this folder have certificates of one CA, and that the broker's names this host"
	}
	return fmt.Errorf("no answer at %s (%w); %s", m.url, failure.Err, cure)
}

// request checks that each address leads to the right broker, and then asks that broker. One that fails does not stop the others.
func request[T any](ctx context.Context, f *Fleet, question func(context.Context, *admin.Client) (T, error)) []Answer[T] {
	return askAll(f, func(m member) (T, error) { return requestOne(ctx, m, question) })
}

func requestOne[T any](ctx context.Context, m member, question func(context.Context, *admin.Client) (T, error)) (value T, err error) {
	if _, err := m.status(ctx); err != nil {
		return value, err
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	value, err = question(ctx, m.client)
	return value, m.explain(err)
}

func askAll[T any](f *Fleet, ask func(member) (T, error)) []Answer[T] {
	answers := make([]Answer[T], len(f.members))
	var asking sync.WaitGroup
	for i, m := range f.members {
		asking.Go(func() {
			value, err := ask(m)
			answers[i] = Answer[T]{m.name, value, err}
		})
	}
	asking.Wait()
	return answers
}

func failures[T any](answers []Answer[T]) (err error) {
	for _, answer := range answers {
		if answer.Err != nil {
			err = errors.Join(err, fmt.Errorf("broker %s: %w", answer.Broker, answer.Err))
		}
	}
	return err
}

func (a Answer[T]) isNotFound() bool {
	refusal, ok := errors.AsType[*admin.Refusal](a.Err)
	return ok && refusal.Code == http.StatusNotFound
}

// Only returns the fleet of the broker with this name. It shares f's connections, and needs no Close.
func (f *Fleet) Only(name string) *Fleet {
	return &Fleet{members: slices.DeleteFunc(slices.Clone(f.members), func(m member) bool { return m.name != name })}
}
