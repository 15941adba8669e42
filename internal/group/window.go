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
	id     ChunkID
	weight int
	// isShared means that it also has messages of another instance, as after a hand-over.
	isShared bool
	// open counts this instance's messages in it that are not done.
	open int
}

// window is the part of the queue that an instance holds, in order. A device whose message has failed waits
// here, while the messages behind it go ahead.
type window struct {
	queue      Scope
	partitions PartitionSet
	items      []*item
	chunks     []*heldChunk
	// suspects are the devices whose last message failed.
	suspects map[device]suspect
	// othersUntil is how long the other devices come first, after a suspect has had a turn.
	othersUntil time.Time
	// remembered are failures from before the share changed. A handler that overruns its time-out loses its share,
	// and the message at fault must not start afresh each time.
	remembered map[Mark]failureHistory
}

type suspect struct {
	// since is the device's first failure in a row, and due when it may be tried again.
	since, due time.Time
	// setAside counts its messages that have been set aside since then.
	setAside int
}

// follow starts afresh if the instance's share has changed. A chunk that it holds may have messages of a new
// partition, and those must come before the later ones.
func (w *window) follow(queue Scope, partitions PartitionSet) {
	w.items = slices.DeleteFunc(w.items, func(i *item) bool { return i.isDone })
	if len(w.items) == 0 {
		clear(w.suspects)
	}
	if queue == w.queue && partitions == w.partitions {
		return
	}
	remembered := w.remembered
	if queue != w.queue || len(remembered) > largestBatch {
		remembered = map[Mark]failureHistory{}
	}
	for _, i := range w.items {
		if i.history.failures > 0 && queue == w.queue {
			remembered[i.mark] = i.history
		}
	}
	*w = window{queue: queue, partitions: partitions, suspects: map[device]suspect{}, remembered: remembered}
}

func (w *window) addChunk(chunk Chunk) (err error) {
	held := &heldChunk{id: chunk.ID, weight: chunk.Weight(), isShared: chunk.Partitions&^w.partitions != 0}
	w.chunks = append(w.chunks, held)
	own := chunk.Partitions & w.partitions
	for data := chunk.Data; len(data) > 0 && err == nil; {
		i := &item{chunk: held, since: chunk.Since}
		data, err = w.read(i, data)
		if own.has(i.partition) {
			w.items = append(w.items, i)
			held.open++
		}
	}
	return err
}

func (w *window) addEntry(entry Entry) error {
	i := &item{entry: &entry, since: time.Now()}
	w.items = append(w.items, i)
	_, err := w.read(i, entry.Data)
	return err
}

// read gives an item the first message of some data, and returns the rest.
func (w *window) read(i *item, data []byte) (rest []byte, err error) {
	i.Stored = &i.message
	rest, err = readMessage(data, &i.marked)
	i.device, i.history = deviceOf(&i.Message), w.remembered[i.mark]
	i.partition = i.device.partition()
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
