package topic

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/holdfast-mqtt/holdfast/internal/testkit/target"
)

// naiveMatch is the specification's rule, level by level.
func naiveMatch(filter, topic []string) bool {
	switch {
	case len(filter) == 0:
		return len(topic) == 0
	case filter[0] == "#":
		return true
	}
	return len(topic) > 0 && (filter[0] == "+" || filter[0] == topic[0]) && naiveMatch(filter[1:], topic[1:])
}

func draw(dice *rand.Rand, words ...string) []string {
	levels := make([]string, 1+dice.IntN(4))
	for i := range levels {
		levels[i] = words[dice.IntN(len(words))]
		if levels[i] == "#" {
			return levels[:i+1]
		}
	}
	return levels
}

func childrenOf(n *node[int]) []*node[int] {
	children := slices.Collect(maps.Values(n.index))
	for child := n.first; child != nil; child = child.sibling {
		children = append(children, child)
	}
	return children
}

func checkNeeded(t *testing.T, n *node[int]) {
	children := childrenOf(n)
	if n.exact == nil && n.below == nil && len(children) < 2 {
		t.Fatalf("no filter ends or parts at %q", n.path)
	}
	for _, child := range children {
		checkNeeded(t, child)
	}
}

func TestTreeAgreesWithANaiveMatcher(t *testing.T) {
	type filed struct {
		levels []string
		entry  *Entry[int]
	}
	matches := 0
	for seed := range uint64(100) {
		dice := rand.New(rand.NewPCG(seed, 0))
		var tree Tree[int]
		var all []filed
		// Few words make long shared paths, and many make wide nodes.
		words := []string{"a", "ab", "", "$s", "c", "d", "e", "f", "g", "h", "i", "j"}[:4+seed%2*8]
		remove := func(i int) {
			tree.Remove(strings.Join(all[i].levels, "/"), all[i].entry)
			all = slices.Delete(all, i, i+1)
		}
		for step := range 200 {
			if len(all) > 0 && dice.IntN(3) == 0 {
				remove(dice.IntN(len(all)))
			} else {
				added := filed{draw(dice, slices.Concat(words, []string{"+", "#"})...), &Entry[int]{Value: step}}
				tree.Add(strings.Join(added.levels, "/"), added.entry)
				all = append(all, added)
			}
			topic := draw(dice, words...)
			var got, want []int
			tree.Match(strings.Join(topic, "/"), func(value *int) { got = append(got, *value) })
			for _, f := range all {
				hidden := topic[0] == "$s" && (f.levels[0] == "+" || f.levels[0] == "#")
				if !hidden && naiveMatch(f.levels, topic) {
					want = append(want, f.entry.Value)
				}
			}
			slices.Sort(got)
			if !slices.Equal(got, want) {
				t.Fatalf("seed %d, topic %q: got %v, want %v", seed, topic, got, want)
			}
			matches += len(got)
			for _, child := range childrenOf(&tree.root) {
				checkNeeded(t, child)
			}
		}
		for len(all) > 0 {
			remove(0)
		}
		if root := tree.root; root.first != nil || root.index != nil || root.below != nil {
			t.Fatalf("seed %d: nodes are left after the last removal", seed)
		}
	}
	if matches < 10_000 {
		t.Errorf("only %d matches were compared", matches)
	}
}

// BenchmarkMillion matches among a million filters of devices, a tenth of them with wildcards.
func BenchmarkMillion(b *testing.B) {
	const count = 1_000_000
	device := func(i int) string { return fmt.Sprintf("%d/device-%d", i%100, i) }
	heap := func() uint64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return stats.HeapAlloc
	}
	before := heap()
	tree := new(Tree[*int])
	for i := range count {
		tail := "/commands/set"
		switch i % 20 {
		case 0:
			tail = "/commands/#"
		case 10:
			tail = "/+/set"
		}
		tree.Add(device(i)+tail, &Entry[*int]{})
	}
	bytes := float64(heap()-before) / count
	dice, topics := rand.New(rand.NewPCG(1, 1)), make([]string, 1<<18)
	for i := range topics {
		topics[i] = device(dice.IntN(count)) + "/commands/set"
	}
	tried, found := 0, 0
	for ; b.Loop(); tried++ {
		tree.Match(topics[tried%len(topics)], func(**int) { found++ })
	}
	if found != tried {
		b.Fatalf("%d topics had %d matches", tried, found)
	}
	b.ReportMetric(bytes, "B/filter")
	target.Under(b, "A match among a million subscriptions", "%.2f µs", b.Elapsed().Seconds()*1e6/float64(tried), 2)
	target.Print()
}
