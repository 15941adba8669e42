package fleet

import (
	"fmt"

	"github.com/holdfast-mqtt/holdfast/internal/base/paging"
	"github.com/holdfast-mqtt/holdfast/internal/model"
)

// Page asks for one page of a list that the brokers hold. The zero Page is the whole list.
type Page struct {
	Walk paging.Walk
	// Limit is 0 for all the rest.
	Limit int
}

// walk asks the brokers to remember nothing where no page can follow.
func (p Page) walk() model.Walk {
	if p.Limit == 0 && p.Walk.After == nil {
		return model.Walk{}
	}
	return model.Walk{ID: p.Walk.Began.UnixNano(), Resumes: p.Walk.After != nil}
}

// Paged is what each page has beside its rows.
type Paged struct {
	// End is nil on the last page.
	End *paging.Point
	// Caveats say where the page may fall short, although the brokers have answered.
	Caveats []string
}

func (p *Paged) noteForgotten(broker string) {
	p.Caveats = append(p.Caveats, fmt.Sprintf("broker %s does not remember the order of the first page, so a row that has changed since may be missed or repeated; "+
		"start again from the first page, and upgrade the broker if it is of an earlier release", broker))
}
