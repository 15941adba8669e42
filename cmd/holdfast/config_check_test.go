package main

import (
	"strings"
	"testing"
)

func TestConfigCheckReadsTheFilesOfAuth(t *testing.T) {
	s := newSite(t).initialized()
	overlay := s.write("jwt.yaml", "auth: {jwt: {corp: {issuer: i, audience: a, algorithms: HS256, secret_file: token.secret}}}")
	s.start("config", "check", "--config", overlay).exits(exitUsage, "auth.jwt.corp", "token.secret")
	s.write(defaultDir+"/token.secret", strings.Repeat("s", 32))
	s.start("config", "check", "--config", overlay).exits(0, "valid")
}
