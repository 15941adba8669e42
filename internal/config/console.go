package config

// Console says where the web console listens.
type Console struct {
	Address string `yaml:"address"`
}

func (c checker) checkConsole() {}
