// Package httppub is the format of publishing by HTTP: how a request becomes a PUBLISH, and how
// what became of it is answered. It has no connection and no state.
package httppub

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/holdfast-mqtt/holdfast/internal/mqtt/filter"
	"github.com/holdfast-mqtt/holdfast/internal/mqtt/wire"
)

const (
	// pathPrefix is followed by the topic.
	pathPrefix = "/v1/publish/"

	headerPrefix          = "Holdfast-"
	headerRetain          = headerPrefix + "Retain"
	headerExpiry          = headerPrefix + "Expiry"
	headerResponseTopic   = headerPrefix + "Response-Topic"
	headerCorrelationData = headerPrefix + "Correlation-Data"

	// qos leaves it to each subscription how a message is delivered.
	qos = 2
)

// Screen answers a request that is no publish, or that a web page has caused. It returns nil for any other.
//
// A browser presents its certificate or its saved password for whichever page asks. It marks each such
// POST with Origin. The listener serves no page, so even an origin with its own name is another site's.
func Screen(r *http.Request) *Answer {
	const usage = "send POST " + pathPrefix + "TOPIC, with the payload as the body"
	switch {
	case len(r.Header.Values("Origin")) > 0 || len(r.Header.Values("Sec-Fetch-Site")) > 0:
		return refusal(http.StatusForbidden, "a web page cannot publish by HTTP; use MQTT over WebSocket, or in a program leave out the headers Origin and Sec-Fetch-Site")
	case !strings.HasPrefix(r.URL.Path, pathPrefix):
		return refusal(http.StatusNotFound, "there is no such path; "+usage)
	case r.Method != http.MethodPost:
		return refusal(http.StatusMethodNotAllowed, "only POST publishes; "+usage)
	}
	return nil
}

// Credentials returns what the header Authorization has, as CONNECT would carry it. A bearer token is a password without a user name.
func Credentials(r *http.Request) (userName string, password []byte, _ error) {
	values := r.Header.Values("Authorization")
	if len(values) == 0 {
		return "", nil, nil
	}
	if len(values) > 1 {
		return "", nil, errors.New("the request has more than one header Authorization")
	}
	if userName, text, isBasic := r.BasicAuth(); isBasic && wire.IsText(userName) {
		return userName, []byte(text), nil
	}
	scheme, token, _ := strings.Cut(values[0], " ")
	token = strings.TrimSpace(token)
	if !strings.EqualFold(scheme, "Bearer") || token == "" {
		return "", nil, errors.New("the header Authorization has neither a well-formed Basic nor a Bearer token")
	}
	return "", []byte(token), nil
}

// Packet returns the PUBLISH of a request that has passed Screen, without its payload. If the request is
// faulty, the packet has a Refusal, so that the hub counts it like any other.
func Packet(r *http.Request) wire.Packet {
	// Whatever keeps the topic, such as the ledger, would otherwise keep the whole request line with it.
	topic := strings.Clone(strings.TrimPrefix(r.URL.Path, pathPrefix))
	p := wire.Packet{Type: wire.TypePublish, Message: wire.Message{Topic: topic, QoS: qos}}
	p.Refusal = describe(r, &p.Message)
	return p
}

func describe(r *http.Request, m *wire.Message) *wire.Error {
	if err := checkTopic(m.Topic); err != nil {
		return &wire.Error{Reason: wire.TopicInvalid, Detail: "the topic behind " + pathPrefix + " is not valid: " + err.Error()}
	}
	if err := readHeaders(r.Header, m); err != nil {
		return &wire.Error{Reason: wire.MalformedPacket, Detail: err.Error()}
	}
	if err := readQuery(r.URL.RawQuery, m); err != nil {
		return &wire.Error{Reason: wire.MalformedPacket, Detail: err.Error()}
	}
	switch encoding := strings.Join(r.Header.Values("Content-Encoding"), ", "); strings.ToLower(encoding) {
	case "", "identity":
	case "gzip":
		m.Properties = wire.AppendUserProperty(m.Properties, "e", "gzip")
	default:
		return &wire.Error{Reason: wire.PayloadFormatInvalid, Detail: fmt.Sprintf("the Content-Encoding %.40q cannot be read; use gzip or none", encoding)}
	}
	return nil
}

func checkTopic(topic string) error {
	if !wire.IsText(topic) {
		return errors.New("it has to be UTF-8 text without NUL")
	}
	return filter.CheckTopic(topic)
}

// readHeaders refuses an unknown header of Holdfast's, since a misspelt one would otherwise do nothing in silence.
func readHeaders(header http.Header, m *wire.Message) (err error) {
	description := wire.Description{ContentType: []byte(header.Get("Content-Type"))}
	for name, values := range header {
		if !strings.HasPrefix(name, headerPrefix) {
			continue
		}
		if len(values) > 1 {
			return fmt.Errorf("the header %.60s is repeated; send it once", name)
		}
		switch value := values[0]; name {
		case headerRetain:
			if value != "true" && value != "false" {
				return fmt.Errorf("%s is %.40q; write true or false", name, value)
			}
			m.Retain = value == "true"
		case headerExpiry:
			seconds, err := strconv.ParseUint(value, 10, 32)
			if err != nil {
				return fmt.Errorf("%s is %.40q; write a whole number of seconds, such as 3600", name, value)
			}
			m.Expires, m.Expiry = true, uint32(seconds)
		case headerResponseTopic:
			description.ResponseTopic = []byte(value)
		case headerCorrelationData:
			description.CorrelationData = []byte(value)
		default:
			return fmt.Errorf("the header %.60s is not known; use %s, %s, %s or %s, and put user properties in the query",
				name, headerRetain, headerExpiry, headerResponseTopic, headerCorrelationData)
		}
	}
	m.Properties, err = description.Encode()
	return err
}

// readQuery makes each parameter a user property. Their order counts [MQTT-3.3.2-18], and url.ParseQuery would lose it.
func readQuery(query string, m *wire.Message) error {
	for parameter := range strings.SplitSeq(query, "&") {
		if parameter == "" {
			continue
		}
		escapedName, escapedValue, _ := strings.Cut(parameter, "=")
		name, nameErr := url.QueryUnescape(escapedName)
		value, valueErr := url.QueryUnescape(escapedValue)
		if nameErr != nil || valueErr != nil || !wire.IsText(name) || !wire.IsText(value) {
			return fmt.Errorf("the query's %.60q is no user property; write NAME=VALUE in percent-encoded UTF-8, without NUL", parameter)
		}
		m.Properties = wire.AppendUserProperty(m.Properties, name, value)
	}
	return nil
}
