package mongo

import (
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/holdfast-mqtt/holdfast/internal/model/presence"
	"github.com/holdfast-mqtt/holdfast/internal/store"
)

const (
	receivedNanos = "receivedNanos"
	// waitsFor names the device while a command is pending, and sentTo once it HasGoneOut. With the device in one
	// field, MongoDB finds the first or last command of many devices by one step each in an index.
	waitsFor = "waitsFor"
	sentTo   = "sentTo"
	// unseen is the device's partition, until dispatch has heard of the command.
	unseen = "unseen"
)

// commandDocument has the fields of a document in commands.
type commandDocument struct {
	Key             string      `bson:"_id"`
	Tenant          string      `bson:"tenant"`
	Device          string      `bson:"device"`
	ID              string      `bson:"id"`
	Topic           string      `bson:"topic"`
	Payload         []byte      `bson:"payload"`
	ContentType     string      `bson:"contentType"`
	Properties      [][2]string `bson:"properties"`
	ResponseTopic   string      `bson:"responseTopic"`
	CorrelationData []byte      `bson:"correlationData"`
	PayloadFormat   byte        `bson:"payloadFormat"`
	OriginalSize    int         `bson:"originalSize"`
	QoS             byte        `bson:"qos"`
	Retain          bool        `bson:"retain"`
	Replaces        string      `bson:"key"`
	Once            bool        `bson:"once"`
	Via             store.Via   `bson:"via"`
	Sender          string      `bson:"sender"`
	Source          struct {
		Broker string `bson:"broker"`
		Log    string `bson:"log"`
		Offset uint64 `bson:"offset"`
	} `bson:"source"`
	Arrived     int64     `bson:"receivedNanos"`
	ExpiresAt   time.Time `bson:"expiresAt"`
	TellsExpiry bool      `bson:"tellsExpiry"`

	Revision   string             `bson:"revision"`
	State      store.CommandState `bson:"state"`
	Cause      string             `bson:"cause"`
	FinishedAt time.Time          `bson:"finishedAt"`
	Attempt    *struct {
		Token      string       `bson:"token"`
		Run        presence.Run `bson:"run"`
		Connection int64        `bson:"connection"`
		NotAfter   int64        `bson:"notAfter"`
	} `bson:"attempt"`
	Unanswered int                  `bson:"unanswered"`
	Ending     *store.Ending        `bson:"ending"`
	History    []store.CommandEvent `bson:"history"`
}

func (d *commandDocument) command() store.Command {
	c := store.Command{
		Key: d.Key, Device: store.DeviceID{Tenant: d.Tenant, Name: d.Device}, ID: d.ID,
		Raw: store.Raw{
			Topic: d.Topic, Payload: d.Payload, ContentType: d.ContentType, Properties: propertiesOf(d.Properties), ResponseTopic: d.ResponseTopic,
			CorrelationData: d.CorrelationData, PayloadFormat: d.PayloadFormat, OriginalSize: d.OriginalSize,
		},
		QoS: d.QoS, Retain: d.Retain, Replaces: d.Replaces, Once: d.Once, Via: d.Via, Sender: d.Sender, Source: store.Source(d.Source),
		Arrived: d.Arrived, ExpiresAt: d.ExpiresAt, TellsExpiry: d.TellsExpiry,
		Progress: store.Progress{
			Revision: d.Revision, State: d.State, Cause: d.Cause, FinishedAt: d.FinishedAt, Unanswered: d.Unanswered, Ending: d.Ending, History: d.History,
		},
	}
	if a := d.Attempt; a != nil {
		c.Attempt = &store.Attempt{Token: a.Token, Run: a.Run, Connection: uint64(a.Connection), NotAfter: a.NotAfter}
	}
	return c
}

func commandsOf(documents []commandDocument) (list []store.Command) {
	for i := range documents {
		list = append(list, documents[i].command())
	}
	return list
}

// encodeCommand returns the document of a command that dispatch has not seen.
func encodeCommand(c *store.Command, revision string) bson.Raw {
	start, dst := bsoncore.AppendDocumentStart(make([]byte, 0, 512+c.Size()))
	dst = bsoncore.AppendStringElement(dst, "_id", c.Key)
	dst = bsoncore.AppendStringElement(dst, "tenant", c.Device.Tenant)
	dst = bsoncore.AppendStringElement(dst, "device", c.Device.Name)
	dst = bsoncore.AppendStringElement(dst, "id", c.ID)
	dst = bsoncore.AppendStringElement(dst, "topic", c.Topic)
	dst = appendBinary(dst, "payload", c.Payload)
	dst = appendKnown(dst, "contentType", c.ContentType)
	if len(c.Properties) > 0 {
		dst = appendPairs(dst, c.Properties)
	}
	dst = appendRequest(dst, c.ResponseTopic, c.CorrelationData, c.PayloadFormat)
	if c.OriginalSize != 0 {
		dst = bsoncore.AppendInt64Element(dst, "originalSize", int64(c.OriginalSize))
	}
	dst = bsoncore.AppendInt32Element(dst, "qos", int32(c.QoS))
	dst = appendFlag(dst, "retain", c.Retain)
	dst = appendKnown(dst, "key", c.Replaces)
	dst = appendFlag(dst, "once", c.Once)
	dst = appendKnown(dst, "via", string(c.Via))
	dst = appendKnown(dst, "sender", c.Sender)
	dst = appendSource(dst, c.Source)
	dst = appendDate(dst, "receivedAt", c.ArrivedAt())
	dst = bsoncore.AppendInt64Element(dst, receivedNanos, c.Arrived)
	dst = appendKnownDate(dst, "expiresAt", c.ExpiresAt)
	dst = appendFlag(dst, "tellsExpiry", c.TellsExpiry)
	if c.State == store.CommandPending {
		dst = bsoncore.AppendInt32Element(dst, unseen, int32(c.Device.Partition()))
	}
	return end(appendProgress(dst, c, revision), start)
}

// progressFields are those that a swap replaces or removes.
var progressFields = []string{unseen, waitsFor, sentTo, "state", "cause", "finishedAt", "attempt", "unanswered", "ending", "history", "revision", "previousRevision"}

// encodeProgress returns the progressFields that a command has after a swap.
func encodeProgress(c *store.Command, revision string) bson.Raw {
	start, dst := bsoncore.AppendDocumentStart(make([]byte, 0, 512))
	dst = bsoncore.AppendStringElement(dst, "previousRevision", c.Revision)
	dst = appendDate(dst, "receivedAt", c.ArrivedAt())
	dst = bsoncore.AppendInt64Element(dst, receivedNanos, c.Arrived)
	return end(appendProgress(dst, c, revision), start)
}

func appendProgress(dst []byte, c *store.Command, revision string) []byte {
	dst = bsoncore.AppendStringElement(dst, "revision", revision)
	dst = bsoncore.AppendStringElement(dst, "state", string(c.State))
	dst = appendKnown(dst, "cause", c.Cause)
	dst = appendKnownDate(dst, "finishedAt", c.FinishedAt)
	if c.State == store.CommandPending {
		dst = bsoncore.AppendStringElement(dst, waitsFor, c.Device.String())
	}
	if c.HasGoneOut() {
		dst = bsoncore.AppendStringElement(dst, sentTo, c.Device.String())
	}
	if c.Unanswered != 0 {
		dst = bsoncore.AppendInt32Element(dst, "unanswered", int32(c.Unanswered))
	}
	var start int32
	if c.Attempt != nil {
		start, dst = bsoncore.AppendDocumentElementStart(dst, "attempt")
		dst = bsoncore.AppendStringElement(dst, "token", c.Attempt.Token)
		dst = bsoncore.AppendStringElement(dst, "run", string(c.Attempt.Run))
		dst = bsoncore.AppendInt64Element(dst, "connection", int64(c.Attempt.Connection))
		dst = end(bsoncore.AppendInt64Element(dst, "notAfter", c.Attempt.NotAfter), start)
	}
	if c.Ending != nil {
		start, dst = bsoncore.AppendDocumentElementStart(dst, "ending")
		dst = bsoncore.AppendStringElement(dst, "state", string(c.Ending.State))
		dst = end(bsoncore.AppendStringElement(dst, "cause", c.Ending.Cause), start)
	}
	history, dst := bsoncore.AppendArrayElementStart(dst, "history")
	for i, event := range c.History {
		start, dst = startItem(dst, bsoncore.TypeEmbeddedDocument, i)
		dst = appendDate(dst, "at", event.At)
		dst = bsoncore.AppendStringElement(dst, "event", event.Event)
		dst = end(appendKnown(dst, "detail", event.Detail), start)
	}
	return end(dst, history)
}

func appendFlag(dst []byte, name string, isSet bool) []byte {
	if !isSet {
		return dst
	}
	return bsoncore.AppendBooleanElement(dst, name, true)
}

func appendKnownDate(dst []byte, name string, at time.Time) []byte {
	if at.IsZero() {
		return dst
	}
	return appendDate(dst, name, at)
}
