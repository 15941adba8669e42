package group

import (
	"hash/fnv"
	"math/bits"

	"github.com/holdfast-mqtt/holdfast/internal/store"
)

// partitionCount is also the most instances that can work at once.
const partitionCount = 64

// PartitionSet has a bit for each partition.
type PartitionSet uint64

func (s PartitionSet) count() int { return bits.OnesCount64(uint64(s)) }

func (s PartitionSet) has(partition int) bool { return s>>partition&1 == 1 }

// List returns the partitions, in order.
func (s PartitionSet) List() (partitions []int) {
	for partition := range partitionCount {
		if s.has(partition) {
			partitions = append(partitions, partition)
		}
	}
	return partitions
}

// first returns the lowest n of the set, or all if it has fewer.
func (s PartitionSet) first(n int) PartitionSet {
	for s.count() > max(n, 0) {
		s &^= 1 << (bits.Len64(uint64(s)) - 1)
	}
	return s
}

// device names a sender, whose messages stay in order.
type device struct{ tenant, name string }

// deviceOf lets the topic stand for the sender on another maker's broker, which does not name one.
func deviceOf(m *store.Message) device {
	if m.Client == "" {
		return device{m.Tenant, m.Topic}
	}
	return device{m.Tenant, m.Client}
}

// partition must never change, or a device's messages in the queue would be overtaken.
func (d device) partition() int {
	hash := fnv.New32a()
	_, _ = hash.Write([]byte(d.tenant + "/" + d.name)) // a hash takes any input
	sum := hash.Sum32()
	return int((sum ^ sum>>16) % partitionCount)
}
