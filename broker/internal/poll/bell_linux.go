package poll

import (
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// bell lets a goroutine wait for an epoll instance as it would for a socket. Waiting in the system call
// would keep a processor from the other goroutines.
//
// Go's poller would wake a thread for each event of an instance that it watches, even while no one waits.
// So it watches a second instance, which passes on one event of the first for each call of await.
type bell struct {
	watched int
	file    *os.File
	raw     syscall.RawConn
}

func newBell(watched int) (*bell, error) {
	fd, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return nil, err
	}
	err = unix.EpollCtl(fd, unix.EPOLL_CTL_ADD, watched, &unix.EpollEvent{Events: unix.EPOLLONESHOT})
	if err == nil {
		err = unix.SetNonblock(fd, true) // which makes os.NewFile give it to Go's poller
	}
	b := &bell{watched: watched, file: os.NewFile(uintptr(fd), "epoll")}
	if err == nil {
		err = b.file.SetReadDeadline(noDeadline) // which fails if Go's poller has refused it
	}
	if err == nil {
		b.raw, err = b.file.SyscallConn()
	}
	if err != nil {
		b.close()
		return nil, err
	}
	return b, nil
}

// await returns true once the watched instance has an event, and false once the bell is closed.
func (b *bell) await() bool {
	var rung [1]unix.EpollEvent
	isArmed := false
	err := b.raw.Read(func(fd uintptr) (done bool) {
		if isArmed {
			// Only taking the event disarms the bell. One that stayed armed could ring before the next wait, and not again.
			return readyEvents(int(fd), rung[:]) > 0
		}
		isArmed = true
		// If that fails, nothing would end the wait.
		return unix.EpollCtl(int(fd), unix.EPOLL_CTL_MOD, b.watched, &unix.EpollEvent{Events: unix.EPOLLIN | unix.EPOLLONESHOT}) != nil
	})
	return err == nil
}

func (b *bell) close() { _ = b.file.Close() }
