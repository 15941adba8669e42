//go:build long

package console

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/holdfast-mqtt/holdfast/internal/store"
	"github.com/holdfast-mqtt/holdfast/internal/store/storetest"
)

func TestLongTheReaderKeepsTheirPlace(t *testing.T) {
	f := newFixture(t)
	groups := make([]store.GroupReport, 110)
	for i := range groups {
		groups[i].Name = fmt.Sprintf("group-%03d", i)
	}
	storetest.Open(t, "sqlite:"+filepath.Join(string(f.Dir), "holdfast.db")).Report(groups...)
	f.open(f.link)
	f.open("/processors", "group-049")

	f.evaluate(`document.querySelector('.pager').scrollIntoView(); window.before = scrollY`)
	f.until(`before > 500`)
	f.evaluate(`document.querySelector('.pager button:last-child').click()`)
	f.sees("group-050", "51–100")
	f.until(`Math.abs(document.querySelector('main .card').getBoundingClientRect().top) < 2 && document.activeElement.matches('table')`)
	f.evaluate(`history.back()`)
	f.sees("group-049")
	f.until(`scrollY === before`)

	f.press("Next", "")
	f.press("group-090", "")
	f.sees("Group group-090", "51–100")
	f.evaluate(`history.back()`)
	f.until(`document.activeElement.textContent === 'group-090' && scrollY > 500`)
	f.open("/processors?group=group-105", "Group group-105", "1–50")

	f.press("Drops", "")
	f.enter("[name=search]", "pump\r")
	f.isAt("/drops?search=pump")
	f.evaluate(`document.querySelector('.menu [href^="/analytics"]').click()`)
	f.isAt("/analytics?search=pump")
	f.press("Drops", "")
	f.isAt("/drops?search=pump")
	f.press("Drops", "")
	f.isAt("/drops")

	f.evaluate(`const { exactTime } = await import('/assets/lib/format.js');
		window.times = ['05.21', '05.2', '05.123456789', '05'].map((seconds) => exactTime('2026-03-01T06:30:' + seconds + 'Z').slice(17)).join()`)
	f.until(`times === '05.210 UTC,05.200 UTC,05.123 UTC,05 UTC'`)
}
