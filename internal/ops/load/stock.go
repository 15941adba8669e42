package load

import (
	"bytes"
	"strconv"
	"strings"

	"github.com/eclipse/paho.golang/packets"
)

// The payload of a stream with Text IDs is JSON with fixed widths, as a meter might send it. It has no
// properties, and needs a read rule with these pointers.
const (
	TextIDPointer, TextTimePointer = "/msgId", "/ts"

	textIDPrefix = "m-"
	stockHead    = `{"msgId":"` + textIDPrefix + `----------","ts":-------------------,` +
		`"volts":229.8,"amperes":1.25,"relay":"ON","energy":{"today":1.204,"total":812.55},"d":"`
	stockTail = `"}`

	stockIDAt   = len(`{"msgId":"` + textIDPrefix)
	stockTimeAt = stockIDAt + len(`----------","ts":`)

	minStockBytes = len(stockHead + stockTail)
)

func newStockTemplate(stream Stream) *template {
	payload := stockHead + strings.Repeat("0", stream.PayloadBytes-minStockBytes) + stockTail
	t := templateOf(stream, []byte(payload), &packets.Properties{})
	t.data = t.payload[len(stockHead) : len(payload)-len(stockTail)]
	return t
}

func (t *template) fillStock(m Message) {
	strconv.AppendInt(t.payload[stockIDAt:stockIDAt], int64(firstInteger+m.Number), 10)
	strconv.AppendInt(t.payload[stockTimeAt:stockTimeAt], m.CreatedNanos, 10)
	fillHex(t.data, t.seed, m.Number)
}

func fillHex(text []byte, seed uint64, number int) {
	fillData(text, seed, number)
	for i, b := range text {
		text[i] = "0123456789abcdef"[b&15]
	}
}

func (s Stream) recogniseStock(payload []byte) (number int, intact bool) {
	digits, _, _ := bytes.Cut(payload[stockIDAt:], []byte(`"`))
	number, err := strconv.Atoi(string(digits))
	if err != nil || number < firstInteger {
		return 0, false
	}
	data := make([]byte, len(payload)-minStockBytes)
	fillHex(data, s.Seed, number-firstInteger)
	return number - firstInteger, bytes.HasPrefix(payload[len(stockHead):], data)
}
