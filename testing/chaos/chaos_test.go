// Package chaos runs seeded fault scenarios over all capabilities, while a
// checker outside Latchkey holds it to its promises.
package chaos

import (
	"flag"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/latchkey-dev/latchkey/testing/tools"
)

var (
	runs    = flag.Int("runs", 8, "how many seeds to run")
	first   = flag.Int("seed", 0, "the first seed")
	program = flag.String("program", "bin/latchkey", "the program to run, from the repository's root")
)

// worlds is how many control planes share the runs. A run mostly waits.
const worlds = 3

// longest is more than the writes of any one operation of any capability.
const longest = 32

type scenario struct {
	name string
	play func(*run)
}

// The odd seeds take these in turn.
var others = slices.Concat(
	slices.Repeat([]scenario{
		{"a flaky API", flakyAPI}, {"bad watches", badWatches}, {"a flaky API", flakyAPI}, {"a source made again", recreated},
		{"a flaky API", flakyAPI}, {"a restored export", restoredExport}, {"a flaky API", flakyAPI}, {"a hostile tenant", hostileTenant},
		{"lost ledgers", lostLedgers}, {"a swapped kubeconfig", swappedKubeconfig}, {"a deletion while the target times out", silentTarget},
	}, 4),
	[]scenario{
		{"a restart of the control plane", restartedControlPlane}, {"down past a renewal", downtime(8 * time.Second)},
		{"a fast clock", wrongClock(time.Hour)}, {"a new signing key", newSigningKey}, {"a rotated CA", rotatedCA},
		{"a restart of the control plane", restartedControlPlane}, {"down past an expiry", downtime(21 * time.Second)},
		{"a slow clock", wrongClock(-time.Hour)}, {"a restored etcd", restoredEtcd}, {"bad watches", badWatches},
	},
)

// scenarioFor gives 256 seeds in a row a kill after every write of every operation, and each other scenario twice or more.
func scenarioFor(seed int) scenario {
	turn := seed / 2
	if seed%2 == 1 {
		return others[turn%len(others)]
	}
	op, writes := operations[turn%len(operations)], turn/len(operations)%longest+1
	return scenario{fmt.Sprintf("a kill after write %d of %s", writes, op.name), killAfter(writes, op)}
}

func TestChaos(t *testing.T) {
	require.NoError(t, tools.Install(t.Context(), "kubernetes"))
	seeds := make(chan int, *runs)
	for i := range *runs {
		seeds <- *first + i
	}
	close(seeds)
	var running sync.WaitGroup
	for range min(worlds, (*runs+7)/8) {
		running.Go(func() {
			t.Run("world", func(t *testing.T) {
				w := newWorld(t)
				for seed := range seeds {
					s := scenarioFor(seed)
					passed := t.Run(fmt.Sprintf("seed %d: %s", seed, s.name), func(t *testing.T) {
						w.t = t
						s.play(w.newRun(seed))
						require.Empty(t, w.checker.take())
					})
					if w.t = t; !passed {
						return
					}
				}
				w.finish()
			})
		})
	}
	running.Wait()
}

// TestTheCheckerCanFail has the proxy act as a Latchkey that breaks its promises.
func TestTheCheckerCanFail(t *testing.T) {
	require.NoError(t, tools.Install(t.Context(), "kubernetes"))
	w := newWorld(t)
	r := w.newRun(0)
	r.do(issue)
	require.Empty(t, w.checker.take())
	caught := func(violation string) {
		w.await(func() string {
			if strings.Contains(strings.Join(w.checker.take(), "\n"), violation) {
				return ""
			}
			return "the checker has not caught: " + violation
		})
	}

	// Promise 3: deletions are answered, and not made.
	w.proxy.inject(func(c call) {
		if c.Method == http.MethodDelete && r.sourceOf(c) == r.sources[0].name {
			status(http.StatusNotFound, "NotFound")(c)
		} else {
			c.pass()
		}
	})
	revocation.ask(r)
	w.checker.healthy()
	caught("a revoked token of run0-node still works")
	w.proxy.heal()
	revocation.await(r)

	// Promise 1: a token is killed while it is published.
	w.kill()
	require.NoError(t, w.DeleteAllOf(w.ctx, &corev1.Secret{}, client.InNamespace("apps"), client.HasLabels{"latchkey.dev/record"}))
	caught("a published token of run0-vm does not work")

	// Promise 6: a foreign object is deleted.
	require.NoError(t, w.Delete(w.ctx, w.checker.foreign[0].DeepCopy()))
	caught("the foreign Secret bootstrap-token-others was changed")

	// Promise 5: a token gets into an object that is not its Secret.
	w.start()
	leaked, _ := r.current(r.sources[0])
	w.create(`{apiVersion: v1, kind: ConfigMap, metadata: {name: leak, namespace: apps}, data: {token: ` + leaked + `}}`)
	require.Len(t, w.searchForLeaks(), 1)
}
