package setup

import (
	"fmt"
	"net"

	"github.com/holdfast-mqtt/holdfast/internal/config"
)

func checkPortsFree(loaded *config.Config) error {
	for _, name := range loaded.OwnBrokerNames() {
		var addresses []string
		for _, listener := range loaded.Brokers[name].Listeners {
			addresses = append(addresses, listener.Address)
		}
		for _, address := range append(addresses, loaded.Brokers[name].Admin) {
			listener, err := net.Listen("tcp", address)
			if err == nil {
				err = listener.Close()
			}
			if err != nil {
				return fmt.Errorf("broker %s: %w; stop the program that has the port, or repeat this with another --port-offset, such as 100", name, err)
			}
		}
	}
	return nil
}
