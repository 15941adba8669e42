package paging

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net/url"
	"slices"
	"testing"
	"time"
)

func itself(p Point) Point { return p }

func TestPagesHaveEachRowOnceWhileOthersCome(t *testing.T) {
	for _, order := range []Order{Latest, Ascending, Descending} {
		random := rand.New(rand.NewPCG(1, 2))
		var rows []Point
		add := func() { rows = append(rows, Point{random.Int64N(5), fmt.Sprint(len(rows))}) }
		for range 100 {
			add()
		}
		first, seen := slices.Clone(rows), map[Point]int{}
		request := Request{Order: order, Limit: 7}
		for range 100 {
			page, end := Cut(rows, itself, request)
			if slices.IsSortedFunc(page, Point.Compare) == (order == Descending) && len(page) > 1 {
				t.Errorf("order %q: got the page %v", order, page)
			}
			for _, row := range page {
				seen[row]++
			}
			if end == nil {
				break
			}
			request.After = end
			add()
		}
		for _, row := range rows {
			if seen[row] > 1 || seen[row] == 0 && slices.Contains(first, row) {
				t.Errorf("order %q: %v was seen %d times", order, row, seen[row])
			}
		}
	}
}

func TestACursorKeepsItsPointAndItsStart(t *testing.T) {
	began, end := time.Unix(1_800_000_000, 5), Point{-3, "\x00\xff/é"}
	first, _ := Resume("messages", url.Values{"reason": {"a", "b"}, "topic": {""}}, "", began)
	second, err := Resume("messages", url.Values{"reason": {"b", "a"}}, first.Next(&end)+"\r\n", began.Add(time.Hour))
	if err != nil || *second.After != end || !second.Began.Equal(began) || first.Next(nil) != "" {
		t.Errorf("got %+v, %v", second, err)
	}
}

func TestACursorThatIsChangedOrMisplacedIsRefused(t *testing.T) {
	filter := url.Values{"tenant": {"1"}}
	walk, _ := Resume("messages", filter, "", time.Now())
	cursor := walk.Next(&Point{7, "key"})
	refused := func(list string, filter url.Values, cursor string, want error) {
		if _, err := Resume(list, filter, cursor, time.Now()); !errors.Is(err, want) {
			t.Errorf("%s?%s with %s: got %v", list, filter.Encode(), cursor, err)
		}
	}
	refused("failed", filter, cursor, errOtherFilter)
	refused("messages", url.Values{"tenant": {"2"}}, cursor, errOtherFilter)
	refused("messages", nil, cursor, errOtherFilter)
	for i := range cursor {
		other := map[bool]string{true: "B", false: "A"}[cursor[i] == 'A']
		refused("messages", filter, cursor[:i]+other+cursor[i+1:], errForged)
		if i > 0 {
			refused("messages", filter, cursor[:i], errForged)
		}
	}
}
