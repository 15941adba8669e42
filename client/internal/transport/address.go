package transport

import (
	"errors"
	"fmt"
	"net"
	"net/url"
	"strconv"
	"strings"
)

// Address is where a broker listens.
type Address struct {
	Host, Port string
	TLS        bool
}

// ParseAddress reads mqtts://host:port, mqtt://host:port or host:port, which means mqtts.
func ParseAddress(text string) (Address, error) {
	const cure = "write it as mqtts://host:8883"
	if strings.Contains(text, "@") {
		// The text is left out, since it may hold a password.
		return Address{}, errors.New("a broker's address holds a user name, but a device is known by its certificate; " + cure)
	}
	full := strings.TrimSpace(text)
	if !strings.Contains(full, "://") {
		full = "mqtts://" + full
	}
	u, err := url.Parse(full)
	if err != nil || u.Hostname() == "" || u.Scheme != "mqtts" && u.Scheme != "mqtt" || strings.Trim(u.Path, "/")+u.RawQuery+u.Fragment != "" {
		return Address{}, fmt.Errorf("%q is not a broker's address; %s", text, cure)
	}
	a := Address{Host: u.Hostname(), Port: u.Port(), TLS: u.Scheme == "mqtts"}
	if a.Port == "" {
		a.Port = "1883"
		if a.TLS {
			a.Port = "8883"
		}
	}
	if port, err := strconv.ParseUint(a.Port, 10, 16); err != nil || port == 0 {
		return Address{}, fmt.Errorf("the port of %q is not from 1 to 65535; %s", text, cure)
	}
	return a, nil
}

func (a Address) hostPort() string { return net.JoinHostPort(a.Host, a.Port) }

func (a Address) String() string {
	if a.TLS {
		return "mqtts://" + a.hostPort()
	}
	return "mqtt://" + a.hostPort()
}
