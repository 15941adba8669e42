package setup

import (
	"fmt"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/mqtt/filter"
	"github.com/holdfast-mqtt/holdfast/internal/pki"
)

var (
	plainWord = regexp.MustCompile(`^[\w@+=:,./-]+$`)
	// goRun matches where "go run" puts a program, in its work folder or its cache.
	goRun = regexp.MustCompile(`/go-build\d+/|/[0-9a-f]{2}/[0-9a-f]{64}-d/`)
)

// Invocation is how this process was called, so that the commands it suggests work as printed.
type Invocation struct {
	// Program is os.Args[0].
	Program string
	// Flags lead to the same installation.
	Flags []string
}

// Line returns a command line for the user's shell.
func (i Invocation) Line(args ...string) string {
	words := []string{i.Program}
	if goRun.MatchString(filepath.ToSlash(i.Program)) {
		words = []string{"go", "run", "./cmd/holdfast"}
	}
	words = slices.Concat(words, args, i.Flags)
	for n, word := range words {
		if isWindowsPath := runtime.GOOS == "windows" && plainWord.MatchString(filepath.ToSlash(word)); !isWindowsPath && !plainWord.MatchString(word) {
			words[n] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return strings.Join(words, " ")
}

// Welcome is what up prints when it is ready. It suggests only what can work in this installation.
func Welcome(dir config.Dir, loaded *config.Config, call Invocation) string {
	var text strings.Builder
	text.WriteString("holdfast is ready\n")
	for _, name := range loaded.BrokerNames() {
		fmt.Fprintf(&text, "  broker %s  %s\n", name, loaded.Brokers[name].DialURL())
	}
	lines := append(firstPublish(dir, loaded, call), call.Line("messages"), call.Line("status"))
	fmt.Fprintf(&text, "\nTry this in another terminal:\n  %s\n\n", strings.Join(lines, "\n  "))
	return text.String()
}

func firstPublish(dir config.Dir, loaded *config.Config, call Invocation) []string {
	id := pki.Identity{Name: "sensor-1", Tenant: "1", Role: "device"}
	if !isStored(loaded, id) {
		return nil
	}
	pub := call.Line("pub", `{"temperature":21.5}`, "--tenant", id.Tenant, "--name", id.Name)
	if files := pki.FilesOf(dir.PKI(), id); files.Exists() {
		if _, err := pki.ClientConfig(files); err != nil {
			return nil
		}
		return []string{pub}
	}
	if _, err := pki.OpenAuthority(dir.PKI()); err != nil {
		return nil
	}
	return []string{call.Line("certs", "issue", id.Name, "--tenant", id.Tenant), pub}
}

// isStored reports whether the device may publish to its usual topic, and a route reads that.
func isStored(loaded *config.Config, id pki.Identity) bool {
	topic, own := id.Tenant+"/"+id.Name+"/telemetry", strings.NewReplacer("{tenant}", id.Tenant, "{name}", id.Name)
	matches := func(rule string) bool { return filter.Match(own.Replace(rule), topic) }
	role := loaded.Roles[id.Role]
	if role.Mount.Publish != "" {
		topic = own.Replace(role.Mount.Publish) + "telemetry"
	}
	return loaded.IsRouted(topic) && slices.ContainsFunc(role.Publish, matches) && !slices.ContainsFunc(role.Deny, matches)
}
