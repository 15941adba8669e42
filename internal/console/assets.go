package console

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"fmt"
	"net/http"
	"path"
	"time"
)

//go:embed web
var web embed.FS

// pages are the paths that web/app.js draws.
var pages = []string{
	"{$}", "drops", "analytics", "traffic", "messages", "failed", "trace", "audit", "devices", "device", "commands",
	"sessions", "channels", "processors", "credentials",
}

// contentTypes are spelled out, since Windows lets any program change what the mime package says of ".js".
var contentTypes = map[string]string{
	".html": "text/html; charset=utf-8", ".css": "text/css; charset=utf-8", ".js": "text/javascript; charset=utf-8", ".svg": "image/svg+xml",
}

func routeAssets(routes *http.ServeMux) {
	for _, page := range pages {
		routes.HandleFunc("GET /"+page, func(w http.ResponseWriter, r *http.Request) { serveAsset(w, r, "index.html") })
	}
	routes.HandleFunc("GET /assets/{name...}", func(w http.ResponseWriter, r *http.Request) { serveAsset(w, r, r.PathValue("name")) })
}

func serveAsset(w http.ResponseWriter, r *http.Request, name string) {
	content, err := web.ReadFile("web/" + name)
	if err != nil {
		http.NotFound(w, r)
		return
	}
	// A browser asks each time whether its copy is current, so that an upgrade never mixes two releases.
	w.Header().Set("Cache-Control", "no-cache")
	w.Header().Set("ETag", fmt.Sprintf(`"%.12x"`, sha256.Sum256(content)))
	w.Header().Set("Content-Type", contentTypes[path.Ext(name)])
	http.ServeContent(w, r, name, time.Time{}, bytes.NewReader(content))
}
