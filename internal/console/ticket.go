package console

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"encoding/base64"
	"encoding/binary"
	"net/http"
	"net/url"
	"time"
)

const (
	ticketParameter = "ticket"
	ticketLife      = time.Minute
)

// tickets let a browser download a file by itself, which it cannot do with a header of ours. A ticket is the
// session's key, sealed for one URL and a short time. Like the key, it is worth nothing without the cookie.
type tickets struct{ cipher.AEAD }

func newTickets() tickets {
	key := make([]byte, 32)
	_, _ = rand.Read(key)
	// Neither call can fail with a key of this size.
	block, _ := aes.NewCipher(key)
	sealer, _ := cipher.NewGCMWithRandomNonce(block)
	return tickets{sealer}
}

// link returns a URL with its ticket.
func (t tickets) link(path string, query url.Values, key string, now time.Time) string {
	expires := binary.BigEndian.AppendUint64(nil, uint64(now.Add(ticketLife).Unix()))
	sealed := t.Seal(nil, nil, append(expires, key...), []byte(path+"?"+query.Encode()))
	return path + "?" + query.Encode() + "&" + ticketParameter + "=" + base64.RawURLEncoding.EncodeToString(sealed)
}

// redeem returns the request with the key in place of its ticket. A ticket that does not fit gives no key.
func (t tickets) redeem(r *http.Request, now time.Time) *http.Request {
	query := r.URL.Query()
	if !query.Has(ticketParameter) {
		return r
	}
	sealed, _ := base64.RawURLEncoding.DecodeString(query.Get(ticketParameter))
	query.Del(ticketParameter)
	opened, err := t.Open(nil, nil, sealed, []byte(r.URL.Path+"?"+query.Encode()))
	if err != nil || now.Unix() > int64(binary.BigEndian.Uint64(opened)) {
		return r
	}
	r = r.Clone(r.Context())
	r.URL.RawQuery = query.Encode()
	r.Header.Set(keyHeader, string(opened[8:]))
	return r
}
