package wire

import "encoding/binary"

// CheckProperties says why a Message that did not come in a packet cannot have these properties.
func CheckProperties(properties []byte) error {
	r := reader{rest: append(binary.AppendUvarint(nil, uint64(len(properties))), properties...)}
	r.properties(forwardedProperties, nil)
	if r.err != nil {
		return r.err
	}
	return nil
}
