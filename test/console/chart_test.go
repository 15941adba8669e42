//go:build long

package console

import (
	"fmt"
	"math"
	"math/rand/v2"
	"net/http"
	"net/url"
	"slices"
	"testing"
	"time"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/holdfast-mqtt/holdfast/internal/store"
	"github.com/holdfast-mqtt/holdfast/internal/store/storetest"
)

func TestLongChart(t *testing.T) {
	f := newFixture(t)
	f.open(f.link)
	f.chart()
	f.chartOfATenant()
}

const (
	chartDevice = "heat-pump-4"
	chartTopic  = "1/" + chartDevice + "/telemetry/"
)

// chart works on either store, for an administrator. It stores about 1,200 messages of tenant 1.
func (f fixture) chart() {
	spike := f.storeReadings()
	f.chartOpensOnTheLastData()
	f.chartByKeyboard(spike)
	f.chartByPointer()
	f.chartControls()
	f.chartOfOddNumbers()
}

func (f fixture) storeOf(device string, add func(message func(topic string, created time.Time, payload string))) {
	var all []store.Message
	add(func(topic string, created time.Time, payload string) {
		all = append(all, storetest.Keyed(store.Message{
			Tenant: "1", Client: device, ID: newID(), Topic: topic, Payload: []byte(payload),
			CreatedNanos: created.UnixNano(), HasCreated: true, ReceivedAt: created.Add(time.Second),
		}))
	})
	db := f.OpenStore()
	for batch := range slices.Chunk(all, 500) {
		if _, err := db.Insert(f.t.Context(), batch); err != nil {
			f.t.Fatal(err)
		}
	}
}

// storeReadings leaves four days of readings that ended a week ago, with two gaps and one spike.
func (f fixture) storeReadings() (spike time.Time) {
	const step, steps = 5 * time.Minute, 4 * 288
	start, random := time.Now().UTC().Truncate(24*time.Hour).AddDate(0, 0, -11), rand.New(rand.NewPCG(1, 2))
	f.storeOf(chartDevice, func(message func(string, time.Time, string)) {
		for i := range steps {
			at, daily := start.Add(time.Duration(i)*step), math.Sin(float64(i)/288*2*math.Pi)
			if i >= 300 && i < 380 || i >= 900 && i < 930 {
				continue
			}
			celsius := 48 + 6*daily + random.Float64()
			if i == 700 {
				celsius, spike = 97.25, at
			}
			if i%12 == 0 {
				message(chartTopic+"outside", at, fmt.Sprintf(`{"celsius":%.1f}`, -3-4*daily))
			}
			message(chartTopic+"water", at, fmt.Sprintf(`{"celsius":%.2f,"wattHours":%d,"bar":%.3f}`, celsius, 81_250_000+140*i, 1.8+random.Float64()/20))
		}
	})
	return spike
}

func (f fixture) panels(count int) {
	f.t.Helper()
	f.until(fmt.Sprintf(`document.querySelectorAll('.panel').length === %d`, count))
}

// shownSpan is the span in the URL.
func (f fixture) shownSpan() time.Duration {
	f.t.Helper()
	f.until(`location.search.includes('until=')`)
	address, _ := url.Parse(f.location())
	since, err := time.Parse(time.DateTime, address.Query().Get("since"))
	until, otherErr := time.Parse(time.DateTime, address.Query().Get("until"))
	if err != nil || otherErr != nil {
		f.t.Fatal(f.location(), err, otherErr)
	}
	return until.Sub(since)
}

func (f fixture) chartOpensOnTheLastData() {
	f.provokes(http.StatusConflict) // where commands are off
	f.provokes(http.StatusNotFound) // where they are on
	f.open(devicePage(chartDevice), "1,128 messages in this span", "to 97.25", "81,250,000 to 81,411,140", "Latest messages", chartTopic+"outside")
	f.panels(4)
	f.until(`[...document.querySelectorAll('.panel')].every((panel) => panel.querySelectorAll('polyline').length === 3)`)
	f.inspect("chart")
}

func (f fixture) chartByKeyboard(spike time.Time) {
	f.press("Show as a table", "")
	f.sees("97.25"+spike.Format(time.DateTime), "no value")
	f.inspect("chart-table")

	since, until := spike.Add(-10*time.Minute).Format(time.DateTime), spike.Add(time.Hour).Format(time.DateTime)
	f.enter("[name=since]", since)
	f.enter("[name=until]", until+"\r")
	f.sees("15 messages in this span")
	f.enter(".panels", kb.Home+kb.ArrowRight+kb.ArrowRight)
	f.until(`document.querySelector('.timechart [role=status]').textContent.startsWith(` + quote(spike.Format(time.DateTime)+" UTC: celsius no value, celsius 97.25") + `)`)
	f.inspect("chart-cursor")
	f.keys("+")
	f.sees("7 messages in this span")
	if span := f.shownSpan(); span != 35*time.Minute {
		f.t.Errorf("zooming into 70 minutes shows %s", span)
	}
	f.open(f.location(), "7 messages in this span", "to 97.25")
	f.enter(".panels", "-")
	f.until(`!document.body.textContent.includes('7 messages in this span') && document.activeElement.matches('.panels')`)
	f.keys("0")
	f.isAt(devicePage(chartDevice))
	f.sees("1,128 messages in this span")
}

func dispatch[P, R any](b *browser, command cdp.Command[P, R], parameters P) {
	b.t.Helper()
	if _, err := chromedp.Call(b.ctx, command, parameters); err != nil {
		b.t.Fatal(err)
	}
}

// chartByPointer drags over a quarter of the chart's width, with a mouse and then with a finger.
func (f fixture) chartByPointer() {
	place := func() (from, to, y float64) {
		f.until("true")
		box := run(f.browser, chromedp.Evaluate[[]float64](`(() => {
			const plot = document.querySelector('.panel svg');
			plot.scrollIntoView({ block: 'center' });
			const { left, width, top } = plot.getBoundingClientRect();
			return [left + width / 2, left + width * 0.75, top + 40];
		})()`))
		return box[0], box[1], box[2]
	}
	from, to, y := place()
	for _, event := range []input.DispatchMouseEventParams{{Type: "mousePressed", X: from}, {Type: "mouseMoved", X: to}, {Type: "mouseReleased", X: to}} {
		event.Y, event.Button = y, "left"
		dispatch(f.browser, input.DispatchMouseEvent, event)
	}
	byMouse := f.shownSpan()
	if byMouse < 24*time.Hour || byMouse > 30*time.Hour {
		f.t.Errorf("a quarter of four days is %s", byMouse)
	}
	before := f.location()
	from, to, y = place()
	for _, event := range []input.DispatchTouchEventParams{
		{Type: "touchStart", TouchPoints: []*input.TouchPoint{{X: from, Y: y}}},
		{Type: "touchMove", TouchPoints: []*input.TouchPoint{{X: to, Y: y}}},
		{Type: "touchEnd", TouchPoints: []*input.TouchPoint{}},
	} {
		dispatch(f.browser, input.DispatchTouchEvent, event)
	}
	f.until("location.href !== " + quote(f.origin+before))
	if byTouch := f.shownSpan(); byTouch < byMouse/4 || byTouch > byMouse/3 {
		f.t.Errorf("a quarter of %s is %s", byMouse, byTouch)
	}
	f.evaluate("history.back()")
	f.isAt(before)
	f.press("Reset", "")
	f.isAt(devicePage(chartDevice))
}

func (f fixture) chartControls() {
	f.press("wattHours", "")
	f.panels(3)
	f.enter("select[name=topic]", kb.ArrowDown)
	f.panels(1)
	f.sees("86 messages in this span")
	f.lacks("97.25 ")
	f.enter("select[name=by]", "S")
	f.until(`location.search.includes('by=stored') && document.querySelector('[name=until]').value > ` + quote(time.Now().UTC().Add(-time.Hour).Format(time.DateTime)))
	f.sees("86 messages in this span")

	f.provokes(http.StatusBadRequest)
	f.enter("[name=since]", "2999-01-01\r")
	f.sees("it is not before until")
	f.press("24 h", "")
	f.sees("86 messages in this span")

	// No store of a test is large enough to use up a chart's time.
	f.open(devicePage(chartDevice))
	f.evaluate(`const ask = fetch; window.fetch = async (url, options) => {
		const response = await ask(url, options);
		if (!url.includes('device/series')) return response;
		const answer = await response.json();
		const half = (Date.parse(answer.since) + Date.parse(answer.until)) / 2;
		const lines = answer.lines.map((line) => ({ ...line, buckets: line.buckets.filter((bucket) => bucket.first > half) }));
		return Response.json({ ...answer, lines, readSince: new Date(half), problems: ['the chart ran out of time'] });
	}`)
	f.press("Refresh", "")
	f.sees("The chart ran out of time", "Not read")
	f.lacks("messages in this span")
	f.inspect("chart-cut-short")
}

func (f fixture) chartOfOddNumbers() {
	const device = "odd-numbers"
	f.storeOf(device, func(message func(string, time.Time, string)) {
		for i, values := range [][3]string{{"1.7976931348623157e308", "5e-324", "9007199254740990"}, {"-1.7976931348623157e308", "0", "9007199254740991"}, {"1e999", "null", "9007199254740992"}} {
			message("1/"+device+"/telemetry/"+hostileID[:len(markup)+3], time.Now().Add(time.Duration(i-5)*time.Second),
				fmt.Sprintf(`{"huge":%s,%s:%s,"counter":%s}`, values[0], quote(hostileID), values[1], values[2]))
		}
	})
	f.open(devicePage(device), "e308", hostileShown, "9,007,199,254,740,990 to 9,007,199,254,740,992", "no finite number")
	f.panels(3)
	f.until(`!/NaN|Infinity|∞/.test(document.querySelector('.panels').innerHTML)`)
	f.inspect("chart-odd")
}

// chartOfATenant follows chart, and leaves the browser logged in as a user of tenant 1.
func (f fixture) chartOfATenant() {
	f.evaluate(`await (await import('/assets/lib/api.js')).post('credentials/add', { userName: 'tina', tenant: '1', role: 'viewer', password: 'a password of tina' })`)
	f.press("Log out", "")
	f.enter("[name=userName]", "tina\ta password of tina\r")
	f.sees("tenant 1")
	f.open("/device?name="+chartDevice, "1,128 messages in this span", "Latest messages")
	f.lacks("Sessions")
}
