package status

import (
	"encoding/json"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/holdfast-mqtt/holdfast/internal/model"
)

// printShares returns the report of a broker with these figures, and its lines with single spaces.
func printShares(t *testing.T, memory model.MemoryStatus, shares ...model.TenantShare) (Report, []string) {
	t.Helper()
	f := wellFacts()
	f.brokers[0].Value.Memory, f.brokers[0].Value.Tenants = memory, shares
	report := f.judge()
	report.addShares(f.brokers)
	var text strings.Builder
	if err := report.Print(&text); err != nil {
		t.Fatal(err)
	}
	var lines []string
	for line := range strings.Lines(text.String()) {
		lines = append(lines, strings.Join(strings.Fields(line), " "))
	}
	return report, lines
}

const sharesHeader = "TENANT BROKER STATE TIME MEMORY LARGEST HOLDER"

func TestTheLikeliestCauseIsPrintedFirst(t *testing.T) {
	report, lines := printShares(t, model.MemoryStatus{BudgetBytes: 400 << 20, AllowedBytes: 200 << 20, HeldBytes: 103 << 20},
		model.TenantShare{Time: 0.02},
		model.TenantShare{Tenant: "1", Time: 0.001, MemoryBytes: 1000},
		model.TenantShare{Tenant: "2", MemoryBytes: 100 << 20, Holder: "app", HolderBytes: 90 << 20},
		model.TenantShare{Tenant: "3", Time: 0.7},
		model.TenantShare{Tenant: "4", MemoryBytes: 2 << 20, Holder: "\x1b[2J\n", HolderBytes: 1 << 20, Refusing: "its quota"},
	)
	want := []string{
		sharesHeader,
		`4 a refused 0% 2MiB (1%) \x1b[2J\n (1MiB)`,
		"3 a ok 70% 0B -",
		"2 a ok 0% 100MiB (50%) app (90MiB)",
		"anonymous a ok 2% 0B -",
		"",
	}
	if !strings.Contains(strings.Join(lines, "\n"), strings.Join(want, "\n")+"\n") || !slices.Contains(lines, "a up mqtts://a:8883 0 0 0B 0B 103MiB of 200MiB 0 not reported") {
		t.Errorf("got\n%s", strings.Join(lines, "\n"))
	}
	if report.Err() != nil || len(report.Tenants) != 5 {
		t.Errorf("the report is %+v", report)
	}
}

func TestTheTableOfTenantsStaysShort(t *testing.T) {
	var shares []model.TenantShare
	for i := range 2 * model.MaxTenantShares {
		shares = append(shares, model.TenantShare{Tenant: strconv.Itoa(i), MemoryBytes: int64(i) << 20})
	}
	_, lines := printShares(t, model.MemoryStatus{HeldBytes: 780 << 20}, shares...)
	rows := lines[slices.Index(lines, sharesHeader)+1:]
	if slices.Index(rows, "") != maxPrintedShares || rows[0] != "39 a ok 0% 39MiB -" || !slices.Contains(lines, "a up mqtts://a:8883 0 0 0B 0B 780MiB 0 not reported") {
		t.Errorf("got\n%s", strings.Join(lines, "\n"))
	}
}

func TestABrokerOfTheFirstReleaseHasNoShares(t *testing.T) {
	report, lines := printShares(t, model.MemoryStatus{})
	if slices.Contains(lines, sharesHeader) || !slices.Contains(lines, "a up mqtts://a:8883 0 0 0B 0B - 0 not reported") {
		t.Errorf("got\n%s", strings.Join(lines, "\n"))
	}
	encoded, err := json.Marshal(report)
	if err != nil || !strings.Contains(string(encoded), `"tenants":[]`) || strings.Contains(string(encoded), `"memory"`) {
		t.Errorf("got %s, %v", encoded, err)
	}
}
