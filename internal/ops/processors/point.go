package processors

import "github.com/holdfast-mqtt/holdfast/internal/base/paging"

// Point is where a group stands in the list, which goes by name and then by state.
func (g Group) Point() paging.Point { return paging.Point{Key: g.Name + "\x00" + g.State} }
