package poll

import (
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

const (
	eventsPerPoll = 256
	// watchedEvents are edge-triggered, so a socket's entry never has to change.
	watchedEvents = unix.EPOLLIN | unix.EPOLLPRI | unix.EPOLLOUT | unix.EPOLLRDHUP | unix.EPOLLET
)

// loop is one goroutine that passes the kernel's events to their sockets.
type loop struct {
	epoll int
	bell  *bell
	crowd crowd

	mu sync.Mutex
	// sockets go by their descriptors, which the kernel keeps as low as it can.
	sockets []*Socket
}

func newLoop() (*loop, error) {
	epoll, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return nil, err
	}
	bell, err := newBell(epoll)
	if err != nil {
		_ = unix.Close(epoll)
		return nil, err
	}
	return &loop{epoll: epoll, bell: bell}, nil
}

func (l *loop) add(fd int, s *Socket) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	err := unix.EpollCtl(l.epoll, unix.EPOLL_CTL_ADD, fd, &unix.EpollEvent{Events: watchedEvents, Fd: int32(fd)})
	if err != nil {
		return err
	}
	if missing := fd + 1 - len(l.sockets); missing > 0 {
		l.sockets = append(l.sockets, make([]*Socket, missing)...)
	}
	l.sockets[fd] = s
	return nil
}

// remove comes before the descriptor is closed. An event that is already on its way may reach the next
// socket with that number, which then reads once in vain.
func (l *loop) remove(fd int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	_ = unix.EpollCtl(l.epoll, unix.EPOLL_CTL_DEL, fd, nil) // closing removes it too, unless a child process has a copy
	l.sockets[fd] = nil
}

func (l *loop) stop() { l.bell.close() }

func (l *loop) run() {
	defer func() { _ = unix.Close(l.epoll) }()
	events := make([]unix.EpollEvent, eventsPerPoll)
	sockets := make([]*Socket, eventsPerPoll)
	for {
		count := readyEvents(l.epoll, events)
		l.find(events[:count], sockets)
		for i, s := range sockets[:count] {
			if s != nil {
				l.crowd.note(&s.lastSpan)
				s.handle(events[i].Events)
			}
		}
		clear(sockets[:count])
		switch isCrowded := l.crowd.isPresent(time.Now()); {
		case count == len(events):
		case isCrowded:
			time.Sleep(crowdPause)
		case !l.bell.await():
			return
		}
	}
}

func (l *loop) find(events []unix.EpollEvent, sockets []*Socket) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for i := range events {
		sockets[i] = l.sockets[events[i].Fd]
	}
}
