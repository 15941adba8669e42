package wire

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
