package config

import "time"

const (
	// DefaultConnectTimeout is the ConnectTimeout of a listener that sets none.
	DefaultConnectTimeout = 10 * time.Second
	// maxConnectTimeout bounds how long a stranger can keep a connection open.
	maxConnectTimeout = 5 * time.Minute
)

// Listener is one port for clients.
type Listener struct {
	Address  string       `yaml:"address"`
	Protocol Protocol     `yaml:"protocol"`
	TLS      TLSMode      `yaml:"tls"`
	Auth     []AuthMethod `yaml:"auth"`
	// Origins are the other sites whose pages may open a WebSocket.
	Origins []string `yaml:"origins"`
	// Allow, unless it is empty, has the only addresses that may connect. Deny wins over it.
	Allow Networks `yaml:"allow"`
	Deny  Networks `yaml:"deny"`
	// Proxies are the load balancers, whose connections start with a PROXY header.
	Proxies Networks `yaml:"proxies"`
	// ConnectTimeout is how long a client has in all for its handshakes and for signing in. Zero is the default.
	ConnectTimeout time.Duration `yaml:"connect_timeout"`
}

// Protocol says what a listener's clients speak.
type Protocol string

// The protocols.
const (
	ProtocolMQTT      Protocol = "mqtt"
	ProtocolWebSocket Protocol = "websocket"
	// ProtocolHTTP takes one message with each request, and delivers none.
	ProtocolHTTP Protocol = "http"
)
