// Package publish sends JSON through the device library, and accounts for every line of it.
package publish

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"time"

	"github.com/holdfast-mqtt/holdfast/client"
	"github.com/holdfast-mqtt/holdfast/envelope"
)

const (
	// batchSize is how many messages can share one sync of the outbox.
	batchSize = 64
	// mountedTopic is the default for a device whose mount supplies its tenant and name.
	mountedTopic = "telemetry"
	// window bounds the messages whose outcome is open.
	window = 2048
	// sessionLinger is how long, beyond the timeout, a broker keeps the session of a finished run.
	sessionLinger = 10 * time.Minute
)

// InputError means that nothing was published, because the input does not suit the call.
type InputError struct{ error }

// Options say how to publish.
type Options struct {
	Brokers []string
	TLS     *tls.Config
	// Topic is the device's usual one by default.
	Topic string
	// Mount is what the broker puts before each topic of this device.
	Mount string
	// ID, if set, allows only one message.
	ID   envelope.ID
	Gzip bool
	// Timeout is how long to wait for the next acknowledgement.
	Timeout time.Duration
	Logger  *slog.Logger
	// Acknowledged and Rejected hear each message's outcome, in the order of the input.
	Acknowledged func(Sent) error
	Rejected     func(error)
	// Warn hears, at the end, what is amiss with messages that were acknowledged.
	Warn func(string)
}

// Sent is a message that a broker has acknowledged.
type Sent struct {
	ID envelope.ID `json:"id"`
	// Topic includes the device's mount, as routes and the store see it.
	Topic string `json:"topic"`
	Line  int    `json:"line"`
	// NoSubscribers means that the broker had no one to give it to.
	NoSubscribers bool `json:"noSubscribers,omitempty"`
	// EarlyCreated is its c, if that is too early to be meant.
	EarlyCreated time.Time `json:"-"`
}

// submission is a piece that has been offered to the outbox. It has a receipt, or an error.
type submission struct {
	piece
	receipt      *client.Receipt
	earlyCreated time.Time
}

type publisher struct {
	Options
	client *client.Client
}

// Run publishes each JSON object of input. It returns nil only if every one was acknowledged.
// When ctx ends it reads no more, and waits for what is on its way. After an error, a read of
// input may still be waiting.
func Run(ctx context.Context, input io.Reader, options Options) (err error) {
	// The input is the durable copy, and an outbox that outlived the run would be sent by surprise.
	dir, err := os.MkdirTemp("", "holdfast-pub-")
	if err != nil {
		return fmt.Errorf("cannot make an outbox: %w; set TMPDIR to a folder that this user may write to", err)
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	device, err := client.Open(client.Options{
		Brokers: options.Brokers, TLS: options.TLS, Dir: dir, Logger: options.Logger,
		// Its own client ID leaves the session of the real device, and of another pub, alone.
		ClientID:      "pub-" + rand.Text()[:16],
		SessionExpiry: options.Timeout + sessionLinger,
		Timeout:       options.Timeout / time.Duration(len(options.Brokers)+1),
	})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, device.Close()) }()
	if options.Mount == "" {
		options.Topic = cmp.Or(options.Topic, device.Topic())
	} else {
		options.Topic = cmp.Or(options.Topic, mountedTopic)
	}
	return publisher{options, device}.run(ctx, input)
}

func (p publisher) run(ctx context.Context, input io.Reader) error {
	ctx, stop := context.WithCancel(ctx)
	pieces, submissions := make(chan piece, batchSize), make(chan submission, window)
	go p.read(ctx, input, pieces)
	var complete bool
	go func() {
		defer close(submissions)
		complete = p.send(ctx, pieces, submissions)
	}()
	tally, err := p.collect(submissions)
	stop()
	for range submissions {
		// This waits for send to end.
	}
	if tally.unheard > 0 {
		p.Warn(fmt.Sprintf("no subscriber took %d of %d messages, the first on line %d, so the broker dropped them; check the topic, or subscribe first",
			tally.unheard, tally.acknowledged, tally.firstUnheardLine))
	}
	switch {
	case err != nil:
		return err
	case !complete:
		return fmt.Errorf("interrupted with %d acknowledged; nothing after line %d was sent", tally.acknowledged, tally.lastLine)
	case tally.rejected > 0:
		return fmt.Errorf("%d not published, %d acknowledged", tally.rejected, tally.acknowledged)
	case tally.acknowledged == 0:
		return InputError{errors.New(`there is no JSON to publish; give an object, such as '{"temperature":21.5}', as an argument or on standard input`)}
	default:
		return nil
	}
}

// read closes pieces at the end of the input, and not when ctx ends.
func (p publisher) read(ctx context.Context, input io.Reader, pieces chan<- piece) {
	split := newSplitter(input)
	for more := true; more; {
		next, err := split.next()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			next, more = piece{first: split.line, last: split.line, err: fmt.Errorf("cannot read the input from here on: %w", err)}, false
		} else if !p.ID.IsZero() {
			if _, err := split.next(); !errors.Is(err, io.EOF) {
				next.err = InputError{errors.New("--id names one message, but the input has more; give each object its own \"i\" instead")}
			}
			more = false
		}
		select {
		case pieces <- next:
		case <-ctx.Done():
			return
		}
	}
	close(pieces)
}
