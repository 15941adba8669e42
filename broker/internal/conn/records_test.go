package conn

import (
	"bytes"
	"crypto/tls"
	"encoding/binary"
	"io"
	"net"
	"strings"
	"testing"

	"github.com/holdfast-mqtt/holdfast/internal/pki"
)

// recordedSocket keeps each write.
type recordedSocket struct {
	net.Conn
	writes [][]byte
}

func (s *recordedSocket) Write(data []byte) (int, error) {
	s.writes = append(s.writes, bytes.Clone(data))
	return s.Conn.Write(data)
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestSmallRecordsShareOneWrite(t *testing.T) {
	files := must(must(pki.EnsureAuthority(t.TempDir())).Issue(pki.Broker("a"), "localhost"))
	near, far := net.Pipe()
	defer func() { _ = near.Close() }()
	settings := must(pki.ClientConfig(files))
	settings.ServerName = "localhost"
	received := make(chan []byte, 1)
	go func() {
		data, _ := io.ReadAll(tls.Client(far, settings))
		received <- data
	}()
	socket := &recordedSocket{Conn: near}
	stream := &recordStream{socket: batchingSocket{Conn: socket}}
	stream.Conn = tls.Server(&stream.socket, must(pki.ServerConfig(files)))
	if err := stream.Handshake(); err != nil {
		t.Fatal(err)
	}

	socket.writes = nil
	sent := bytes.Repeat([]byte("0123456"), 300)
	must(stream.Write(sent))
	if len(socket.writes) != 1 {
		t.Fatalf("got %d writes", len(socket.writes))
	}
	records := 0
	for rest := socket.writes[0]; len(rest) > 0; records++ {
		rest = rest[5+binary.BigEndian.Uint16(rest[3:]):]
	}
	_ = stream.Close()
	if got := <-received; records != 5 || !bytes.Equal(got, sent) {
		t.Errorf("got %d records, with %d bytes of %d", records, len(got), len(sent))
	}
	if _, err := stream.Write(sent); err == nil {
		t.Error("a write succeeds after the end")
	}
}

func TestTheLogNamesABoundedNumberOfSuites(t *testing.T) {
	got := nameSuites(append([]uint16{0xC0AE, 0xC02F}, make([]uint16, 30_000)...))
	if !strings.HasPrefix(got, "TLS_ECDHE_ECDSA_WITH_AES_128_CCM_8, TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256, 0x0000") || len(got) > 1000 {
		t.Errorf("got %.2000s", got)
	}
}
