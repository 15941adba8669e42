//go:build long && unix

package recovery

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/eclipse/paho.golang/paho"

	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/model"
	"github.com/holdfast-mqtt/holdfast/internal/pki"
	"github.com/holdfast-mqtt/holdfast/internal/testkit/brokertest"
	"github.com/holdfast-mqtt/holdfast/internal/testkit/testenv"
	"github.com/holdfast-mqtt/holdfast/test/site"
)

// flipLargest flips a bit in the middle of the largest file of a kind in broker a's journal, and returns its name.
func (f *fixture) flipLargest(pattern string) string {
	paths, err := filepath.Glob(filepath.Join(f.Dir.Journal("a"), pattern))
	f.must(err)
	var largest string
	var content []byte
	for _, path := range paths {
		read, err := os.ReadFile(path)
		f.must(err)
		if len(read) > len(content) {
			largest, content = path, read
		}
	}
	content[len(content)/2] ^= 1
	f.must(os.WriteFile(largest, content, 0o600))
	return filepath.Base(largest)
}

// salvage returns the one range that is lost.
func (f *fixture) salvage() model.Loss {
	var report model.Salvage
	f.must(json.Unmarshal([]byte(f.shell(0, `holdfast salvage --broker a --json`)), &report))
	// Damage at the end of a log may have held any channel's last records, so an idle one can be named too.
	report.Losses = slices.DeleteFunc(report.Losses, func(loss model.Loss) bool { return config.IsBuiltInRoute(loss.Channel) && loss.Until == 0 })
	if len(report.Losses) != 1 || report.Losses[0].Until == 0 {
		f.t.Fatalf("the report is %+v", report)
	}
	_, err := os.Stat(report.Copy)
	f.must(err)
	return report.Losses[0]
}

func TestLongADamagedLogIsRefusedAndSalvaged(t *testing.T) {
	p := start(t, site.NewWithoutDatabase(t, ""))
	a, ingest := p.brokers[0], p.workers[0]
	p.shell(0, `holdfast credentials add pump --tenant 1 --generate >/dev/null`)
	ingest.Stop()
	p.publish(10_000)
	p.says(p.shell(1, `holdfast salvage --broker a`), "in use by another process")
	a.Stop()
	file := p.flipLargest("*.log")
	a.Start()
	p.says(a.Exits(1).Output(), "is damaged: its file "+file, "holdfast salvage")

	lost := p.salvage()
	access, err := os.ReadFile(filepath.Join(p.Dir.Journal("a"), "access.jsonl"))
	p.must(err)
	p.says(string(access), "pump")
	p.restart(a, ingest)
	p.awaitStored()
	if stored, missing := len(p.stored().Messages), int(lost.Until-lost.From); stored+missing != 10_000 || missing > 2000 {
		t.Errorf("%d are stored, and the record says that %d are lost", stored, missing)
	}
	p.says(p.shell(0, `holdfast verify --repair`), lost.String())
	p.says(strings.Join(p.Status().Warnings, "\n"), lost.String())
	p.says(p.shell(0, `holdfast drops --json`), "journal_damaged", fmt.Sprintf(`"drops":%d`, lost.Until-lost.From))
}

func TestLongTheScrubFindsADamagedTableThatNoOneReads(t *testing.T) {
	p := start(t, site.NewWithoutDatabase(t, ""))
	a := p.brokers[0]
	p.shell(0, `holdfast backup "$BACKUPS" --no-keys`)
	p.publish(20_000)
	p.awaitStored()
	a.Stop()
	p.restart(a) // which moves the records to tables
	const damaged, scrubbed = "holdfast_broker_journal_damaged_files", "holdfast_broker_journal_scrub_timestamp_seconds"
	damagedAfterAScrub := func() float64 {
		testenv.Eventually(t, "the scrub", func() bool { return a.Metric(scrubbed) > 0 })
		return a.Metric(damaged)
	}
	if files := damagedAfterAScrub(); files != 0 {
		t.Fatalf("%v files of a sound journal count as damaged", files)
	}
	a.Stop()
	file := p.flipLargest("*.sst")
	p.restart(a)
	if files := damagedAfterAScrub(); files != 1 {
		t.Fatalf("%v files count as damaged", files)
	}
	p.says(strings.Join(a.Status().Degraded, "\n"), file, "holdfast salvage")
	p.says(p.shell(1, `holdfast verify`), file)
	p.says(p.shell(1, `holdfast backup "$BACKUPS/other" --no-keys`), file)
	p.publish(100)
	testenv.Eventually(t, "the route to drain", func() bool { return a.Route().Backlog == 0 })

	a.Stop()
	lost := p.salvage()
	p.restart(a)
	if files := damagedAfterAScrub(); files != 0 {
		t.Errorf("%v files are still damaged", files)
	}
	p.awaitStored()
	p.hasAll()
	p.says(p.shell(1, `holdfast restore "$BACKUP" --only replay`), "gap: broker a: its journal was salvaged, and "+lost.String())
}

func TestLongARestoreOnAFullDiskRemovesNothingFromTheJournals(t *testing.T) {
	p := start(t, site.NewWithoutDatabase(t, "version: 1\n"))
	p.shell(0, `holdfast backup "$BACKUPS" --no-keys`)
	p.publish(30_000)
	p.awaitStored()
	kill(append(p.workers, p.brokers...)...)
	p.destroyDatabase()
	// No disk has this much free, so each broker wants room at once. One runs, and the other is read from its folder.
	p.must(os.WriteFile(filepath.Join(string(p.Dir), "overlay.yaml"), []byte("limits: {disk: {keep_free: 1000000GiB}}\n"), 0o600))
	p.brokers[0].Start()
	p.brokers[0].Awaits("refusing publishes")
	const fingerprint = `cat "$HOLDFAST_DIR"/journal/b/[0-9MOS]* | cksum`
	before := p.shell(0, fingerprint)
	p.follow("The whole database", 0)
	p.hasAll()
	if p.shell(0, fingerprint) != before {
		t.Error("the replay has written to the stopped broker's journal")
	}
}

func TestLongAReplayTellsAStoppedJournalOfAPurge(t *testing.T) {
	p := start(t, site.NewWithoutDatabase(t, ""))
	p.publish(100)
	p.awaitStored()
	p.shell(0, `holdfast backup "$BACKUPS" --no-keys`)
	p.brokers[1].Stop()
	p.shell(1, `holdfast purge --tenant 2 --yes`)
	p.shell(0, `holdfast restore "$BACKUP" --only replay`)
	p.restart(p.brokers[1])
	p.Run("verify") // which fails if a journal lacks a purge
}

func TestLongARevertedJournalHidesAndOverwritesNothing(t *testing.T) {
	for policy, place := range map[string]string{"strict": "failed", "lenient": "messages"} {
		t.Run(policy, func(t *testing.T) {
			p := start(t, site.NewWithoutDatabase(t, "routes: {telemetry: {policy: "+policy+"}}\n"))
			a := p.brokers[0]
			device := brokertest.Paho(t, p.BrokerAddress("a"), p.Certificate(pki.Identity{Tenant: "1", Name: "meter", Role: "device"}), "first")
			send := func(payload string) {
				for range 20 {
					_, err := device.Publish(t.Context(), &paho.Publish{Topic: "1/meter/telemetry", QoS: 1, Payload: []byte(payload)})
					p.must(err)
				}
				p.awaitStored()
			}
			// A frozen broker's folder is what a snapshot of its disk has.
			a.Signal(syscall.SIGSTOP)
			p.shell(0, `cp -a "$HOLDFAST_DIR/journal/a" "$BACKUPS/snapshot"`)
			a.Signal(syscall.SIGCONT)
			send("before")
			p.shell(0, `holdfast backup "$BACKUPS" --no-keys`)
			a.Kill()
			p.shell(0, `rm -r "$HOLDFAST_DIR/journal/a" && mv "$BACKUPS/snapshot" "$HOLDFAST_DIR/journal/a"`)
			p.restart(a)
			device = brokertest.Paho(t, p.BrokerAddress("a"), p.Certificate(pki.Identity{Tenant: "1", Name: "meter-2", Role: "application"}), "second")
			send("after")
			p.Run("verify", "--repair")
			positions := map[string]bool{}
			for line := range bytes.Lines(p.Run(place, "--json", "--limit", "0")) {
				var document struct{ Source json.RawMessage }
				p.must(json.Unmarshal(line, &document))
				positions[string(document.Source)] = true
			}
			if store := p.Status().Store; len(positions) != 40 || store.Messages+store.Failed != 40 {
				t.Errorf("%s has %d positions, and the store %+v", place, len(positions), store)
			}
			p.says(p.shell(1, `holdfast restore "$BACKUP" --only replay`), "has gone back to before the backup")
		})
	}
}
