package poll

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// None of these calls waits, so they are made without telling Go's scheduler. It would hand the processor to
// another thread whenever one takes a little longer. recvfrom and sendto also skip the checks that read and write make for files.

//nolint:gosec // the kernel writes within events
func readyEvents(epoll int, events []unix.EpollEvent) int {
	count, _, errno := unix.RawSyscall6(unix.SYS_EPOLL_PWAIT, uintptr(epoll), uintptr(unsafe.Pointer(&events[0])), uintptr(len(events)), 0, 0, 0)
	if errno != 0 {
		return 0
	}
	return int(count)
}

//nolint:gosec // the kernel writes within buffer
func receive(fd int, buffer []byte) (int, unix.Errno) {
	n, _, errno := unix.RawSyscall6(unix.SYS_RECVFROM, uintptr(fd), uintptr(unsafe.Pointer(&buffer[0])), uintptr(len(buffer)), unix.MSG_DONTWAIT, 0, 0)
	return int(n), errno
}

//nolint:gosec // the kernel reads within data
func send(fd int, data []byte) (int, unix.Errno) {
	n, _, errno := unix.RawSyscall6(unix.SYS_SENDTO, uintptr(fd), uintptr(unsafe.Pointer(&data[0])), uintptr(len(data)), unix.MSG_DONTWAIT|unix.MSG_NOSIGNAL, 0, 0)
	return int(n), errno
}
