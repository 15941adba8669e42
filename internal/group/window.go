package group

import (
	"slices"
	"time"
)

const (
	// maxWindowWeight bounds what an instance holds of the queue. One more read of it can come on top.
	maxWindowWeight = 8 << 20
	maxBatchBytes   = 8 << 20
	// mostSetAside is for one transaction.
	mostSetAside = 100
)

// item is a message that an instance holds.
type item struct {
	marked
	// message is what marked points to, so that both are one allocation.
	message   Stored
	device    device
	partition int
	// A message comes from a chunk, or for a retry from an entry.
	chunk *heldChunk
	entry *Entry
	since time.Time

	// isHandled means that a handler with no transaction has had it, and only its mark is left to write.
	isHandled  bool
	isDoubtful bool
	isDone     bool
	history    failureHistory
}

type heldChunk struct {
	id                ChunkID
	partition, weight int
	// open counts its messages that are not done.
	open int
}

// window is the part of the queue that an instance holds, in order. A device whose message has failed waits
// here, while the messages behind it go ahead.
type window struct {
	queue  Scope
	items  []*item
	chunks []*heldChunk
	// suspects are the devices whose last message failed.
	suspects map[device]suspect
	// othersUntil is how long the other devices come first, after a suspect has had a turn.
	othersUntil time.Time
	// remembered are the failures of messages that have left with their partitions. A handler that overruns its
	// time-out loses those, and its message must not start afresh each time.
	remembered map[Mark]failureHistory
}

type suspect struct {
	// since is the device's first failure in a row, and due when it may be tried again.
	since, due time.Time
}

// keepOnly forgets what is no longer this instance's. The next owner reads it from the queue.
func (w *window) keepOnly(queue Scope, partitions partitionSet) {
	if queue != w.queue {
		*w = window{queue: queue, suspects: map[device]suspect{}, remembered: map[Mark]failureHistory{}}
	}
	if len(w.remembered) > largestBatch {
		clear(w.remembered)
	}
	w.items = slices.DeleteFunc(w.items, func(i *item) bool {
		leaves := !i.isDone && !partitions.has(i.partition)
		if leaves && i.history.failures > 0 {
			w.remembered[i.mark] = i.history
		}
		return i.isDone || leaves
	})
	w.chunks = slices.DeleteFunc(w.chunks, func(c *heldChunk) bool { return c.open > 0 && !partitions.has(c.partition) })
	if len(w.items) == 0 {
		clear(w.suspects)
	}
}

func (w *window) addChunk(chunk Chunk) error {
	held := &heldChunk{id: chunk.ID, partition: chunk.Partition, weight: chunk.Weight()}
	w.chunks = append(w.chunks, held)
	for data := chunk.Data; len(data) > 0; held.open++ {
		var err error
		data, err = w.add(&item{partition: chunk.Partition, chunk: held, since: chunk.Since}, data)
		if err != nil {
			return err
		}
	}
	return nil
}

func (w *window) addEntry(entry Entry) error {
	_, err := w.add(&item{partition: entry.Partition, entry: &entry, since: time.Now()}, entry.Data)
	return err
}

// add gives an item the first message of some data, and returns the rest.
func (w *window) add(i *item, data []byte) (rest []byte, err error) {
	i.Stored = &i.message
	rest, err = readMessage(data, &i.marked)
	i.device, i.history = deviceOf(&i.Message), w.remembered[i.mark]
	w.items = append(w.items, i)
	return rest, err
}

func (w *window) hasRetries() bool {
	return slices.ContainsFunc(w.items, func(i *item) bool { return i.entry != nil })
}

func (w *window) chunkIDs(match func(*heldChunk) bool) (ids []ChunkID) {
	for _, chunk := range w.chunks {
		if match(chunk) {
			ids = append(ids, chunk.id)
		}
	}
	return ids
}

func isFinished(c *heldChunk) bool { return c.open == 0 }

func (w *window) forgetFinished() { w.chunks = slices.DeleteFunc(w.chunks, isFinished) }

func (w *window) isFull() bool {
	weight := 0
	for _, chunk := range w.chunks {
		weight += chunk.weight
	}
	return weight >= maxWindowWeight
}

// lacks reports whether fewer than so many messages are ready for a batch.
func (w *window) lacks(count int) bool {
	for _, i := range w.items {
		if _, isSuspect := w.suspects[i.device]; !isSuspect {
			count--
		}
		if count == 0 {
			return false
		}
	}
	return true
}

func (w *window) finish(i *item) {
	delete(w.remembered, i.mark)
	i.isDone = true
	if i.chunk != nil {
		i.chunk.open--
	}
}

// next returns the next batch, which is empty if every message has to wait.
func (w *window) next(limit int) (batch []*item) {
	if time.Now().After(w.othersUntil) {
		batch = w.nextOfSuspect()
	}
	if len(batch) == 0 {
		batch = w.nextOfOthers(limit)
	}
	if len(batch) == 0 {
		batch = w.nextOfSuspect()
	}
	return batch
}

// nextOfSuspect returns one message alone, or some that are to be set aside.
func (w *window) nextOfSuspect() (batch []*item) {
	if len(w.suspects) == 0 {
		return nil
	}
	now, bytes := time.Now(), 0
	for _, i := range w.items {
		s, isSuspect := w.suspects[i.device]
		switch {
		case !isSuspect || s.due.After(now):
		case len(batch) == 0 && i.history.reason == "":
			return []*item{i}
		case i.history.reason == "" || len(batch) == mostSetAside || bytes > maxBatchBytes || slices.ContainsFunc(batch, i.isCopy):
			return batch
		default:
			batch, bytes = append(batch, i), bytes+len(i.Payload)
		}
	}
	return batch
}

func (i *item) isCopy(other *item) bool { return i.mark == other.mark }

// nextOfOthers ends a batch before a second copy of a message, which then finds the mark of the first.
func (w *window) nextOfOthers(limit int) (batch []*item) {
	isInBatch := make(map[Mark]bool, min(limit, len(w.items)))
	bytes := 0
	for _, i := range w.items {
		if _, isSuspect := w.suspects[i.device]; isSuspect {
			continue
		}
		limit = i.history.limit(limit)
		bytes += len(i.Payload)
		if len(batch) > 0 && (len(batch) >= limit || bytes > maxBatchBytes || isInBatch[i.mark]) {
			break
		}
		isInBatch[i.mark] = true
		batch = append(batch, i)
	}
	return batch
}
