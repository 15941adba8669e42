package conn

import "github.com/holdfast-mqtt/holdfast/internal/mqtt/wire"

// skim passes over a PUBLISH that the decoder has refused, if the connection may go on behind it, and
// leaves all but its payload in packet. The payload goes through the buffer piece by piece, and is not kept.
func (r *reader) skim(packet *wire.Packet, violation *wire.Error) (skimmed bool, err error) {
	isDroppable := violation.Publish && violation.QoS == 0 // too large, and its sender expects no answer
	if r.recordsRefusals == nil || !isDroppable && !r.recordsRefusals() {
		return false, nil
	}
	head, size := r.decoder.Skim(r.buffer[r.start:r.end], packet)
	for head > r.end-r.start {
		if err := r.fill(); err != nil {
			return false, err
		}
		head, size = r.decoder.Skim(r.buffer[r.start:r.end], packet)
	}
	if size == 0 {
		return false, nil
	}
	// No rate is made for more than one packet at a time, and a debt of megabytes would hold up all who share it.
	r.weigh(packet, min(size, r.decoder.MaxSize))
	return true, r.discard(size)
}

func (r *reader) discard(size int) error {
	for size > r.end-r.start {
		size -= r.end - r.start
		r.start = r.end
		if err := r.fill(); err != nil {
			return err
		}
		r.heard() // on a slow link, such a packet can take longer than the keep-alive
	}
	r.start += size
	return nil
}
