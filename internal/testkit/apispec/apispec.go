// Package apispec holds the console's answers against its OpenAPI description.
package apispec

import (
	"context"
	"encoding/json"
	"fmt"
	"mime"
	"net/http"
	"strings"

	"github.com/getkin/kin-openapi/openapi3"
)

// Prefix starts the path of every route.
const Prefix = "/api/v1"

// Spec is a description that is valid OpenAPI.
type Spec struct{ *openapi3.T }

// Load reads a description. A client must allow fields that it does not know, but a test must not, so this closes every object.
func Load(ctx context.Context, source []byte) (Spec, error) {
	description, err := openapi3.NewLoader().LoadFromData(source)
	if err != nil {
		return Spec{}, err
	}
	if err := description.Validate(ctx); err != nil {
		return Spec{}, err
	}
	for _, schema := range description.Components.Schemas {
		if len(schema.Value.Properties) > 0 {
			schema.Value.AdditionalProperties.Has = new(false)
		}
	}
	return Spec{description}, nil
}

// Exchange is a request and its answer.
type Exchange struct {
	Request *http.Request
	Sent    []byte
	Status  int
	Header  http.Header
	Answer  []byte
}

// Check says where an exchange departs from the description. What is sent must fit only if it was accepted.
func (s Spec) Check(e Exchange) error {
	path, isAPI := strings.CutPrefix(e.Request.URL.Path, Prefix)
	if !isAPI {
		return nil
	}
	if e.Status != http.StatusOK {
		return s.CheckJSON("Problem", e.Answer)
	}
	item := s.Paths.Value(path)
	if item == nil || item.GetOperation(e.Request.Method) == nil {
		return fmt.Errorf("%s %s is not described", e.Request.Method, path)
	}
	operation := item.GetOperation(e.Request.Method)
	if operation.RequestBody != nil && len(e.Sent) > 0 {
		if err := fits(operation.RequestBody.Value.Content.Get("application/json").Schema, withoutNulls(e.Sent)); err != nil {
			return fmt.Errorf("the request: %w", err)
		}
	}
	kind, _, _ := mime.ParseMediaType(e.Header.Get("Content-Type"))
	content := operation.Responses.Status(http.StatusOK).Value.Content[kind]
	switch {
	case content == nil:
		return fmt.Errorf("an answer of the type %q is not described", kind)
	case kind == "application/json":
		return fits(content.Schema, e.Answer)
	case kind == "application/jsonl":
		for line := range strings.Lines(string(e.Answer)) {
			if err := s.CheckJSON("Message", []byte(line)); err != nil {
				return err
			}
		}
	}
	return nil
}

// CheckJSON holds a document against one of the description's schemas.
func (s Spec) CheckJSON(schema string, document []byte) error {
	return fits(s.Components.Schemas[schema], document)
}

func fits(schema *openapi3.SchemaRef, document []byte) error {
	var value any
	if err := json.Unmarshal(document, &value); err != nil {
		return fmt.Errorf("%w: %.200q", err, document)
	}
	return schema.Value.VisitJSON(value, openapi3.DisableSchemaErrorDetails())
}

// withoutNulls leaves out of a request what the console takes for absent.
func withoutNulls(request []byte) []byte {
	members := map[string]json.RawMessage{}
	_ = json.Unmarshal(request, &members) // the console has accepted it
	kept := map[string]json.RawMessage{}
	for name, value := range members {
		if string(value) != "null" {
			kept[name] = value
		}
	}
	request, _ = json.Marshal(kept)
	return request
}
