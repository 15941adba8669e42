package processors

import "github.com/holdfast-mqtt/holdfast/internal/base/paging"

// Point is where a group stands in the list.
func (g Group) Point() paging.Point { return paging.Point{Key: g.String()} }
