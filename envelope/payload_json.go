package envelope

import (
	"github.com/holdfast-mqtt/holdfast/internal/document/instant"
	"github.com/holdfast-mqtt/holdfast/internal/document/raw"
)

func (f *payloadFields) readJSON(data []byte) (Format, *Error) {
	if err := raw.CheckJSON(data); err != nil {
		return "", malformed("JSON", err, "send one whole object, with double quotes, no NaN and no closing NUL")
	}
	cursor := raw.JSON(data)
	if cursor.Peek() != '{' {
		return "", broken(BadPayload, "the payload is a JSON array; send an object, with the creation time in c and the array under another key")
	}
	for cursor.Enter(); cursor.More(); {
		switch name, value := cursor.Text(), cursor.Item(); {
		case string(value) == "null":
		case string(name) == keyCreated && f.created.err == nil:
			nanos, err := createdFromJSON(value)
			f.created.add(nanos, err, timesDiffer)
		case string(name) == keyID && f.wantID && f.id.err == nil:
			id, err := idFromJSON(value)
			f.id.add(id, err, idsDiffer)
		}
	}
	return JSON, nil
}

func createdFromJSON(item raw.JSON) (int64, *Error) {
	text := []byte(item)
	if item.Peek() == '"' {
		text = item.Text()
	}
	nanos, err := instant.FromText(string(text))
	if err != nil {
		return 0, badCreated(quoteBytes(text), err)
	}
	return nanos, nil
}

func idFromJSON(item raw.JSON) (ID, *Error) {
	if item.Peek() == '"' {
		return messageID(payloadID, string(item.Text()))
	}
	id := parseInteger(string(item))
	if id.IsZero() {
		return ID{}, badID(quoteBytes(item))
	}
	return id, nil
}
