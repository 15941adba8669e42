package console

import (
	"context"
	"net/http"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/store"
)

// streamTimeout bounds an export, and a live view.
const streamTimeout = time.Hour

var (
	errStreamTooLong = refuse(http.StatusServiceUnavailable, "one request may take an hour at most; ask for a shorter span of time, or ask again")
	errSessionEnded  = refuse(http.StatusUnauthorized, "the session has ended; log in again")
)

// outflow is an answer that is written as it is made. Its status is sent with its first byte.
type outflow struct {
	response http.ResponseWriter
	// header is sent only with a success.
	header http.Header
	began  bool
}

// Write waits for a slow caller, but not for one that has stopped reading.
func (o *outflow) Write(data []byte) (int, error) {
	if !o.began {
		o.began = true
		o.header.Set("X-Accel-Buffering", "no") // or nginx would hold it back
		for name, values := range o.header {
			o.response.Header()[name] = values
		}
	}
	control := http.NewResponseController(o.response)
	if err := control.SetWriteDeadline(time.Now().Add(transferTimeout)); err != nil {
		return 0, err
	}
	n, err := o.response.Write(data)
	if err != nil {
		return n, err
	}
	return n, control.Flush()
}

// stream serves a GET that takes long, for as long as its session lasts.
func stream(a api, path string, most bound, serve func(context.Context, *filters, *outflow) error) {
	running := newSlots(most)
	a.handle(http.MethodGet, path, func(w http.ResponseWriter, r *http.Request) {
		r = a.tickets.redeem(r, time.Now())
		f, err := a.admit(r)
		var release func()
		if err == nil {
			release, err = running.take(f.who)
		}
		if err != nil {
			fail(w, err)
			return
		}
		defer release()
		ctx, cancel := context.WithTimeoutCause(r.Context(), streamTimeout, errStreamTooLong)
		defer cancel()
		ctx, end := context.WithCancelCause(ctx)
		defer end(nil)
		go a.watchSession(ctx, secretOf(r), end)
		out := &outflow{response: w, header: http.Header{}}
		err = serve(ctx, f, out)
		switch {
		case err != nil && out.began:
			// The answer then lacks its last chunk, which tells every HTTP client that it is not whole.
			panic(http.ErrAbortHandler)
		case err != nil:
			fail(w, f.who.mayKnow(err))
		case !out.began:
			_, _ = out.Write(nil) // an empty answer has its header too
		}
	})
}

func (c *Console) watchSession(ctx context.Context, secret string, end context.CancelCauseFunc) {
	for store.Sleep(ctx, recheckInterval) {
		if _, lasts := c.liveSession(secret, time.Now()); !lasts {
			end(errSessionEnded)
		}
	}
}
