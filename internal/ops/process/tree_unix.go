//go:build unix

package process

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os/exec"
	"sync"
	"syscall"
)

// watchdogScript reads the ID of a process group, and kills the group if its input then ends without
// another line. That happens when this process dies, even by SIGKILL.
const watchdogScript = `trap '' HUP INT QUIT TERM; read group && { read line || kill -s KILL -- "-$group"; }`

// tree is a program with its children: a process group. Being one also keeps a terminal's Ctrl-C from the
// program, so it can finish its batch.
type tree struct {
	kill func()
}

func startTree(cmd *exec.Cmd) (*tree, error) {
	orders, stopWatchdog, err := startWatchdog()
	if err != nil {
		return nil, fmt.Errorf("cannot start the shell that watches over it: %w", err)
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := cmd.Start(); err != nil {
		stopWatchdog()
		return nil, err
	}
	pid := cmd.Process.Pid
	_, _ = fmt.Fprintln(orders, pid) // it fails only if someone has killed the watchdog
	return &tree{kill: sync.OnceFunc(func() {
		_ = syscall.Kill(-pid, syscall.SIGKILL) // the group may be empty
		_ = cmd.Process.Kill()                  // the program may have left it
		_, _ = fmt.Fprintln(orders)
		stopWatchdog()
	})}, nil
}

func startWatchdog() (orders io.Writer, stop func(), err error) {
	shell := exec.Command("/bin/sh", "-c", watchdogScript)
	shell.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	pipe, err := shell.StdinPipe()
	if err != nil {
		return nil, nil, err
	}
	err = shell.Start()
	if errors.Is(err, fs.ErrNotExist) {
		// Only a container has no shell, and all of its processes end with the first.
		return io.Discard, func() {}, nil
	}
	if err != nil {
		return nil, nil, err
	}
	return pipe, func() {
		_ = pipe.Close()
		_ = shell.Wait() // its status says nothing
	}, nil
}
