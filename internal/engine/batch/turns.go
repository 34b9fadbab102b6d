package batch

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"
)

const (
	// longest bounds a Turn, and how long RunTurns goes on starting them.
	longest = 2 * time.Minute
	// lookAgain is the pause between looks for more work, and checkAgain that between the checks of one server.
	lookAgain, checkAgain = time.Second, 5 * time.Second
	// A turn that has taken headStart is waiting for its server, and no longer counts as a worker.
	headStart = 50 * time.Millisecond
	// grace is for the turns that are left at the end, which are then cancelled.
	grace = 500 * time.Millisecond
)

// Turn is all the work for one distant server.
type Turn struct {
	Server string
	// Revision changes when the work is overtaken, which cancels the turn that is under way.
	Revision string
	Priority Priority
	Do       func(context.Context)
}

// RunTurns takes the turns side by side. A hook's next run starts only when this one has ended,
// so while any turn is slow, it asks for more and starts those of the servers that are free.
// It ends when only later retries are left, or when more returns false.
func RunTurns(ctx context.Context, turns []Turn, more func(context.Context) ([]Turn, bool)) {
	a := turnRunner{busy: map[string]underWay{}, started: map[string]time.Time{}, ended: make(chan string), workers: make(chan struct{}, defaultWorkers)}
	began := time.Now()
	a.start(ctx, turns, true)
	for a.await(lookAgain, a.awaited) && ctx.Err() == nil && time.Since(began) < longest {
		// A turn that ends meanwhile still counts as busy, since more may have read from before its writes.
		next, goOn := more(ctx)
		if !goOn {
			break
		}
		a.start(ctx, next, false)
	}
	anyLeft := func() bool { return len(a.busy) > 0 }
	a.await(grace, anyLeft)
	for _, turn := range a.busy {
		turn.cancel()
	}
	for anyLeft() {
		delete(a.busy, <-a.ended)
	}
}

type turnRunner struct {
	busy    map[string]underWay
	started map[string]time.Time
	ended   chan string
	workers chan struct{}
}

type underWay struct {
	revision string
	awaited  bool
	cancel   context.CancelFunc
}

func (a turnRunner) start(ctx context.Context, turns []Turn, first bool) {
	slices.SortStableFunc(turns, func(a, b Turn) int { return cmp.Compare(a.Priority, b.Priority) })
	for _, turn := range turns {
		if current, busy := a.busy[turn.Server]; busy {
			if current.revision != turn.Revision {
				current.cancel()
			}
			continue
		}
		if turn.Priority >= Check && time.Since(a.started[turn.Server]) < checkAgain {
			continue
		}
		a.workers <- struct{}{}
		ctx, cancel := context.WithTimeout(ctx, longest)
		a.busy[turn.Server], a.started[turn.Server] = underWay{turn.Revision, first || turn.Priority != Retry, cancel}, time.Now()
		free := sync.OnceFunc(func() { <-a.workers })
		time.AfterFunc(headStart, free)
		go func() {
			turn.Do(ctx)
			cancel()
			free()
			a.ended <- turn.Server
		}()
	}
}

func (a turnRunner) awaited() bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(a.busy)), func(turn underWay) bool { return turn.awaited })
}

// await notes the turns that end, for as long as a condition holds. It returns true if the time ran out first.
func (a turnRunner) await(limit time.Duration, while func() bool) bool {
	for timeout := time.After(limit); while(); {
		select {
		case server := <-a.ended:
			delete(a.busy, server)
		case <-timeout:
			return true
		}
	}
	return false
}
