package poll

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"sync"
	"testing"
	"time"
)

// patience is only reached by a test that fails.
const patience = 20 * time.Second

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

type rig struct {
	t        *testing.T
	group    *Group
	listener *net.TCPListener
}

func newRig(t *testing.T) *rig {
	r := &rig{t: t, group: must(Start(2)), listener: must(net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)}))}
	t.Cleanup(r.group.Stop)
	t.Cleanup(func() { _ = r.listener.Close() })
	return r
}

// connect has the client send early before the socket is adopted.
func (r *rig) connect(early string) (*Socket, *net.TCPConn) {
	client := must(net.DialTCP("tcp", nil, r.listener.Addr().(*net.TCPAddr)))
	must(client.Write([]byte(early)))
	socket := must(r.group.Adopt(must(r.listener.AcceptTCP())))
	_ = client.SetDeadline(time.Now().Add(patience))
	_ = socket.SetDeadline(time.Now().Add(patience))
	r.t.Cleanup(func() { _, _ = socket.Close(), client.Close() })
	return socket, client
}

// echo sends back all that it reads, and reports why it has ended.
type echo struct {
	socket *Socket
	ended  chan error
}

func startEcho(socket *Socket) *echo {
	e := &echo{socket, make(chan error, 1)}
	socket.Watch(e)
	e.OnInput()
	return e
}

func (e *echo) OnInput() {
	buffer := make([]byte, 100)
	for {
		n, err := e.socket.Read(buffer)
		switch {
		case err == nil:
			_, _ = e.socket.Write(buffer[:n])
		case !errors.Is(err, ErrNoInput):
			e.ended <- err
			return
		case e.socket.Park():
			return
		}
	}
}

func TestNoInputIsMissedByAFewSocketsOrACrowd(t *testing.T) {
	for clients, turns := range map[int]int{1: 2000, 4 * crowdSize: 30} {
		r := newRig(t)
		var talking sync.WaitGroup
		for i := range clients {
			socket, client := r.connect("")
			startEcho(socket)
			talking.Go(func() {
				random := rand.New(rand.NewPCG(1, uint64(i)))
				for turn := range turns {
					// Some fill the reader's buffer exactly, and some need several reads.
					sent := bytes.Repeat([]byte{byte(turn)}, 50*(1+random.IntN(5)))
					must(client.Write(sent))
					got := make([]byte, len(sent))
					if _, err := io.ReadFull(client, got); err != nil || !bytes.Equal(got, sent) {
						t.Errorf("turn %d of %d clients: %v", turn, clients, err)
						return
					}
				}
			})
		}
		talking.Wait()
	}
}

func TestAnEndThatComesWithDataIsRead(t *testing.T) {
	r := newRig(t)
	client := must(net.DialTCP("tcp", nil, r.listener.Addr().(*net.TCPAddr)))
	must(client.Write([]byte("last words")))
	_ = client.Close()
	socket := must(r.group.Adopt(must(r.listener.AcceptTCP())))
	defer func() { _ = socket.Close() }()
	_ = socket.SetDeadline(time.Now().Add(patience))
	if got, err := io.ReadAll(socket); string(got) != "last words" || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestAWatchedSocketAsksTheKernelOnceBetweenParks(t *testing.T) {
	socket, _ := newRig(t).connect("abc")
	letter := make([]byte, 1)
	must(socket.Read(letter))
	socket.Watch(&echo{})
	must(socket.Read(letter))
	if _, err := socket.Read(letter); !errors.Is(err, ErrNoInput) || socket.Park() {
		t.Fatalf("with a byte left, the second read gives %v, or the socket parks", err)
	}
	must(socket.Read(letter))
	if letter[0] != 'c' {
		t.Errorf("got %q", letter)
	}
}

func TestAParkedSocketHearsOfEachKindOfEnd(t *testing.T) {
	r := newRig(t)
	for want, end := range map[error]func(*Socket, *net.TCPConn){
		io.EOF:        func(_ *Socket, client *net.TCPConn) { _ = client.CloseWrite() },
		net.ErrClosed: func(socket *Socket, _ *net.TCPConn) { _ = socket.Close() },
		os.ErrDeadlineExceeded: func(socket *Socket, _ *net.TCPConn) {
			_ = socket.SetReadDeadline(time.Now().Add(time.Millisecond))
		},
	} {
		socket, client := r.connect("")
		e := startEcho(socket)
		end(socket, client)
		select {
		case err := <-e.ended:
			if !errors.Is(err, want) {
				t.Errorf("got %v, want %v", err, want)
			}
		case <-time.After(patience / 2):
			t.Errorf("nothing came, want %v", want)
		}
	}
}

func TestADeadlineThatIsPutOffPassesAtItsNewTime(t *testing.T) {
	socket, _ := newRig(t).connect("")
	_ = socket.SetReadDeadline(time.Now().Add(10 * time.Millisecond))
	later := time.Now().Add(60 * time.Millisecond)
	_ = socket.SetReadDeadline(later)
	if _, err := socket.Read(make([]byte, 1)); !errors.Is(err, os.ErrDeadlineExceeded) || time.Now().Before(later) {
		t.Errorf("got %v, %s before the deadline", err, time.Until(later))
	}
}

// fill writes until the kernel takes no more, and returns all that it has written.
func fill(socket *Socket) (written []byte) {
	for i := 0; !socket.HasUnsent(); i++ {
		chunk := bytes.Repeat([]byte{byte(i)}, 10_000)
		must(socket.Write(chunk))
		written = append(written, chunk...)
	}
	return written
}

func TestWhatTheKernelHasNoRoomForFollowsInOrder(t *testing.T) {
	socket, client := newRig(t).connect("")
	written := append(fill(socket), "end"...)
	must(socket.Write([]byte("end")))
	received := make(chan []byte)
	go func() {
		got, _ := io.ReadAll(client)
		received <- got
	}()
	if err := errors.Join(socket.Flush(patience), socket.CloseWrite()); err != nil {
		t.Error(err)
	}
	if got := <-received; !bytes.Equal(got, written) {
		t.Errorf("got %d bytes, which differ from the %d written", len(got), len(written))
	}
}

func TestAClientThatNeverReadsCostsBoundedMemoryAndTime(t *testing.T) {
	r := newRig(t)
	socket, _ := r.connect("")
	var err error
	for written := 0; err == nil && written < 64<<20; written += 10_000 {
		_, err = socket.Write(make([]byte, 10_000))
	}
	if !errors.Is(err, errNotReading) || socket.HasUnsent() {
		t.Errorf("writing ends with %v", err)
	}

	socket, _ = r.connect("")
	err = nil
	for attempt := 0; err == nil && attempt < 1000; attempt++ { // the kernel's buffers may still be growing
		fill(socket)
		err = socket.Flush(10 * time.Millisecond)
	}
	if !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("flushing ends with %v", err)
	}
}

func TestOnlyManyDifferentSocketsAreACrowd(t *testing.T) {
	for name, c := range map[string]struct {
		sockets, eventsEach int
		within              time.Duration
		want                bool
	}{
		"many":         {crowdSize, 1, crowdSpan, true},
		"a few, busy":  {crowdSize - 1, 100, crowdSpan, false},
		"many, seldom": {crowdSize, 1, 2 * crowdSpan, false},
	} {
		var crowd crowd
		began := time.Now()
		crowd.isPresent(began)
		spans := make([]uint32, c.sockets)
		for i := range c.sockets * c.eventsEach {
			crowd.note(&spans[i%c.sockets])
		}
		if got := crowd.isPresent(began.Add(c.within)); got != c.want || crowd.isPresent(began.Add(c.within+crowdSpan)) {
			t.Errorf("%s: got %t, or the crowd stays", name, got)
		}
	}
}
