package console

import (
	_ "embed" // for the description
	"net/http"
	"sync"

	"go.yaml.in/yaml/v3"
)

const pathOpenAPI = "openapi.json"

//go:embed openapi.yaml
var openAPISource []byte

// openAPI only passes the description from YAML to JSON, so it needs no types.
var openAPI = sync.OnceValues(func() (description map[string]any, err error) {
	err = yaml.Unmarshal(openAPISource, &description)
	return description, err
})

// routeOpenAPI needs no login, since the description says nothing of this installation.
func routeOpenAPI(a api) {
	a.alsoForTenants().handle(http.MethodGet, pathOpenAPI, func(w http.ResponseWriter, _ *http.Request) {
		description, err := openAPI()
		respond(w, description, err)
	})
}
