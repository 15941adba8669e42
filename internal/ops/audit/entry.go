package audit

import (
	"cmp"
	"encoding/binary"
	"encoding/hex"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/model"
	"github.com/holdfast-mqtt/holdfast/internal/rules"
	"github.com/holdfast-mqtt/holdfast/internal/store"
)

// entry is a copy of a message, while its state is sought.
type entry struct {
	store.Arrival
	channel, clientID string
	// cursor is its route as of the start, and nil if no route selects it or no broker has shown it.
	cursor *model.RouteCursor

	// today is what it is stored as under today's read rules, and aliases what it may be under earlier ones.
	// known is the one of these that has been found, or else today.
	today   rules.Alias
	aliases []rules.Alias
	known   *rules.Alias
	// revision is that of the history of the rules that it was identified by.
	revision string
	// group is the same for the copies of one message.
	group      store.Key
	tenant, id string
	createdAt  time.Time

	state  State // empty until it is decided
	reason store.Reason
	detail string
	// double is the key of a second document of its own, which another read rule has made.
	double store.Key
	// conflicts means that its key belongs to a message with other content.
	conflicts bool

	hadBody bool
	// altered is a stored document that seems to be this message but differs from it. It counts only if no
	// unchanged document is found.
	altered *alteration
	// was is its state before a repair.
	was State
}

// alteration is a stored document that differs from its record.
type alteration struct {
	// place is zero for failed.
	place  store.Place
	stored store.Message
	detail string
	// reading is the one that a document in messages was stored under.
	reading config.Reading
}

// identity is the same for two arrivals only if they are the same message at the same position.
func identity(position store.Position, content store.Content) store.Key {
	return position.Identity(content).Key()
}

// documents yields all that it can be stored as.
func (e *entry) documents(yield func(*rules.Alias) bool) {
	more := yield(&e.today)
	for i := 0; i < len(e.aliases) && more; i++ {
		more = yield(&e.aliases[i])
	}
}

// failedContent is what an entry in failed keeps of it.
func (e *entry) failedContent() store.Content {
	fitted := store.Arrival{Raw: e.Fitted(), ReceivedAt: e.ReceivedAt}
	return fitted.Content()
}

// recorded turns a broker's record into an entry, with the same fields that ingest would store.
func recorded(broker, channel string, cursor *model.RouteCursor, r *model.Record) entry {
	e := entry{channel: channel, clientID: r.ClientID, cursor: cursor, Arrival: store.Arrival{
		Source: store.Source{Broker: broker, Log: hex.EncodeToString(binary.BigEndian.AppendUint64(make([]byte, 0, 8), r.Log)), Offset: r.Offset},
		Client: r.Client, ReceivedAt: time.Unix(0, r.Arrived).UTC(),
		Raw: store.Raw{
			Topic: r.Topic, Payload: r.Payload, ContentType: r.ContentType, ResponseTopic: r.ResponseTopic,
			CorrelationData: r.CorrelationData, PayloadFormat: r.PayloadFormat, Properties: make([]store.Property, len(r.Properties)/2),
		},
	}}
	for i := range e.Properties {
		e.Properties[i] = store.Property{Name: r.Properties[2*i], Value: r.Properties[2*i+1]}
	}
	e.Position = e.Source.Position()
	if cursor != nil {
		e.Route = cursor.Name
	}
	return e
}

// identifier works out the keys of entries. It is for one goroutine at a time.
type identifier struct {
	rules.Inspector
	// revision is that of the Inspector's History.
	revision string
}

func (i *identifier) use(view store.RuleView) { i.History, i.revision = view.History, view.Revision }

func (i *identifier) identify(e *entry) {
	e.today, e.aliases = i.Documents(e.Arrival)
	e.revision = i.revision
	e.take(&e.today)
}

// take describes the entry by one of its documents.
func (e *entry) take(known *rules.Alias) {
	document := &known.Document
	e.known, e.tenant, e.id, e.createdAt = known, document.Tenant, document.ID, document.CreatedAt()
	// Two messages at one position share their first key.
	e.group = cmp.Or(known.Keys.Second, document.Key)
}

func (e *entry) decided() bool { return e.state != "" }

// waits reports whether the broker had yet to hand it to ingest.
func (e *entry) waits() bool { return e.cursor != nil && e.cursor.Waits(e.Source.Offset) }

func (e *entry) discard() (model.Discard, bool) {
	if e.cursor != nil {
		for _, d := range e.cursor.Discards {
			if d.From <= e.Source.Offset && e.Source.Offset < d.To {
				return d, true
			}
		}
	}
	return model.Discard{}, false
}

func (e *entry) describe() Copy {
	return Copy{
		State: e.state, Reason: e.reason, Detail: e.detail,
		Tenant: e.tenant, ID: e.id, Topic: e.Topic, Client: e.Client, ClientID: e.clientID, ArrivedAt: e.ReceivedAt.UTC(),
		Broker: e.Source.Broker, Channel: e.channel, Route: e.Route, Log: e.Source.Log, Offset: e.Source.Offset,
	}
}
