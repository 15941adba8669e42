package group

import (
	"slices"
	"time"
)

const (
	busyPoll = 15 * time.Millisecond
	idlePoll = 100 * time.Millisecond
	busyFor  = 5 * time.Second
	// fewChunks is far less than one look at the queue can bring.
	fewChunks = 8
)

// pollPace says how often an instance looks at the queue. Looking often shortens the delay of a message, and costs the
// database work for each instance.
type pollPace struct {
	// lastFind is when a look last brought chunks, and lookTime what the last look took.
	lastFind time.Time
	lookTime time.Duration
	// isBehind means that the last find was large, so the group is working off a backlog.
	isBehind bool
}

func (p *pollPace) note(found []Chunk, took time.Duration) {
	p.lookTime = took
	if len(found) > 0 {
		p.lastFind = time.Now()
		p.isBehind = len(found) > fewChunks || slices.ContainsFunc(found, func(c Chunk) bool { return len(c.Data) > maxJoinedBytes })
	}
}

// pause is short only while messages are coming a few at a time. A slow look, as at a queue that is full of other
// instances' chunks, makes it longer.
func (p *pollPace) pause() time.Duration {
	if p.isBehind || time.Since(p.lastFind) > busyFor {
		return idlePoll
	}
	return min(max(busyPoll, 3*p.lookTime), idlePoll)
}
