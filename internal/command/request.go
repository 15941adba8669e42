package command

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/google/uuid"

	"github.com/holdfast-mqtt/holdfast/envelope"
	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/model/purge"
	"github.com/holdfast-mqtt/holdfast/internal/mqtt/filter"
	"github.com/holdfast-mqtt/holdfast/internal/store"
)

// The kinds of refusal. Each error of a request that was not accepted has one of them, unless the store has failed.
var (
	ErrInvalid   = errors.New("the command is not valid")
	ErrTooLarge  = errors.New("the command is too large")
	ErrQueueFull = errors.New("the device's queue is full")
)

const (
	// maxLabel bounds an ID and a key.
	maxLabel = 256
	// maxField is MQTT's bound on a text and on correlation data.
	maxField = 65535
)

// Request is a command that does not come through a broker.
type Request struct {
	// Tenant may be in any of its spellings.
	Tenant, Device string
	// Topic is one of the device's command topics, or the levels that follow their common beginning. Left empty,
	// it is that beginning, such as 1/pump/commands.
	Topic   string
	Payload []byte
	// ID makes a request safe to repeat. It is a UUID or an integer, and a new UUID if left empty.
	ID  string
	QoS byte
	// TTL is commands.ttl if it is zero.
	TTL time.Duration
	// Key has the command replace the device's pending ones with the same Key.
	Key  string
	Once bool

	ContentType     string
	Properties      []store.Property
	ResponseTopic   string
	CorrelationData []byte

	Via    store.Via
	Sender string
	// CausedAt is when the oldest message arrived that may have led to the request. If the store has been restored
	// since, the request may be a repeat whose original is lost, so its command is stored as unknown.
	CausedAt time.Time
}

// DeviceOf checks a tenant and a name as a person gives them.
func DeviceOf(tenant, name string) (store.DeviceID, error) {
	id, err := envelope.ParseTenant(tenant)
	if err != nil {
		return store.DeviceID{}, err
	}
	if name == "" {
		return store.DeviceID{}, errors.New("the device's name is empty; give the name that it signs in with")
	}
	return store.DeviceID{Tenant: id.String(), Name: name}, purge.Scope{Tenant: id.String(), Device: name}.Check()
}

// command returns the request's document.
func (r *Request) command(settings Settings, arrived time.Time) (store.Command, error) {
	c := store.Command{
		QoS: r.QoS, Replaces: r.Key, Once: r.Once, Via: r.Via, Sender: store.ValidText(r.Sender), Arrived: arrived.UnixNano(),
		Raw: store.Raw{
			Payload: r.Payload, ContentType: r.ContentType, Properties: r.Properties, ResponseTopic: r.ResponseTopic, CorrelationData: r.CorrelationData,
		},
	}
	if err := r.address(&c, settings); err != nil {
		return c, fmt.Errorf("%w: %w", ErrInvalid, err)
	}
	if err := checkSize(&c, settings); err != nil {
		return c, err
	}
	if err := r.check(); err != nil {
		return c, fmt.Errorf("%w: %w", ErrInvalid, err)
	}
	ttl := r.TTL
	if ttl == 0 {
		ttl = settings.TTL
	}
	open(&c, ttl)
	return c, nil
}

// address sets the command's device, topic and ID.
func (r *Request) address(c *store.Command, settings Settings) (err error) {
	c.Device, err = DeviceOf(r.Tenant, r.Device)
	if err != nil {
		return err
	}
	c.Topic, err = topicOf(settings.Commands, c.Device, r.Topic)
	if err != nil {
		return err
	}
	if r.ID == "" {
		c.ID = uuid.Must(uuid.NewV7()).String()
		return nil
	}
	id, err := envelope.ParseID(r.ID)
	c.ID = id.String()
	return err
}

func topicOf(settings config.Commands, device store.DeviceID, given string) (string, error) {
	own := settings.FilterOf(device.Tenant, device.Name)
	topic, hasSubtopics := strings.CutSuffix(own, "/#")
	switch _, _, isCommand := settings.Addressee(given); {
	case given == "":
	case isCommand && filter.Match(own, given):
		topic = given
	case isCommand || !hasSubtopics:
		return "", fmt.Errorf("the topic %.200q is not among this device's, which are %s", given, own)
	default:
		topic += "/" + given
	}
	if err := filter.CheckTopic(topic); err != nil {
		return "", fmt.Errorf("%.200q is no topic: %w", topic, err)
	}
	if strings.Count(topic, "/") >= filter.MaxLevels {
		return "", fmt.Errorf("a topic cannot have more than %d levels", filter.MaxLevels)
	}
	return topic, nil
}

// check refuses what a broker would not have let through.
func (r *Request) check() error {
	switch {
	case r.QoS > 2:
		return fmt.Errorf("there is no QoS %d; give 0, 1 or 2", r.QoS)
	case r.TTL < 0 || r.TTL > config.MaxCommandTTL:
		return fmt.Errorf("the time to live is %s; give a positive one of ten years at most", r.TTL)
	case len(r.Key) > maxLabel:
		return fmt.Errorf("the key has %d bytes; give one of %d at most", len(r.Key), maxLabel)
	case len(r.CorrelationData) > maxField:
		return fmt.Errorf("MQTT carries %d bytes of correlation data at most", maxField)
	}
	if r.ResponseTopic != "" {
		if err := filter.CheckTopic(r.ResponseTopic); err != nil {
			return fmt.Errorf("the response topic %.200q is no topic: %w", r.ResponseTopic, err)
		}
	}
	texts := []string{r.Key, r.ContentType}
	for _, p := range r.Properties {
		if p.Name == envelope.PropertyID || p.Name == envelope.PropertyTenant || isHoldfasts(p.Name) {
			return fmt.Errorf("the user property %q is Holdfast's to set; leave it out", p.Name)
		}
		texts = append(texts, p.Name, p.Value)
	}
	for _, text := range texts {
		if len(text) > maxField || !utf8.ValidString(text) || strings.ContainsRune(text, 0) {
			return fmt.Errorf("%.60q is no text that MQTT can carry; give UTF-8 without NUL, of %d bytes at most", text, maxField)
		}
	}
	return nil
}

func checkSize(c *store.Command, settings Settings) error {
	size := len(c.Topic) + len(c.Payload) + len(c.ContentType) + len(c.ResponseTopic) + len(c.CorrelationData)
	for _, p := range c.Properties {
		size += len(p.Name) + len(p.Value)
	}
	limit := settings.MaxBytes
	if c.Size() > store.MaxCommandBytes {
		size, limit = c.Size(), store.MaxCommandBytes
	}
	if size <= limit {
		return nil
	}
	return fmt.Errorf("%w: it has %d bytes, and the most is %d, the lesser of limits.max_packet_size and %s; send a link to the data instead",
		ErrTooLarge, size, limit, config.Size(store.MaxCommandBytes))
}

// open makes a command pending. It must have all that its sender gave, and its ID.
func open(c *store.Command, ttl time.Duration) {
	c.Key = keyOf(c)
	c.ExpiresAt = c.ArrivedAt().Add(ttl).Truncate(time.Millisecond)
	c.State = store.CommandPending
	if !slices.ContainsFunc(c.Properties, func(p store.Property) bool { return p.Name == envelope.PropertyID }) {
		c.Properties = append(slices.Clip(c.Properties), store.Property{Name: envelope.PropertyID, Value: c.ID})
	}
	from := "by " + string(c.Via)
	if c.Sender != "" {
		from += " from " + c.Sender
	}
	if c.Source.Broker != "" {
		from += " on broker " + c.Source.Broker
	}
	c.Note(c.ArrivedAt(), store.EventAccepted, from)
}

// keyOf covers the content, so that a sender who uses an ID again for another command does not lose that one.
func keyOf(c *store.Command) string {
	hash := sha256.New()
	for _, part := range []string{c.ID, c.Topic} {
		hash.Write(append(binary.BigEndian.AppendUint32(nil, uint32(len(part))), part...))
	}
	hash.Write(c.Payload)
	return hex.EncodeToString(hash.Sum(nil)[:16])
}
