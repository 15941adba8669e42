// Provision does the one-shot jobs of docker-compose.yml. Each can be repeated, and none needs a
// shell or mongosh in any image.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"unicode"
)

// The users that docker-compose.yml runs its containers as.
const (
	holdfastUser = 65532
	mongoUser    = 999
)

// keysMount is where setup finds the volumes to fill, and where MongoDB's containers find theirs.
const keysMount = "/keys"

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, strings.Join(os.Args[1:], " "))
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "provision:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, job string) error {
	switch job {
	case "keys":
		program, err := os.Executable()
		if err != nil {
			return err
		}
		return deployment{
			source: "/deploy", authority: "/authority", keys: keysMount, probe: "/probe", program: program,
			hosts:          listIn("HOLDFAST_HOSTS"),
			stateDatabases: listIn("PROCESSOR_DATABASES"),
			rsa:            strings.TrimSpace(os.Getenv("HOLDFAST_RSA")),
			validFrom:      strings.TrimSpace(os.Getenv("HOLDFAST_VALID_FROM")),
			storeURL:       strings.TrimSpace(os.Getenv("HOLDFAST_STORE")),
			wantsOwnStore:  os.Getenv("WANTS_OWN_STORE") != "",
			sharded:        os.Getenv("WANTS_SHARDS") != "",
			chown:          os.Lchown,
			report:         os.Stdout,
		}.provide()
	case "replica-set", "shards":
		return bundled(job == "shards").provide(ctx, keysMount)
	case "probe":
		return probeMember(ctx, keysMount)
	default:
		return errors.New("give one job: keys, replica-set, shards or probe")
	}
}

func listIn(variable string) []string {
	return strings.FieldsFunc(os.Getenv(variable), func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
}
