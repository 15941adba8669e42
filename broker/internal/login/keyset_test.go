package login

import (
	"context"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/holdfast-mqtt/holdfast/internal/config"
)

func TestADownloadOutlivesTheLoginThatStartedIt(t *testing.T) {
	login, giveUp := context.WithCancel(t.Context())
	defer giveUp()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		giveUp()
		_, _ = io.WriteString(w, `{"keys": []}`)
	}))
	defer server.Close()
	set, err := newKeySet("corp", config.TokenIssuer{JWKS: server.URL}, Options{Logger: slog.New(slog.DiscardHandler), Previous: &Providers{changed: new(atomic.Bool)}})
	if err != nil {
		t.Fatal(err)
	}
	set.state.Store(&keySetState{keys: []key{{id: "withdrawn"}}, known: true})
	_, _ = set.find(login, "made-up", "ES256")
	if state := set.state.Load(); len(state.keys) > 0 && state.failure == nil {
		t.Errorf("a try that was cut short counts as a refresh: %+v", state)
	}
}
