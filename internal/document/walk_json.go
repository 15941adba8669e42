package document

import "github.com/holdfast-mqtt/holdfast/internal/document/raw"

func (w walker) json(cursor *raw.JSON) {
	switch first := cursor.Peek(); first {
	case '{':
		var taken keys
		w.to.BeginMap()
		for cursor.Enter(); !w.full() && cursor.More(); {
			w.to.Key(taken.claim(cursor.Text()))
			w.json(cursor)
		}
		w.to.End()
	case '[':
		w.to.BeginArray()
		for cursor.Enter(); !w.full() && cursor.More(); {
			w.json(cursor)
		}
		w.to.End()
	case '"':
		w.to.Text(validText(cursor.Text()))
	case 't', 'f':
		cursor.Item()
		w.to.Bool(first == 't')
	case 'n':
		cursor.Item()
		w.to.Null()
	default:
		w.to.Number(cursor.Item())
	}
}
