package mongo

import (
	"errors"
	"testing"
)

func TestALoginThatWasRefusedForAnotherCallIsNamed(t *testing.T) {
	const cleared = "connection pool for 127.0.0.1:27017 was cleared because another operation failed with: connection() error occurred during connection handshake: "
	for cause, refused := range map[string]bool{
		`auth error: unable to authenticate using mechanism "SCRAM-SHA-256": (AuthenticationFailed) Authentication failed.`: true,
		"auth error: read tcp 127.0.0.1:40000: i/o timeout":                                                                 false,
	} {
		if isRefusedLogin(errors.New(cleared+cause)) != refused {
			t.Errorf("%s: want %t", cause, refused)
		}
	}
}
