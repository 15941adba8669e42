package node

import (
	"context"
	"os"
	"runtime/debug"
	"slices"
	"time"

	"github.com/holdfast-mqtt/holdfast/broker"
	"github.com/holdfast-mqtt/holdfast/internal/config"
)

const (
	// programMemory is resident without Go counting it, mostly as the program's own code.
	programMemory config.Size = 32 << 20
	// journalMemory is one journal's cache and memtables, which Pebble keeps outside Go's heap if it has cgo.
	journalMemory config.Size = 64 << 20
	// workerMemory is set aside for the workers and the console where they share the brokers' process.
	// Ingest may take subscriptionMemory more for each route of each broker, with the copies that a write makes.
	workerMemory       config.Size = 256 << 20
	subscriptionMemory config.Size = 32 << 20
	// In a small container they get one part in mostForWorkers, or the brokers would refuse an ordinary fleet.
	mostForWorkers = 4

	budgetPoll = time.Second
)

// memoryPlan divides the memory of one process.
type memoryPlan struct {
	// available is 0 if the system does not tell it.
	available config.Size
	brokers   int
	// workers is set aside for the other roles, and journal is what each broker holds outside Go's heap.
	workers, journal config.Size
}

func (n *Node) memoryPlan(c *config.Config) memoryPlan {
	plan := memoryPlan{available: broker.AvailableMemory(), brokers: 1}
	if n.options.Role == All {
		plan.brokers = len(c.OwnBrokerNames())
		plan.workers = forWorkers(len(c.Brokers)*len(c.Routes), plan.available)
	}
	if hasCgo() {
		plan.journal = journalMemory
	}
	return plan
}

func forWorkers(subscriptions int, available config.Size) config.Size {
	wanted := workerMemory + subscriptionMemory*config.Size(subscriptions)
	if available == 0 {
		return wanted
	}
	return min(wanted, available/mostForWorkers)
}

func hasCgo() bool {
	build, known := debug.ReadBuildInfo()
	return known && slices.Contains(build.Settings, debug.BuildSetting{Key: "CGO_ENABLED", Value: "1"})
}

// defaultBudget is each broker's part of a shared process, where each would otherwise count on all of it.
func (p memoryPlan) defaultBudget() config.Size {
	if p.available == 0 {
		return 0
	}
	return max((p.available-p.workers)/config.Size(p.brokers), config.MinMemory)
}

// softLimit is what Go may use, given the sum of the brokers' budgets. Go overshoots a soft limit a
// little, so a twentieth stays free. The margins never take over half, or the collector would not rest.
func (p memoryPlan) softLimit(budgets config.Size) config.Size {
	total := budgets + p.workers
	if p.available != 0 {
		total = min(total, p.available)
	}
	return max(total-total/20-programMemory-p.journal*config.Size(p.brokers), total/2)
}

// limitMemory keeps Go's soft limit in step with the brokers' budgets until ctx ends. It polls,
// because a reload through the admin API reaches a broker without passing the node.
func (n *Node) limitMemory(ctx context.Context) {
	if os.Getenv("GOMEMLIMIT") != "" {
		return
	}
	poll := time.NewTicker(budgetPoll)
	defer poll.Stop()
	var applied config.Size
	for {
		if budgets := n.sumBudgets(); budgets != applied && budgets != 0 {
			applied = budgets
			limit := n.memoryPlan(n.in.Config).softLimit(budgets)
			n.options.SetMemoryLimit(int64(limit))
			n.in.Log.Info("set Go's memory limit", "limit", limit.String(), "budget", budgets.String())
		}
		select {
		case <-poll.C:
		case <-ctx.Done():
			return
		}
	}
}

func (n *Node) sumBudgets() (sum config.Size) {
	for _, budget := range n.budgets {
		sum += budget()
	}
	return sum
}
