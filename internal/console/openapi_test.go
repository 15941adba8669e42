package console

import (
	"context"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"

	"github.com/holdfast-mqtt/holdfast/internal/testkit/apispec"
)

// described is what every caller of these tests holds its answers against.
var described = sync.OnceValue(func() apispec.Spec { return must(apispec.Load(context.Background(), openAPISource)) })

// operations has the description's by method and path, as api.served has them.
func operations() map[string]*openapi3.Operation {
	all := map[string]*openapi3.Operation{}
	for path, item := range described().Paths.Map() {
		for method, operation := range item.Operations() {
			all[method+" "+strings.TrimPrefix(path, "/")] = operation
		}
	}
	return all
}

func TestTheDescriptionHasEveryRouteAndNoOther(t *testing.T) {
	t.Parallel()
	r := newRig(t, "", nil)
	served := must(apispec.Load(t.Context(), []byte(r.stranger().get(pathOpenAPI).has("openapi", "3.1.0").body)))
	routes := r.routes().served
	if got, want := slices.Sorted(maps.Keys(operations())), slices.Sorted(maps.Keys(routes)); !slices.Equal(got, want) || served.Paths.Len() != described().Paths.Len() {
		t.Fatalf("described:\n%q\nserved:\n%q", got, want)
	}
	for route, operation := range operations() {
		if role := operation.Extensions["x-role"]; routes[route] != (role == nil || role == "tenant") {
			t.Errorf("%s is described for the role %v", route, role)
		}
	}
}

func TestEveryRouteChecksTheRole(t *testing.T) {
	t.Parallel()
	r := newRig(t, "", nil)
	r.addUser("vera", "system", "viewer")
	viewer := r.stranger().basic("vera", "pw-vera")
	for route, operation := range operations() {
		method, path, _ := strings.Cut(route, " ")
		send := func(c caller) reply { return c.send(method, apiPrefix+path+"?nonsense=1", `{"nonsense":1}`) }
		switch operation.Extensions["x-role"] {
		case nil:
			continue
		case "admin":
			send(viewer).is(403, "viewer")
		default:
			send(viewer).is(400, "nonsense")
		}
		send(r.stranger()).is(401)
		send(r.stranger().with("Authorization", "Bearer guessed")).is(401)
		send(r.admin).is(400, "nonsense")
	}
	r.admin.get("nothing").is(404, `"error"`)
}

// A route names the first parameter that it does not know, and one that sorts last keeps it from doing any work.
func TestEachRouteKnowsExactlyItsDescribedParameters(t *testing.T) {
	t.Parallel()
	r := newRig(t, commandsOn, nil)
	names := map[string]bool{}
	for _, operation := range operations() {
		for _, parameter := range operation.Parameters {
			names[parameter.Value.Name] = true
		}
	}
	handler := r.routes().mux
	for route, operation := range operations() {
		method, path, _ := strings.Cut(route, " ")
		if operation.Extensions["x-role"] == nil || method == http.MethodPost && len(operation.Parameters) == 0 {
			continue
		}
		for name := range names {
			request := httptest.NewRequestWithContext(t.Context(), method, apiPrefix+path+"?zzz=1&"+name+"=1", strings.NewReader("{}"))
			request.Header = r.admin.header
			answer := httptest.NewRecorder()
			handler.ServeHTTP(answer, request)
			isRefused := strings.Contains(answer.Body.String(), "the filter "+name+": there is no such filter")
			// Some are there only to be refused with a better cause.
			isExempt := name == "cursor" || route == "GET messages/follow" && name == "until"
			if isDescribed := operation.Parameters.GetByInAndName("query", name) != nil; isDescribed == isRefused && !isExempt {
				t.Errorf("%s, %s: described is %t, and the answer %s", route, name, isDescribed, answer.Body)
			}
		}
	}
}

func TestEveryViewAnswersAsDescribed(t *testing.T) {
	t.Parallel()
	r := newRig(t, commandsOn, nil)
	r.fill("1", "pump")
	values := map[string]string{"tenant": "1", "name": "pump", "id": "1", "entry": commandKey("1", 0), "by": "topic", "field": "/n"}
	for route, operation := range operations() {
		path, isView := strings.CutPrefix(route, "GET ")
		if !isView || path == "messages/follow" || path == pathOpenAPI {
			continue
		}
		path += "?"
		for _, parameter := range operation.Parameters {
			if p := parameter.Value; p.Required || p.Name == "tenant" {
				path += p.Name + "=" + values[p.Name] + "&"
			}
		}
		answer := r.admin.get(path).is(200)
		if strings.Contains(answer.body, `"items":`) != (operation.Parameters.GetByInAndName("query", "cursor") != nil) {
			t.Errorf("%s: every list, and nothing else, takes a cursor", route)
		} else if strings.Contains(answer.body, `"items":`) {
			r.admin.get(path+"cursor=forged").is(400, "the filter cursor")
		}
	}
}
