package broker_test

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"reflect"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/holdfast-mqtt/holdfast/broker"
	"github.com/holdfast-mqtt/holdfast/internal/config"
)

const allowedAnswer = `{"allow": true, "name": "pump", "tenant": "7", "role": "device"`

type authService struct {
	*httptest.Server
	settings config.AuthService
	answers  sync.Map // by user name
	asked    sync.Map
}

func startAuthService(t *testing.T) *authService {
	s := &authService{}
	s.Server = httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var question map[string]any
		body, _ := io.ReadAll(r.Body)
		_ = json.Unmarshal(body, &question)
		s.asked.Store(question["userName"], question)
		answer, known := s.answers.Load(question["userName"])
		switch {
		case r.URL.Path == "/elsewhere":
			_, _ = io.WriteString(w, allowedAnswer+"}")
		case !known || question["password"] != rightPassword || r.Header.Get("Authorization") != "Bearer key":
			w.WriteHeader(http.StatusUnauthorized)
		case answer == "stall":
			<-r.Context().Done()
		case answer == "redirect":
			http.Redirect(w, r, "/elsewhere", http.StatusTemporaryRedirect)
		case answer == "odd":
			w.WriteHeader(http.StatusBadRequest)
		case answer == "fail":
			http.Error(w, allowedAnswer+"}", http.StatusInternalServerError)
		default:
			_, _ = io.WriteString(w, answer.(string))
		}
	}))
	t.Cleanup(s.Close)
	s.settings = config.AuthService{
		URL: s.URL + "/?key=hunter2", Timeout: 8 * time.Second, Headers: map[string]string{"Authorization": "Bearer key"},
		CA: tempFile(t, asPEM("CERTIFICATE", s.Certificate().Raw)),
	}
	return s
}

func (s *authService) answering(user, answer string) presented {
	s.answers.Store(user, answer)
	return presented{user: user, password: rightPassword}
}

func TestTheHTTPServiceNamesTheTypeOrTheDefaultApplies(t *testing.T) {
	t.Parallel()
	service := startAuthService(t)
	service.settings.Type = config.ClientApplication
	s := startLogins(t, config.Auth{HTTP: service.settings}, config.AuthHTTP, config.AuthX509)
	for field, want := range map[string]string{
		`, "clientType": "DEVICE"`: "device", ``: "application", `, "clientType": ""`: "application", `, "clientType": "robot"`: "application", `, "clientType": {}`: "application",
	} {
		s.try(service.answering("u", allowedAnswer+field+"}")).is("7 pump device " + want)
	}
	a := s.try(presented{user: "binary", password: "\xFF", certificate: &s.authority.Device(t, "8", "d").Certificates[0]})
	want := map[string]any{
		"version": 1.0, "listener": "mqtts", "address": a.conn.LocalAddr().String(), "clientId": a.id, "userName": "binary",
		"password": "", "passwordBase64": "/w==", "certificate": map[string]any{"name": "d", "tenant": "8", "role": "device"},
	}
	if got, _ := service.asked.Load("binary"); !reflect.DeepEqual(got, want) {
		t.Errorf("the service was asked %v", got)
	}
}

func TestOnlyAClearYesFromTheHTTPServiceCounts(t *testing.T) {
	t.Parallel()
	service := startAuthService(t)
	s := startLogins(t, config.Auth{HTTP: service.settings}, config.AuthHTTP, config.AuthAnonymous)
	for answer, cause := range map[string]string{
		"fail":              "status 500",
		"redirect":          "status 307",
		"<html>":            "not a JSON object",
		`{"allow": "true"}`: "not a JSON object",
		`{"allow": true}`:   "is empty",
		`{"name": "pump", "tenant": "7", "role": "device"}`:      "did not allow",
		allowedAnswer + `, "expiresAt": 1}`:                      "RFC 3339",
		allowedAnswer + `, "name": "a/#"}`:                       "means something in topics",
		allowedAnswer + `, "tenant": "system", "role": "admin"}`: "only a certificate from ca.pem",
		allowedAnswer + "}" + strings.Repeat(" ", 1<<16):         "over 65536 bytes",
	} {
		s.try(service.answering("u", answer)).refused(cause)
	}
	good := service.answering("u", allowedAnswer+"}")
	open := s.try(good).is("7 pump device device")
	s.try(service.answering("stranger", "odd")).refused("status 400")
	if faults := s.Status().Degraded; len(faults) > 0 {
		t.Errorf("a working service gives %v", faults)
	}

	must(t, s.Reload(func(o *broker.Options) { o.Auth.HTTP.Timeout = 50 * time.Millisecond }))
	s.try(service.answering("slow", "stall")).refused("did not answer within 50ms")
	service.Close()
	s.try(good).refused("auth.http failed")
	s.awaitStatus("no one gets in through it", "")
	open.goesOn()
	if strings.Contains(s.Logs(), "hunter2") {
		t.Error("the log has the service's key")
	}
}
