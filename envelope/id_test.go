package envelope_test

import (
	"bytes"
	"strings"
	"testing"

	"github.com/fxamacker/cbor/v2"
	"pgregory.net/rapid"

	"github.com/holdfast-mqtt/holdfast/envelope"
)

const nilUUID = "00000000-0000-0000-0000-000000000000"

func TestSpellings(t *testing.T) {
	const refused = ""
	for want, spellings := range map[string][]string{
		someUUID:               {someUUID, strings.ToUpper(someUUID), uuidHex, "{" + someUUID + "}", "{" + uuidHex + "}", "(" + someUUID + ")", "URN:UUID:" + someUUID, " " + someUUID + "\r\n"},
		"7":                    {"7", "007", "+7", " 7\n"},
		"0":                    {"0", "-0", "000"},
		"-9223372036854775808": {"-9223372036854775808", "-09223372036854775808"},
		"18446744073709551615": {"18446744073709551615"},

		"00000000-0000-0000-0000-000000000007": {"00000000000000000000000000000007"},

		refused: {
			"", " ", "seven", "7.0", "7e1", "0x7", "1_000", "+-7", "++7", "-", "7 7", "٧", "\xff\x00",
			"18446744073709551616", "-9223372036854775809", someUUID[1:], someUUID + "0", "x" + someUUID + "x",
			"{" + someUUID + ")", "{7}", "urn:uuid:7", strings.Repeat("9", 65535),
		},
	} {
		for _, text := range spellings {
			var idReason, tenantReason envelope.Reason
			if want == refused {
				idReason, tenantReason = envelope.BadID, envelope.BadTenant
			}
			if id, err := envelope.ParseID(text); id.String() != want || reasonOf(t, err) != idReason {
				t.Errorf("ID %.50q: got %s, %v; want %q", text, id, err, want)
			}
			if tenant, err := envelope.ParseTenant(text); tenant.String() != want || reasonOf(t, err) != tenantReason {
				t.Errorf("tenant %.50q: got %s, %v; want %q", text, tenant, err, want)
			}
			if m, reason := read(t, props("i="+text, "t="+text), unhex(goodHex)); m.ID.String() != want || m.Tenant != m.ID || reason != idReason {
				t.Errorf("properties %.50q: got %+v, %s", text, m, reason)
			}
		}
	}
}

func TestNilUUIDIsATenantButNoMessageID(t *testing.T) {
	if m, reason := read(t, props("i="+nilUUID, "t="+nilUUID), unhex(goodHex)); reason != envelope.BadID || !m.ID.IsZero() || m.Tenant.String() != nilUUID {
		t.Errorf("got %+v, %s", m, reason)
	}
}

func TestIDInThePayload(t *testing.T) {
	inCBOR := func(value string) []byte { return unhex("a2 6163 00 6169" + value) }
	inJSON := func(value string) []byte { return []byte(`{"c":0,"i":` + value + `}`) }
	for want, payloads := range map[string][][]byte{
		someUUID:               {inCBOR("d825 50" + uuidHex), inCBOR("50" + uuidHex), inCBOR("5f 41 01 4f" + uuidHex[2:] + "ff"), inJSON(`"` + uuidHex + `"`)},
		"7":                    {inCBOR("07"), inCBOR("1b 0000000000000007"), inCBOR("c2 42 0007"), inCBOR("62 3037"), inCBOR("d9d9f7 07"), inJSON("7"), inJSON(`"\u0037"`), inJSON(`7,"i":"07"`)},
		"-9223372036854775808": {inCBOR("3b 7fffffffffffffff"), inCBOR("c3 48 7fffffffffffffff"), inJSON("-9223372036854775808")},
		"18446744073709551615": {inCBOR("1b ffffffffffffffff"), inJSON("18446744073709551615")},
		"missing_id":           {inCBOR("f6"), inCBOR("f7"), inJSON("null"), []byte(`{"c":0,"I":7,"x":{"i":7}}`), unhex("a2 6163 00 4169 07")},
		"bad_id": {
			inCBOR("3b 8000000000000000"), inCBOR("c2 49 010000000000000000"), inCBOR("c2 4d ffffffffffffffffffffffffff"),
			inCBOR("50" + strings.Repeat("00", 16)), inCBOR("41 07"), inCBOR("d825 07"), inCBOR("f9 4700"), inCBOR("f5"), inCBOR("80"),
			inJSON("7.5"), inJSON("true"), inJSON("[7]"), inJSON(`""`), inJSON(`"` + nilUUID + `"`), inJSON(`7,"i":8`), inJSON(strings.Repeat("1", 32)),
		},
	} {
		for _, payload := range payloads {
			if m, reason := read(t, props("t=1"), payload); m.ID.String()+string(reason) != want {
				t.Errorf("%q: got %s%s, want %s", payload, m.ID, reason, want)
			}
		}
	}
}

func TestKeyFormNeverChanges(t *testing.T) {
	for want, id := range map[string]envelope.ID{
		"00":                  {},
		"01 fffffffffffffffe": envelope.FromInt64(-2),
		"02 0000000000000102": envelope.FromInt64(258),
		"03" + uuidHex:        envelope.FromUUID([16]byte(unhex(uuidHex))),
	} {
		if got := id.AppendKey([]byte{0xaa}); !bytes.Equal(got, unhex("aa"+want)) {
			t.Errorf("%s: got %x, want aa %s", id, got, want)
		}
	}
}

func TestEveryIDSurvivesEachForm(t *testing.T) {
	ids := rapid.OneOf(
		rapid.Map(rapid.Int64(), envelope.FromInt64),
		rapid.Map(rapid.Uint64(), envelope.FromUint64),
		rapid.Map(rapid.Make[[16]byte]().Filter(func(u [16]byte) bool { return u != [16]byte{} }), envelope.FromUUID),
	)
	rapid.Check(t, func(t *rapid.T) {
		id := ids.Draw(t, "id")
		var fromText envelope.ID
		if text, _ := id.MarshalText(); fromText.UnmarshalText(text) != nil || fromText != id || id.IsUUID() != (len(text) == 36) {
			t.Fatalf("%s came back from text as %s", id, fromText)
		}
		payload, err := cbor.Marshal(map[string]any{"c": 0, "i": id})
		if m, reason := read(t, props("t=1"), payload); err != nil || m.ID != id {
			t.Fatalf("%s came back from CBOR as %s%s, %v", id, m.ID, reason, err)
		}
	})
}
