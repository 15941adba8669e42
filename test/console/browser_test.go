//go:build long

package console

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/chromedp"
)

var shots = flag.String("shots", "", "save screenshots in this `folder`")

const (
	waitLimit           = 90 * time.Second
	laptop, phone int64 = 1360, 390
)

// browser is one tab. A complaint in its console, or a request to another origin, fails the test.
type browser struct {
	t      *testing.T
	ctx    context.Context
	origin string

	mutex sync.Mutex
	// refusals are the HTTP statuses that the test provokes, and which Chromium logs as errors.
	refusals []int
}

func newBrowser(t *testing.T, origin string, more ...chromedp.ExecAllocatorOption) *browser {
	program, err := exec.LookPath("chromium")
	if err != nil {
		program, err = exec.LookPath("google-chrome")
	}
	if err != nil {
		t.Fatal("neither chromium nor google-chrome is in PATH; install one, as .ci/install does")
	}
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(program), chromedp.DisableGPU, chromedp.WSURLReadTimeout(waitLimit), chromedp.Env("TZ=Asia/Kolkata"),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))
	ctx, stopProgram := chromedp.NewExecAllocator(context.WithoutCancel(t.Context()), append(options, more...)...)
	t.Cleanup(stopProgram)
	return openTab(ctx, t, origin)
}

// newTab shares the cookies and the storage.
func (b *browser) newTab() *browser { return openTab(b.ctx, b.t, b.origin) }

func openTab(ctx context.Context, t *testing.T, origin string) *browser {
	ctx, closeTab := chromedp.NewContext(ctx)
	b := &browser{t: t, ctx: ctx, origin: origin}
	messages, requests := chromedp.Console(ctx), chromedp.Events(ctx, network.RequestWillBeSent)
	var watching sync.WaitGroup
	watching.Go(func() {
		for message, err := range messages {
			if err == nil && !b.isProvoked(message) {
				t.Errorf("the browser complains: %s (%s:%d)", message, message.URL, message.Line+1)
			}
		}
	})
	watching.Go(func() {
		for sent, err := range requests {
			if err == nil && !strings.HasPrefix(sent.Request.URL, origin+"/") {
				t.Errorf("the page asks for %s", sent.Request.URL)
			}
		}
	})
	t.Cleanup(func() { closeTab(); watching.Wait() })
	b.resize(laptop)
	return b
}

func (b *browser) provokes(status int) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	b.refusals = append(b.refusals, status)
}

func (b *browser) isProvoked(message chromedp.ConsoleMessage) bool {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	return message.Type == "debug" || message.Source == "network" && slices.ContainsFunc(b.refusals, func(status int) bool {
		return strings.Contains(message.Text, fmt.Sprint("status of ", status))
	})
}

func run[T any](b *browser, action chromedp.Action[T]) T {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, waitLimit)
	defer cancel()
	result, err := chromedp.Run(ctx, action)
	if err != nil {
		b.t.Fatal(err)
	}
	return result
}

func quote(text string) string {
	quoted, _ := json.Marshal(text)
	return string(quoted)
}

// front is the dialog on top, or else the page.
const front = `([...document.querySelectorAll('dialog[open]')].pop() ?? document.body)`

// until waits for a JavaScript condition, and for every part of the page to have loaded.
func (b *browser) until(condition string) {
	b.t.Helper()
	settled := `Boolean(document.querySelector('h1') && !document.querySelector('.loading, [aria-busy]:not(.live)') && (` + condition + `))`
	poll := time.NewTicker(25 * time.Millisecond)
	defer poll.Stop()
	for deadline := time.Now().Add(waitLimit); !b.holds(settled); <-poll.C {
		if time.Now().After(deadline) || b.t.Failed() {
			b.t.Fatalf("never %s at %s, which says:\n%s", condition, b.location(), run(b, chromedp.Evaluate[string](front+".innerText")))
		}
	}
}

func (b *browser) sees(texts ...string) {
	b.t.Helper()
	for _, text := range texts {
		b.until(front + ".textContent.includes(" + quote(text) + ")")
	}
}

func (b *browser) lacks(texts ...string) {
	b.t.Helper()
	for _, text := range texts {
		b.until("!" + front + ".textContent.includes(" + quote(text) + ")")
	}
}

func (b *browser) open(path string, texts ...string) {
	b.t.Helper()
	run(b, chromedp.Navigate(b.origin+path))
	b.until("true")
	b.sees(texts...)
}

func (b *browser) location() string {
	return strings.TrimPrefix(run(b, chromedp.Evaluate[string]("location.href")), b.origin)
}

func (b *browser) isAt(path string) {
	b.t.Helper()
	b.until("location.href === " + quote(b.origin+path))
}

// press works the first control with this label by keyboard, within the first row, card or form that has the text within.
func (b *browser) press(label, within string) {
	b.t.Helper()
	b.until(fmt.Sprintf(`(() => {
		const scope = %[2]s ? [...%[3]s.querySelectorAll('tr, section, form')].findLast((e) => e.textContent.includes(%[2]s)) : %[3]s;
		const control = [...scope?.querySelectorAll('a, button, summary, label') ?? []].find((e) => e.textContent === %[1]s);
		(control?.control ?? control)?.focus();
		return control && document.activeElement === (control.control ?? control);
	})()`, quote(label), quote(within), front))
	key := "\r"
	if b.holds(`document.activeElement.type === 'checkbox'`) {
		key = " "
	}
	b.keys(key)
}

func (b *browser) keys(keys string) {
	b.t.Helper()
	run(b, chromedp.KeyEvent(keys))
}

// enter types into the field that a selector finds, in place of its content.
func (b *browser) enter(selector, text string) {
	b.t.Helper()
	b.until(fmt.Sprintf(`(() => { const e = %s.querySelector(%s); e?.focus(); e?.select?.(); return e; })()`, front, quote(selector)))
	b.keys(text)
}

func (b *browser) resize(width int64) { run(b, chromedp.EmulateViewport(width, 850)) }

func (b *browser) prefer(scheme string) {
	features := []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}
	if _, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: features}); err != nil {
		b.t.Fatal(err)
	}
}

// faults lists what no page may have, at any width.
const faults = `[
	window.executed && 'a script from the data ran',
	document.querySelector('body :is(script, iframe, img:not([src="/assets/icon.svg"]))') && 'markup from the data',
	/[\u202e\u001b]/.test(document.body.textContent) && 'an invisible character',
	/undefined|NaN|\[object |Invalid Date/.exec(document.body.innerText)?.[0],
	[document.documentElement, ...document.querySelectorAll('dialog, .scroll, .pipeline, .node')].some((e) => e.scrollWidth > e.clientWidth + 1) && 'it is wider than the window',
	[...document.querySelectorAll('input, select, textarea')].some((e) => !e.labels.length && !e.ariaLabel) && 'a field has no label',
].filter(Boolean)`

// inspect looks at the page at each width. It ends as on a laptop, in the light.
func (b *browser) inspect(name string) {
	b.t.Helper()
	b.until("true")
	for _, look := range []struct {
		suffix string
		width  int64
	}{{"-phone", phone}, {"-800", 800}, {"-1024", 1024}, {"", laptop}} {
		b.resize(look.width)
		if found := run(b, chromedp.Evaluate[[]string](faults)); len(found) > 0 {
			b.t.Errorf("%s at %d pixels: %q", name, look.width, found)
		}
		if *shots != "" {
			b.photograph(name+look.suffix+"-dark", "dark")
			b.photograph(name+look.suffix, "light")
		}
	}
}

func (b *browser) photograph(name, scheme string) {
	b.t.Helper()
	b.prefer(scheme)
	picture := chromedp.FullScreenshot(100)
	if b.holds(front + " !== document.body") {
		picture = chromedp.CaptureScreenshot()
	}
	if err := os.WriteFile(filepath.Join(*shots, name+".png"), run(b, picture), 0o644); err != nil {
		b.t.Fatal(err)
	}
}

func (b *browser) holds(condition string) bool { return run(b, chromedp.Evaluate[bool](condition)) }
