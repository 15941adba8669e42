// Package failover starts docker-compose.yml and breaks each of its parts under traffic.
//
//	go test -tags long -timeout 30m -v ./test/failover
//
// The docker command brings the project up and down, as an operator does; testcontainers-go's
// compose module would put all of Compose and BuildKit in go.mod. Its provider works the containers.
package failover
