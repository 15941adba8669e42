package config

// Listener is one MQTT port.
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
}

// Protocol says what carries a listener's packets.
type Protocol string

// The protocols.
const (
	ProtocolMQTT      Protocol = "mqtt"
	ProtocolWebSocket Protocol = "websocket"
)
