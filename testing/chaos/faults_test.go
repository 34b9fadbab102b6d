package chaos

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
)

// sourceOf names the source that a call is for. Only deleting a bootstrap token does not say.
func (r *run) sourceOf(c call) string {
	for _, name := range r.names() {
		if strings.Contains(c.text, name) {
			return name
		}
	}
	if strings.Contains(c.text, "bootstrap-token-") {
		return r.sources[0].name
	}
	return ""
}

// killAfter lets each source's first writes land, keeps back the answer to the
// last of them, and kills Latchkey once all have got that far or have finished.
func killAfter(writes int, op operation) func(*run) {
	return func(r *run) {
		r.under(op, func(ask func()) {
			var mu sync.Mutex
			made := map[string]int{}
			r.awaitQuiet(200 * time.Millisecond)
			r.proxy.inject(func(c call) {
				source := r.sourceOf(c)
				if !c.isWrite() || source == "" {
					c.pass()
					return
				}
				mu.Lock()
				made[source]++
				nth := made[source]
				mu.Unlock()
				switch {
				case nth < writes:
					c.pass()
				case nth == writes:
					c.land()
					c.hang()
				default:
					c.hang()
				}
			})
			ask()
			r.awaitQuiet(500 * time.Millisecond)
			r.kill()
			r.proxy.heal()
			mu.Lock()
			r.t.Log("writes before the kill:", made)
			mu.Unlock()
			r.start()
		})
	}
}

func (r *run) anyOperation() operation { return operations[r.random.IntN(len(operations))] }

func status(code int, reason string) func(call) {
	return func(c call) {
		c.ResponseWriter.Header().Set("Content-Type", "application/json")
		if code == http.StatusTooManyRequests {
			c.ResponseWriter.Header().Set("Retry-After", "1")
		}
		c.WriteHeader(code)
		fmt.Fprintf(c.ResponseWriter, `{"apiVersion":"v1","kind":"Status","status":"Failure","code":%d,"reason":%q,"message":"injected"}`, code, reason)
	}
}

// flakyAPI spoils one request of each source.
func flakyAPI(r *run) {
	faults := []func(call){
		status(http.StatusConflict, "Conflict"), status(http.StatusTooManyRequests, "TooManyRequests"), status(http.StatusInternalServerError, "InternalError"),
		call.hang,
		func(c call) { c.land(); panic(http.ErrAbortHandler) },
	}
	type plan struct {
		after int
		fault func(call)
	}
	var mu sync.Mutex
	plans := map[string]*plan{}
	for _, name := range r.names() {
		plans[name] = &plan{r.random.IntN(12), faults[r.random.IntN(len(faults))]}
	}
	r.under(r.anyOperation(), func(ask func()) {
		var faulting sync.WaitGroup
		r.proxy.inject(func(c call) {
			handle := call.pass
			mu.Lock()
			if p := plans[r.sourceOf(c)]; p != nil {
				if p.after--; p.after == -1 {
					handle = p.fault
					faulting.Add(1)
					defer faulting.Done()
				}
			}
			mu.Unlock()
			handle(c)
		})
		ask()
		r.awaitQuiet(500 * time.Millisecond)
		r.proxy.heal()
		mu.Lock()
		clear(plans)
		mu.Unlock()
		faulting.Wait()
	})
}

func badWatches(r *run) {
	r.under(r.anyOperation(), func(ask func()) {
		r.proxy.watchDelay.Store(int64(400 * time.Millisecond))
		ask()
		time.Sleep(time.Duration(r.random.IntN(1500)) * time.Millisecond)
		r.proxy.dropWatches()
		r.awaitQuiet(500 * time.Millisecond)
		r.proxy.heal()
	})
}

// recreated leaves out the remote access, whose finalizer keeps its name taken.
func recreated(r *run) {
	r.do(issue)
	r.awaitQuiet(200 * time.Millisecond)
	require.NoError(r.t, r.latchkey.Signal(syscall.SIGSTOP))
	for _, s := range r.sources {
		if !strings.HasSuffix(s.name, "remote") {
			r.checker.doom(r.ctx, s.name)
			require.NoError(r.t, r.Delete(r.ctx, parse(s.manifest)))
			r.create(s.manifest)
		}
	}
	require.NoError(r.t, r.latchkey.Signal(syscall.SIGCONT))
	r.checker.healthy()
	r.awaitServed()
	r.do(deletion)
}

// downtime lasts past the renewal of the shortest token that there is, and in turn past its expiry too.
func downtime(length time.Duration) func(*run) {
	return func(r *run) {
		node := r.sources[0]
		node.manifest = strings.Replace(node.manifest, "metadata: {", "metadata: {annotations: {latchkey.dev/ttl: 20s}, ", 1)
		r.do(issue)
		r.kill()
		node.stale, _ = r.current(node)
		time.Sleep(length)
		_, usable := r.current(node)
		require.Equal(r.t, length < 20*time.Second, usable, "a token expires by itself, and not before")
		r.start()
		r.awaitServed()
		r.do(deletion)
	}
}

func wrongClock(skew time.Duration) func(*run) {
	return func(r *run) {
		if runtime.GOARCH != "amd64" {
			r.t.Skip("the program with a wrong clock is for amd64")
		}
		program := filepath.Join(r.Dir, "skewed")
		require.NoError(r.t, exec.CommandContext(r.ctx, "go", "build", "-o", program, "./skewed").Run())
		r.kill()
		r.startAs(program, "SKEW="+skew.String())
		node := r.sources[0]
		node.manifest = strings.Replace(node.manifest, "metadata: {", "metadata: {annotations: {latchkey.dev/ttl: 30s}, ", 1)
		r.do(issue)
		log, err := os.ReadFile(r.latchkey.Log)
		require.NoError(r.t, err)
		lines := strings.Split(strings.TrimSpace(string(log)), "\n")
		require.WithinDuration(r.t, time.Now().Add(skew), gjson.Get(lines[len(lines)-1], "time").Time(), time.Minute, "its clock is wrong")

		var others []string
		for _, s := range r.sources[1:] {
			current, _ := r.current(s)
			others = append(others, current)
		}
		node.stale, _ = r.current(node)
		r.awaitServed()
		for i, s := range r.sources[1:] {
			current, _ := r.current(s)
			require.True(r.t, current == others[i], "%s was renewed early", s.name)
		}
		r.do(deletion)
		r.kill()
		r.start()
	}
}
