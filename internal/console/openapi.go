package console

const pathOpenAPI = "openapi.json"

func routeOpenAPI(api) {}
