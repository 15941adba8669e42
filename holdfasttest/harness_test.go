package holdfasttest_test

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/holdfast-mqtt/holdfast/client"
	"github.com/holdfast-mqtt/holdfast/internal/testkit/testenv"
)

// TestMain also fails if any site has left a goroutine.
func TestMain(m *testing.M) { testenv.Main(m) }

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

type reading struct {
	Litres int `json:"litres"`
}

// publish returns once a broker has acknowledged the message.
func publish(t testing.TB, from *client.Client, message client.Message) *client.Receipt {
	t.Helper()
	receipt, err := from.Publish(t.Context(), message)
	must(t, err)
	must(t, receipt.Wait(t.Context()))
	return receipt
}

// fatalCatcher stands for a user's test, and keeps the text that would have failed it.
type fatalCatcher struct {
	testing.TB
	text string
}

func (c *fatalCatcher) Fatal(args ...any) {
	c.text = fmt.Sprint(args...)
	runtime.Goexit()
}

func (c *fatalCatcher) Fatalf(format string, args ...any) { c.Fatal(fmt.Sprintf(format, args...)) }

// wantFatal returns the text with which misuse fails its test, which must have each of the parts.
func wantFatal(t *testing.T, misuse func(testing.TB), parts ...string) string {
	t.Helper()
	catcher := &fatalCatcher{TB: t}
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		misuse(catcher)
	}()
	<-ended
	for _, part := range parts {
		if !strings.Contains(catcher.text, part) {
			t.Errorf("the test fails with %q, which lacks %q", catcher.text, part)
		}
	}
	return catcher.text
}
