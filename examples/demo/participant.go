package main

import (
	"context"
	"fmt"
	"log/slog"
	"path/filepath"
	"slices"
	"strings"

	"github.com/holdfast-mqtt/holdfast/client"
)

const tenant = "1"

// note is the body of every message.
type note struct {
	Text string `cbor:"text"`
}

// participant is a device or an application, with a certificate and an outbox of its own.
type participant struct {
	*client.Client
	name  string
	inbox chan client.Delivery
}

// profile says who a participant is and what it listens to.
type profile struct {
	name, role, filter string
	// brokers are the URLs that it knows, and by default those of both.
	brokers []string
	// hangs makes it take a delivery and never finish it.
	hangs bool
}

// join issues a certificate and connects. The participant leaves at the end of the step.
func (s *system) join(ctx context.Context, as profile) (*participant, error) {
	if _, err := s.run(ctx, "certs", "issue", as.name, "--skip-existing", "--tenant", tenant, "--role", as.role); err != nil {
		return nil, err
	}
	files := filepath.Join(s.dir, "pki", tenant, as.name)
	certificate, err := client.LoadTLS(filepath.Join(s.dir, "pki", "ca.pem"), files+".pem", files+".key")
	if err != nil {
		return nil, err
	}
	p := &participant{name: as.name, inbox: make(chan client.Delivery, 100)}
	options := client.Options{Brokers: s.brokers, TLS: certificate, Dir: filepath.Join(s.dir, "outbox", as.name), Logger: slog.New(slog.DiscardHandler)}
	if as.brokers != nil {
		options.Brokers = as.brokers
	}
	if as.filter != "" {
		options.Subscriptions = []client.Subscription{{Filter: as.filter}}
		options.Handler = func(ctx context.Context, d client.Delivery) error {
			select {
			case p.inbox <- d:
			case <-ctx.Done():
			}
			if as.hangs {
				<-ctx.Done()
			}
			return ctx.Err()
		}
	}
	p.Client, err = client.Open(options)
	if err != nil {
		return nil, err
	}
	s.clients = append(s.clients, p)
	if as.filter == "" {
		return p, nil
	}
	return p, p.explain(ctx, "subscribing", p.WaitSubscribed(ctx))
}

func (s *system) closeClients() {
	for _, p := range s.clients {
		_ = p.Close() // its outbox is about to be deleted
	}
	s.clients = nil
}

// explain adds what the library knows to an error.
func (p *participant) explain(ctx context.Context, doing string, err error) error {
	if err == nil {
		return nil
	}
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	if trouble := p.Status().Err; trouble != nil {
		err = fmt.Errorf("%w (%w)", err, trouble)
	}
	return fmt.Errorf("%s, %s: %w", p.name, doing, err)
}

// send returns once a broker has acknowledged every text.
func (p *participant) send(ctx context.Context, topic string, texts ...string) error {
	_, err := p.PublishBatch(ctx, messages(topic, texts))
	if err == nil {
		err = p.Flush(ctx)
	}
	return p.explain(ctx, "publishing to "+topic, err)
}

func messages(topic string, texts []string) (batch []client.Message) {
	for _, text := range texts {
		batch = append(batch, client.Message{Topic: topic, Body: note{text}})
	}
	return batch
}

// received is a run of deliveries.
type received struct {
	texts []string
	last  client.Delivery
}

func (r received) String() string { return `"` + strings.Join(r.texts, `", "`) + `"` }

// expect fails unless the next deliveries are these texts, in this order.
func (p *participant) expect(ctx context.Context, want ...string) (got received, err error) {
	for _, text := range want {
		select {
		case got.last = <-p.inbox:
		case <-ctx.Done():
			return got, p.explain(ctx, fmt.Sprintf("waiting for %q", text), ctx.Err())
		}
		var body note
		if err := got.last.Decode(&body); err != nil {
			return got, p.explain(ctx, "decoding", err)
		}
		got.texts = append(got.texts, body.Text)
	}
	if !slices.Equal(got.texts, want) {
		return got, fmt.Errorf("%s got %q, and should have got %q", p.name, got.texts, want)
	}
	return got, nil
}
