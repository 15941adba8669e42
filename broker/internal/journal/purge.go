package journal

// PurgeState is the furthest purge of a tenant or, with Device, of one device. Times are Unix milliseconds.
type PurgeState struct {
	Tenant string `cbor:"1,keyasint"`
	Device string `cbor:"2,keyasint,omitempty"`
	Before int64  `cbor:"3,keyasint"`
	At     int64  `cbor:"4,keyasint"`
}

// PutPurge saves a purge in place of an earlier one of its scope.
func (b *Batch) PutPurge(p *PurgeState) {
	put(b, append([]byte{keyPurge}, p.Tenant+"/"+p.Device...), p)
}

// Purges returns all that are saved.
func (j *Journal) Purges() (purges []PurgeState, err error) {
	err = loadAll(j, keyPurge, &purges)
	return purges, err
}
