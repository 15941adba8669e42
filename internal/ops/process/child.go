package process

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/exec"
	"sync"
	"time"
)

// lastWordsWait bounds the wait for the end of a dead program's output, which a process that has left its
// tree can keep open.
const lastWordsWait = time.Second

// child is one run of a program, from its start to its end.
type child struct {
	cmd  *exec.Cmd
	tree *tree
	// input is the program's standard input. Its other end, unread, stays open here too, so that what
	// the program has left in the pipe can be counted.
	input, unread *os.File
	output        *os.File
	answers       *answerReader

	writing sync.WaitGroup
	// exited closes once the program and its children are dead, and outputEnded once its output is read.
	exited, outputEnded chan struct{}
}

// unanswered is a batch that a program ended on, or kept beyond its time.
type unanswered struct {
	cause string
	// taken says whether the program read any of the batch.
	taken bool
	stray string
}

func (u *unanswered) Error() string {
	text := "the program " + u.cause
	if !u.taken {
		text += ", and had read nothing of the batch"
	}
	if u.stray != "" {
		text += "; its last line was: " + printable(u.stray)
	}
	return text
}

func startChild(command []string, stderr *os.File, log *slog.Logger) (*child, error) {
	unread, input, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	output, stdout, err := os.Pipe()
	if err != nil {
		closeAll(unread, input)
		return nil, err
	}
	defer closeAll(stdout)
	cmd := exec.Command(command[0], command[1:]...) //nolint:gosec // the operator names the program, and no message has a part in that
	cmd.Stdin, cmd.Stdout, cmd.Stderr = unread, stdout, stderr
	tree, err := startTree(cmd)
	if err != nil {
		closeAll(unread, input, output)
		return nil, err
	}
	c := &child{
		cmd: cmd, tree: tree, input: input, unread: unread, output: output, answers: &answerReader{log: log},
		exited: make(chan struct{}), outputEnded: make(chan struct{}),
	}
	go func() {
		defer close(c.exited)
		_ = cmd.Wait() // cmd.ProcessState has the status
		tree.kill()
	}()
	go func() {
		defer close(c.outputEnded)
		c.answers.read(output)
	}()
	return c, nil
}

func (c *child) hasExited() bool {
	select {
	case <-c.exited:
		return true
	default:
		return false
	}
}

// ask sends a batch and returns the answer. An error is an *unanswered, and the child is then closed.
func (c *child) ask(ctx context.Context, lines []byte) (answer, error) {
	// The token is random and comes last, so only a program that has read this whole batch can answer it.
	token := rand.Text()
	batch := fmt.Appendf(lines, "{\"end\":%q}\n", token)
	answered := c.answers.expect(token)
	var written int
	c.writing.Go(func() { written, _ = c.input.Write(batch) }) // a batch that is cut short gets no answer
	var cause string
	select {
	case a := <-answered:
		return a, nil
	case <-c.exited:
		cause = fmt.Sprintf("ended without an answer (%s)", c.cmd.ProcessState)
	case <-ctx.Done():
		cause = "did not answer within --timeout"
		if errors.Is(ctx.Err(), context.Canceled) {
			cause = "was stopped before it answered"
		}
	}
	left := c.close()
	select {
	case a := <-answered: // it answered, and then ended
		return a, nil
	default:
		return answer{}, &unanswered{cause: cause, taken: left < int64(written), stray: c.answers.lastStray()}
	}
}

// stop ends the program's input, and gives it some time to exit by itself.
func (c *child) stop(grace time.Duration) {
	closeAll(c.input)
	select {
	case <-c.exited:
	case <-time.After(grace):
	}
	c.close()
}

// close kills what still runs, and returns how many bytes of its input the program did not read. It may be
// called again.
func (c *child) close() (left int64) {
	c.tree.kill()
	<-c.exited
	go func() {
		c.writing.Wait()
		closeAll(c.input)
	}()
	left, _ = io.Copy(io.Discard, c.unread)
	select {
	case <-c.outputEnded:
	case <-time.After(lastWordsWait):
	}
	closeAll(c.unread, c.output)
	c.writing.Wait()
	return left
}

// closeAll is for pipes, whose Close loses nothing.
func closeAll(files ...*os.File) {
	for _, file := range files {
		_ = file.Close()
	}
}
