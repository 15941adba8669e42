package rules

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/holdfast-mqtt/holdfast/envelope"
	"github.com/holdfast-mqtt/holdfast/internal/document"
	"github.com/holdfast-mqtt/holdfast/internal/document/instant"
	"github.com/holdfast-mqtt/holdfast/internal/document/raw"
)

// The names that devices give to these fields, in lower case and without _ and -. A plain "id" is left out: it
// names the device as often as the message.
var (
	idNames      = []string{"msgid", "messageid", "deduplicationid", "eventid"}
	counterNames = []string{"seq", "seqno", "sequence", "sequencenumber", "fcnt", "msgcount"}
	timeNames    = []string{"ts", "t", "tst", "time", "timestamp", "datetime", "date", "created", "createdat", "lastseen", "at", "c", "bt", "epoch", "unixtime"}
)

// The bounds of a survey.
const (
	surveyDepth  = 3
	surveyFields = 200
)

// survey looks for the fields of a payload that could be its ID and its creation time.
type survey struct {
	// id and time are pointers, or empty.
	id, time              string
	idIsUUID, timeIsLocal bool
	// timeIsNamed is false for a field that only looks like a time, and may be that of a boot.
	timeIsNamed bool

	arrival time.Time
	// idRank and timeRank are higher for a likelier field.
	idRank, timeRank int
	seen             int
}

func surveyOf(payload raw.Payload, arrival time.Time) survey {
	s := survey{arrival: arrival}
	data, path := payload.Data, ""
	if payload.Kind == raw.CBORValue {
		// The body has the same fields, and one kind of cursor then serves.
		asMap, _ := document.AsMap(data)
		data, _ = document.ToJSON(asMap)
		if !payload.IsMap() && data != nil {
			data = data[len(`{"value":`) : len(data)-1]
		}
	}
	if len(data) > 0 && payload.Kind != raw.PlainText {
		s.walk(data, path, 1)
	}
	return s
}

func (s *survey) walk(item raw.JSON, path string, depth int) {
	first := item.Peek()
	if first != '{' && first != '[' {
		return
	}
	item.Enter()
	for index := 0; item.More() && s.seen < surveyFields; index++ {
		s.seen++
		name := strconv.Itoa(index)
		if first == '{' {
			name = string(item.Text())
		}
		switch value := item.Item(); {
		case !plainName.MatchString(name) || strings.HasSuffix(name, ":"):
		case value[0] != '{' && value[0] != '[':
			s.consider(path+"/"+name, name, value, depth)
		case depth < surveyDepth:
			s.walk(value, path+"/"+name, depth+1)
		}
	}
}

var separators = strings.NewReplacer("_", "", "-", "")

func (s *survey) consider(pointer, name string, value raw.JSON, depth int) {
	isText, text := value[0] == '"', string(value)
	if isText {
		text = string(value.Text())
	}
	name = separators.Replace(strings.ToLower(name))
	// A field is likelier by its name than by lying near the top.
	nearTop := surveyDepth + 1 - depth
	const named = surveyDepth

	_, notInteger := strconv.ParseInt(text, 10, 64)
	isID, isCounter := slices.Contains(idNames, name), slices.Contains(counterNames, name)
	rank := nearTop
	if isID {
		rank += named
	}
	if (isID || isCounter) && (isText && text != "" || notInteger == nil) && rank > s.idRank {
		id, _ := envelope.ParseID(text)
		s.id, s.idIsUUID, s.idRank = pointer, id.IsUUID(), rank
	}

	isNamed := slices.Contains(timeNames, name)
	isTime, isLocal := s.looksLikeTime(text, isNamed)
	rank = nearTop
	if isNamed {
		rank += named
	}
	if isTime && rank > s.timeRank {
		s.time, s.timeIsLocal, s.timeIsNamed, s.timeRank = pointer, isLocal, isNamed, rank
	}
}

// looksLikeTime takes a field with no telling name only if it is near the arrival: a meter's total can look
// like a count of seconds, and a date can be that of the firmware.
func (s *survey) looksLikeTime(text string, isNamed bool) (isTime, isLocal bool) {
	const day = 24 * time.Hour
	nanos, err := new(instant.Format).Text(text, s.arrival)
	at := time.Unix(0, nanos)
	_, notNumber := strconv.ParseFloat(text, 64)
	switch {
	case err != nil:
		return false, false
	case !isNamed && s.arrival.Sub(at).Abs() > day:
		return false, false
	case notNumber == nil:
		return at.Year() >= 2000 && at.Year() < 2100, false
	}
	elsewhere, _ := (&instant.Format{Zone: time.FixedZone("", 60*60)}).Text(text, s.arrival)
	return true, elsewhere != nanos
}
