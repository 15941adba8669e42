package sqlite

import (
	"database/sql"
	"database/sql/driver"
	"encoding/json"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/store"
)

// The columns of a command, in the order in which they are written and scanned.
const (
	progressColumns = `revision, state, cause, finishedAt, attempt, unanswered, ending, history`
	commandColumns  = `_id, tenant, device, id, topic, payload, contentType, properties, responseTopic, correlationData, payloadFormat, originalSize, ` +
		`qos, retain, key, once, via, sender, sourceBroker, sourceLog, sourceOffset, receivedNanos, expiresAt, tellsExpiry, ` + progressColumns
)

func commandValues(c *store.Command) arguments {
	return append(arguments{
		c.Key, c.Device.Tenant, c.Device.Name, c.ID, c.Topic, blob(c.Payload), known(c.ContentType), pairsOf(c.Properties),
		known(c.ResponseTopic), c.CorrelationData, known(int64(c.PayloadFormat)), known(int64(c.OriginalSize)),
		c.QoS, c.Retain, known(c.Replaces), c.Once, string(c.Via), known(c.Sender),
		known(c.Source.Broker), known(c.Source.Log), offsetOf(c.Source), c.Arrived, knownTime(c.ExpiresAt), c.TellsExpiry,
	}, progressValues(&c.Progress)...)
}

func progressValues(p *store.Progress) arguments {
	return arguments{p.Revision, string(p.State), known(p.Cause), knownTime(p.FinishedAt), knownJSON(p.Attempt), p.Unanswered, knownJSON(p.Ending), knownJSON(p.History)}
}

func scanCommand(rows *sql.Rows) (c store.Command, err error) {
	err = rows.Scan(commandTargets(&c)...)
	return c, err
}

func commandTargets(c *store.Command) arguments {
	return arguments{
		&c.Key, &c.Device.Tenant, &c.Device.Name, &c.ID, &c.Topic, &c.Payload, orZero(&c.ContentType), pairs{&c.Properties},
		orZero(&c.ResponseTopic), &c.CorrelationData, orZero(&c.PayloadFormat), orZero(&c.OriginalSize),
		&c.QoS, &c.Retain, orZero(&c.Replaces), &c.Once, &c.Via, orZero(&c.Sender),
		orZero(&c.Source.Broker), orZero(&c.Source.Log), orZero(&c.Source.Offset), &c.Arrived, millis{&c.ExpiresAt}, &c.TellsExpiry,
		&c.Revision, &c.State, orZero(&c.Cause), millis{&c.FinishedAt}, fromJSON(&c.Attempt), &c.Unanswered, fromJSON(&c.Ending), fromJSON(&c.History),
	}
}

func knownTime(at time.Time) driver.Value {
	if at.IsZero() {
		return nil
	}
	return at.UnixMilli()
}

// jsonValue is what a column holds as JSON.
type jsonValue interface {
	*store.Attempt | *store.Ending | []store.CommandEvent | []store.DeviceView
}

func knownJSON[T jsonValue](value T) driver.Value {
	if value == nil {
		return nil
	}
	text, _ := json.Marshal(value) // only a time after the year 9999 cannot be
	return string(text)
}

type jsonColumn[T jsonValue] struct{ to *T }

func fromJSON[T jsonValue](to *T) jsonColumn[T] { return jsonColumn[T]{to} }

func (j jsonColumn[T]) Scan(column any) error {
	text, present := column.(string)
	if !present {
		return nil
	}
	return json.Unmarshal([]byte(text), j.to)
}
