package config

import (
	"fmt"
	"slices"
)

// MessageTime names one of a message's three times.
type MessageTime string

// A message's times, the latest first.
const (
	TimeStored   MessageTime = "stored"
	TimeReceived MessageTime = "received"
	TimeCreated  MessageTime = "created"
)

// MessageTimes lists them all.
func MessageTimes() []MessageTime { return []MessageTime{TimeStored, TimeReceived, TimeCreated} }

// ParseMessageTime reads the name of a time.
func ParseMessageTime(text string) (MessageTime, error) {
	if !slices.Contains(MessageTimes(), MessageTime(text)) {
		return "", fmt.Errorf("%.40q is not one of %v", text, MessageTimes())
	}
	return MessageTime(text), nil
}

func (c checker) checkDeviceIndexes() {
	for i, by := range c.Store.DeviceIndexes {
		checkChoice(c, element("store.device_indexes", i), by, MessageTimes()...)
	}
}
