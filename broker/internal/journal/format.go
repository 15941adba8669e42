package journal

import "encoding/binary"

// FormatVersion changes whenever an older release could misread what this one writes.
const FormatVersion = 1

// The keys and their values. Numbers in keys are big-endian, so they sort. Every log, cursor,
// session and group has a serial number that is never used again.
//
//	V                         format version, one byte
//	D                         DrainState, CBOR
//	N                         Counters, CBOR
//	S  time(8)                Salvaged, CBOR
//	c  cursor(8)              CursorState, CBOR
//	d  number(8)              an entry of the ledger: ledger.Numbered, CBOR
//	g  group(8)               GroupState, CBOR
//	h  log(8)                 History, CBOR
//	i  session(8) page(2)     held inbound QoS 2 IDs: {id, hash(8), cursor, offset}…
//	k  topic                  the topic's retained or latest message: a block of one record
//	l  log(8)                 LogState, CBOR
//	m  topic                  the deletion of that message, for the link: a block of one record
//	o  session(8) page(2)     outbound flows: {id, step, cursor, offset, sequence}…
//	p  tenant/device          PurgeState, CBOR
//	q  log(8) first offset(8) Segment, CBOR
//	s  session(8)             SessionState, CBOR
//	t  tenant                 Retention, CBOR
//	u  session(8) filter      SubscriptionState, CBOR
//	z  log(8) last offset(8)  a block of records
//
//	block   log identity(8), first offset, bytes before it, record…
//	record  flags(1), arrival (signed, from the record before), [expiry], [topic],
//	        [tenant, name, client ID], properties, payload
//
// Numbers without a size are varints, and strings follow their length. A record leaves out a topic
// or publisher that the one before it has too. Records sort last, so that the churn of sessions
// does not make compactions rewrite them. Under k and m, a block has its Stamp in place of the bytes before it.
const (
	keyVersion      = 'V'
	keyDrain        = 'D'
	keyCounters     = 'N'
	keySalvaged     = 'S'
	keyCursor       = 'c'
	keyDrop         = 'd'
	keyGroup        = 'g'
	keyHistory      = 'h'
	keyHeld         = 'i'
	keyRetained     = 'k'
	keyLog          = 'l'
	keyDeletion     = 'm'
	keyFlows        = 'o'
	keyPurge        = 'p'
	keySegment      = 'q'
	keySession      = 's'
	keyRetention    = 't'
	keySubscription = 'u'
	keyBlock        = 'z'
)

func serialKey(kind byte, serial uint64) []byte {
	return binary.BigEndian.AppendUint64(append(make([]byte, 0, 17), kind), serial)
}

func pageKey(kind byte, session uint64, page uint16) []byte {
	return binary.BigEndian.AppendUint16(serialKey(kind, session), page)
}

func blockKey(log, lastOffset uint64) []byte {
	return binary.BigEndian.AppendUint64(serialKey(keyBlock, log), lastOffset)
}

func segmentKey(log, firstOffset uint64) []byte {
	return binary.BigEndian.AppendUint64(serialKey(keySegment, log), firstOffset)
}

func subscriptionKey(session uint64, filter string) []byte {
	return append(serialKey(keySubscription, session), filter...)
}

func retainedKey(topic string) []byte { return append([]byte{keyRetained}, topic...) }
