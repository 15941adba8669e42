package listing

import "testing"

func TestASeekTakesTheTimesOfAnyOtherField(t *testing.T) {
	for typed, want := range map[string]string{
		"2030-01-01 11:00:00": "2030-01-01T11:00:00Z", "2029-12-31": "2029-12-31T00:00:00Z", " Now ": "0s",
		"end": "end", "0": "0", "1200": "1200", "9dcec3ad077dec6d:1234": "9dcec3ad077dec6d:1234", "-2h": "-2h", "soon": "soon",
	} {
		if got := SeekTarget(typed, now); got != want {
			t.Errorf("%q: got %q, want %q", typed, got, want)
		}
	}
}
