package wire

import (
	"errors"
	"math"
	"strings"
	"unicode/utf8"
)

// Description is a Message's properties other than the user's.
type Description struct {
	ContentType, ResponseTopic, CorrelationData []byte
	PayloadFormat                               byte
}

// Describe reads a Message's properties, and goes on using their memory.
func Describe(properties []byte) (d Description) {
	for r := (reader{rest: properties}); len(r.rest) > 0; {
		switch p := r.property(); p.id {
		case propContentType:
			d.ContentType = p.value
		case propResponseTopic:
			d.ResponseTopic = p.value
		case propCorrelationData:
			d.CorrelationData = p.value
		case propPayloadFormat:
			d.PayloadFormat = byte(p.number)
		}
	}
	return d
}

// Encode is the reverse of Describe. It leaves out what is empty, and refuses what no client could have published.
func (d Description) Encode() (properties []byte, _ error) {
	switch responseTopic := string(d.ResponseTopic); {
	case d.PayloadFormat > 1:
		return nil, errors.New("the payload format is neither 0 nor 1")
	case !IsText(string(d.ContentType)):
		return nil, errors.New("the content type is too long, or is no text")
	case !IsText(responseTopic) || strings.ContainsAny(responseTopic, "+#"): // [MQTT-3.3.2-14]
		return nil, errors.New("the response topic is no topic")
	case len(d.CorrelationData) > math.MaxUint16:
		return nil, errors.New("the correlation data is too long")
	}
	if d.PayloadFormat != 0 {
		properties = append(properties, propPayloadFormat, d.PayloadFormat)
	}
	properties = appendUnlessEmpty(properties, propContentType, d.ContentType)
	properties = appendUnlessEmpty(properties, propResponseTopic, d.ResponseTopic)
	return appendUnlessEmpty(properties, propCorrelationData, d.CorrelationData), nil
}

func appendUnlessEmpty(properties []byte, id byte, value []byte) []byte {
	if len(value) == 0 {
		return properties
	}
	return appendString(append(properties, id), value)
}

// IsText reports whether a packet can carry the string [MQTT-1.5.4-1] [MQTT-1.5.4-2].
func IsText(text string) bool {
	return len(text) <= math.MaxUint16 && utf8.ValidString(text) && !strings.ContainsRune(text, 0)
}

// WithResponseTopic copies a Message's properties, with another topic in place of their Response Topic.
func WithResponseTopic(properties []byte, topic string) []byte {
	changed := make([]byte, 0, len(properties)+len(topic))
	for r := (reader{rest: properties}); len(r.rest) > 0; {
		if p := r.property(); p.id == propResponseTopic {
			changed = appendString(append(changed, propResponseTopic), topic)
		} else {
			changed = append(changed, p.encoded...)
		}
	}
	return changed
}
