package wire

// UseAnotherServer sends a client elsewhere for the time being.
const UseAnotherServer Reason = 0x9C

// ending is explained with the cause's Server Reference, where it has one and that fits.
func (e Encoder) ending(out []byte, kind Type, head []byte, cause *Error) []byte {
	if cause.Reference != "" {
		properties := appendString(append(appendString([]byte{propServerReference}, cause.Reference), propReasonString), cause.Detail)
		if with := e.packet(out, byte(kind)<<4, head, properties, nil); e.fits(len(with) - len(out)) {
			return with
		}
	}
	return e.explained(out, kind, head, cause.Detail, nil)
}
