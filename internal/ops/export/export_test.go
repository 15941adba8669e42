package export

import (
	"encoding/csv"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/ops/usage"
	"github.com/holdfast-mqtt/holdfast/internal/store"
)

func sourceOf(failure error, payloads ...string) Source {
	return func(visit func(store.Message) error) error {
		for i, payload := range payloads {
			at := time.Date(2026, 3, 1, 14, 0, 0, 210e6, time.FixedZone("", 7200))
			m := store.Message{Tenant: "1", Client: "=pump", ID: fmt.Sprint(-1 - i), Topic: "1/a;=b", Payload: []byte(payload), ReceivedAt: at, StoredAt: at}
			if err := visit(m); err != nil {
				return err
			}
		}
		return failure
	}
}

func written(t *testing.T, columnsFrom, rowsFrom Source, chosen ...string) (string, error) {
	format, err := NewCSV(columnsFrom, chosen, 0)
	if err != nil {
		t.Fatal(err)
	}
	var out strings.Builder
	err = Write(&out, format, rowsFrom, func(err error) error { return err })
	return out.String(), err
}

func TestEachFieldHasAColumnAndNothingIsLeftOut(t *testing.T) {
	payloads := []string{`{"t":-1.5,"é":{"on":true}}`, "\xff\x00", `{"=late":[1,"a,\"b"],"t":null}`}
	// The last message arrives once the columns are known.
	got, _ := written(t, sourceOf(nil, payloads...), sourceOf(nil, append(payloads, `{"t":2,"new":3}`)...))
	const start = `,2026-03-01 12:00:00.210,2026-03-01 12:00:00.210,1,"'=pump",`
	want := "\ufeff" + `createdAt,receivedAt,storedAt,tenant,device,id,topic,"payload/t","payload/é/on","payload/=late/0","payload/=late/1",payload` + "\r\n" +
		start + `-1,"1/a;'=b",-1.5,true,,,` + "\r\n" +
		start + `-2,"1/a;'=b",,,,,"base64:/wA="` + "\r\n" +
		start + `-3,"1/a;'=b",,,1,"a,""b",` + "\r\n" +
		start + `-4,"1/a;'=b",2,,,,"{""t"":2,""new"":3}"` + "\r\n"
	if got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func TestASpreadsheetRunsAndChangesNoText(t *testing.T) {
	for text, want := range map[string]string{
		"=1+1": `"'=1+1"`, "+1": `"'+1"`, "-1+2": `"'-1+2"`, "@SUM(A1)": `"'@SUM(A1)"`, " \u200b=1": "\"' \u200b=1\"", "\t=x": "\"\t'=x\"", "＝1": `"'＝1"`,
		"007": `"'007"`, "9007199254740993": `"'9007199254740993"`, "-999999999999999": "-999999999999999", "0": "0",
		"12E3": `"'12E3"`, "1.10": `"'1.10"`, "1/2/3": `"'1/2/3"`, "21.5": "21.5", "a-b=c": `"a-b=c"`, `x;"=1;`: `"x;'""=1;"`,
		strings.Repeat("a", 40_000): `"` + strings.Repeat("a", maxCellBytes) + cutMark + `"`,
		"a\n=1":                     "\"a\n'=1\"", "\x1b[2J": `"\u001b[2J"`, "\xff": "\"\ufffd\"", "-": `"'-"`,
	} {
		if got := textCell(text); got != want {
			t.Errorf("%.50q becomes %.50s, want %.50s", text, got, want)
		}
	}
}

func TestChosenFields(t *testing.T) {
	names, err := ParseFields(" /b, /a,c,/b ")
	if err != nil || !slices.Equal(names, []string{"/b", "/a,c"}) {
		t.Fatalf("got %q, %v", names, err)
	}
	source := sourceOf(nil, `{"a,c":1,"x":0}`, `{"b":2}`)
	if got, _ := written(t, source, source, names...); !strings.Contains(got, `topic,"payload/b","payload/a,c"`+"\r\n") || !strings.HasSuffix(got, "\",2,\r\n") {
		t.Errorf("got %s", got)
	}
	if _, err := NewCSV(source, []string{"/b", "/typo"}, 0); !errors.As(err, new(usage.Error)) || !strings.Contains(err.Error(), "/typo") {
		t.Errorf("an unknown field gave %v", err)
	}
	wave := sourceOf(nil, `{"wave":[7`+strings.Repeat(",0", 99)+`]}`)
	if got, _ := written(t, wave, wave, "/wave/0"); !strings.HasSuffix(got, "\",7\r\n") {
		t.Errorf("an element of a long array gives %s", got)
	}
	if _, err := ParseFields("temperature"); err == nil {
		t.Error("a name without its slash passes")
	}
}

func TestColumnsAreBounded(t *testing.T) {
	var payloads []string
	for i := range maxColumns + 1 {
		payloads = append(payloads, fmt.Sprintf(`{"f%d":1}`, i))
	}
	got, _ := written(t, sourceOf(nil, payloads...), sourceOf(nil, payloads...))
	rows, err := csv.NewReader(strings.NewReader(got)).ReadAll()
	if err != nil || len(rows[0]) != 8+maxColumns || rows[maxColumns+1][7+maxColumns] != payloads[maxColumns] {
		t.Errorf("got %d rows, %v", len(rows), err)
	}
}

func TestTheSearchForColumnsEndsWithItsPatience(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		slow := func(visit func(store.Message) error) error {
			return sourceOf(nil, `{"a":1}`, `{"b":1}`, `{"c":1}`)(func(m store.Message) error {
				time.Sleep(time.Second)
				return visit(m)
			})
		}
		if format, err := NewCSV(slow, nil, 1500*time.Millisecond); err != nil || !slices.Equal(format.names, []string{"/a", "/b"}) {
			t.Errorf("got %v, %v", format, err)
		}
		if _, err := NewCSV(slow, []string{"/c"}, time.Millisecond); err != nil {
			t.Errorf("a field that may yet come is refused: %v", err)
		}
	})
}

func TestAnExportThatBreaksOffDoesNotParse(t *testing.T) {
	down := errors.New("the database is down")
	got, err := written(t, sourceOf(nil, "1"), sourceOf(down, "1", "2"))
	if _, parsed := csv.NewReader(strings.NewReader(got)).ReadAll(); !errors.Is(err, down) || parsed == nil || !strings.Contains(got, "INCOMPLETE: the export broke off after 2 messages: the database is down") {
		t.Errorf("CSV: %v, %v, from %s", err, parsed, got)
	}
	if got, _ := written(t, sourceOf(nil), sourceOf(down)); got != "" {
		t.Errorf("a failure before the first message wrote %s", got)
	}
	if got, _ := written(t, sourceOf(nil), sourceOf(nil)); !strings.HasSuffix(got, "topic,payload\r\n") {
		t.Errorf("no message gives %s", got)
	}
	var out strings.Builder
	_ = Write(&out, JSONLines{}, sourceOf(down, "\xa1\x61n\x01", "\xff"), func(err error) error { return err })
	lines := strings.Split(strings.TrimSpace(out.String()), "\n")
	if len(lines) != 3 || !strings.Contains(lines[0], `"body":{"n":1}`) || !strings.Contains(lines[1], `"bodyOmitted":"the payload is neither`) || json.Valid([]byte(lines[2])) {
		t.Errorf("JSON Lines: %q", lines)
	}
}
