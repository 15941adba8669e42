//go:build long && unix

package readers

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestLongTheNodeExampleWritesOneAlarmForEachHotReading(t *testing.T) {
	t.Parallel()
	f := onSQLite(t)
	// A file in the folder's place is an outage, as a full disk would be.
	folder := filepath.Join(f.dir, "alarms")
	must(t, os.WriteFile(folder, nil, 0o600))
	asCBOR := f.put("1", "boiler", "\xa1\x6btemperature\x18\x5f")
	f.put("1", "boiler", `{"temperature":90}`)
	f.put("1", "boiler", "\xff\xfe\xfd")
	bad, asJSON := f.put("1", "boiler", `{"temperature":"hot"}`), f.put("1", "boiler", `{"temperature":90.5}`)
	p := f.process("alarms", "--", "node", repositoryFile(t, "examples/process-node/alarms.mjs"), folder).Awaits("answered later: EEXIST")
	must(t, os.Remove(folder))

	f.awaitSetAside(p, map[string]string{bad: "the temperature is no number"})
	for key, want := range map[string]string{asCBOR: `"temperature":95}`, asJSON: `"temperature":90.5}`} {
		p.Until("the alarm with "+want, func() bool { return strings.HasSuffix(f.file("alarms/"+key+".json"), want) })
	}
	p.Stop()
	if alarms, err := os.ReadDir(folder); err != nil || len(alarms) != 2 {
		t.Errorf("the alarms are %v, %v", alarms, err)
	}
}
