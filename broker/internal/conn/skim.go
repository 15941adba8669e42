package conn

import (
	"github.com/holdfast-mqtt/holdfast/broker/internal/events"
	"github.com/holdfast-mqtt/holdfast/internal/mqtt/wire"
)

// skimmedPacket is a PUBLISH without its payload.
type skimmedPacket struct {
	packet wire.Packet
	// left counts its bytes that have yet to be passed over.
	left int
}

// maySkim reports whether the connection may go on behind a packet that the decoder has refused.
func (r *reader) maySkim(violation *wire.Error) bool {
	if r.recordsRefusals == nil || r.decoder.Version == wire.V5 {
		return false
	}
	isDroppable := violation.Publish && violation.QoS == 0 // too large, and its sender expects no answer
	return isDroppable || r.recordsRefusals()
}

// skim passes over a refused PUBLISH, and returns all of it but the payload. That goes through the buffer
// piece by piece, and is not kept. For any other packet, skim returns the violation.
func (r *reader) skim(violation *wire.Error) (*events.Batch, *wire.Error, error) {
	skimmed := new(skimmedPacket)
	head, size := r.decoder.Skim(r.buffer[r.start:r.end], &skimmed.packet)
	for head > r.end-r.start {
		if err := r.fill(); err != nil {
			return nil, nil, err
		}
		head, size = r.decoder.Skim(r.buffer[r.start:r.end], &skimmed.packet)
	}
	if size == 0 {
		return nil, violation, nil
	}
	// No rate is made for more than one packet at a time, and a debt of megabytes would hold up all who share it.
	r.weigh(&skimmed.packet, min(size, r.decoder.MaxSize))
	skimmed.left = size
	r.skimmed = skimmed
	return r.finishSkim()
}

func (r *reader) finishSkim() (*events.Batch, *wire.Error, error) {
	for r.skimmed.left > r.end-r.start {
		r.skimmed.left -= r.end - r.start
		r.start = r.end
		if err := r.fill(); err != nil {
			return nil, nil, err
		}
		r.heard() // on a slow link, such a packet can take longer than the keep-alive
	}
	r.start += r.skimmed.left
	batch := events.NewBatch(nil)
	batch.Add(&r.skimmed.packet)
	r.skimmed = nil
	return batch, nil, nil
}
