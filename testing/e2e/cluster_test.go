package e2e

import (
	"cmp"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/latchkey-dev/latchkey/internal/engine/rotation"
	"github.com/latchkey-dev/latchkey/testing/controlplane"
	"github.com/latchkey-dev/latchkey/testing/deckhouse"
	"github.com/latchkey-dev/latchkey/testing/leak"
	"github.com/latchkey-dev/latchkey/testing/tools"
)

// cluster is a control plane with Latchkey, as one test or subtest sees it.
type cluster struct {
	*shared
	t *testing.T
}

type shared struct {
	*controlplane.Plane
	// host and pluginPath are the shipped programs, unless a test has its own.
	host       controlplane.Host
	pluginPath string
	latchkey   *controlplane.Latchkey
	leaks      leak.Detector
	// rival is another approver, which is the same user as Latchkey. Only the Deckhouse host always has one.
	rival *controlplane.Approver
	// target, if set, is a second cluster, for the promises of remote access.
	target *shared
}

func newCluster(t *testing.T, options controlplane.Options) cluster {
	t.Helper()
	// Short, because the path of the debug socket has a limit.
	dir, err := os.MkdirTemp("", "e2e-")
	require.NoError(t, err)
	options.Crowded = true
	plane, err := controlplane.Start(t.Context(), dir, options)
	require.NoError(t, err)
	c := cluster{&shared{Plane: plane, host: host, pluginPath: program("kubectl-latchkey")}, t}
	t.Cleanup(func() {
		if c.latchkey != nil {
			_ = c.latchkey.Stop(syscall.SIGKILL)
		}
		plane.Stop()
		if t.Failed() {
			t.Log("the logs are in", dir)
		} else {
			require.NoError(t, os.RemoveAll(dir))
		}
	})
	require.NoError(t, c.leaks.Watch(t.Context(), plane.Config))
	if inDeckhouse {
		c.apply("%s", deckhouse.Platform)
		c.rival = c.approver(t.Context(), controlplane.DeckhouseUser, "Other")
	}
	return c
}

// step runs a subtest by itself.
func (c cluster) step(name string, test func(cluster)) {
	c.t.Run(name, func(t *testing.T) { test(cluster{c.shared, t}) })
}

// together runs subtests at the same time, which also shows that none harms another.
func (c cluster) together(tests map[string]func(cluster)) {
	var running sync.WaitGroup
	for name, test := range tests {
		running.Go(func() { c.step(name, test) })
	}
	running.Wait()
}

// launch starts Latchkey at debug level, so that every test is a test for leaks.
func (c cluster) launch(settings string) {
	c.t.Helper()
	var err error
	c.latchkey, err = c.host.Start(c.t.Context(), c.Plane, settings)
	require.NoError(c.t, err)
}

func (c cluster) start(settings string) {
	c.t.Helper()
	c.launch(settings)
	c.awaitServing()
}

func (c cluster) awaitServing() {
	c.t.Helper()
	require.NoError(c.t, c.latchkey.AwaitReady(c.t.Context()))
	if inDeckhouse {
		// addon-operator's own readiness knows nothing of the admission policies.
		c.awaitTicks("admission", 0)
	}
}

func (c cluster) stop() {
	c.t.Helper()
	require.NoError(c.t, c.latchkey.Terminate(), "it ends cleanly on SIGTERM")
}

func (c cluster) kill() { _ = c.latchkey.Stop(syscall.SIGKILL) }

// configure changes the settings while Latchkey runs.
func (c cluster) configure(settings string) {
	c.t.Helper()
	require.NoError(c.t, host.Configure(c.t.Context(), c.Plane, "latchkey", settings))
}

// awaitHelm shows that Helm can still upgrade the release, and leaves the default settings.
func (c cluster) awaitHelm() {
	c.t.Helper()
	const binding = "clusterrolebinding/d8:latchkey:node-approval"
	c.configure("nodeTokens: {approval: Always}")
	c.kubectl("wait", "--for=create", binding, "--timeout="+patience.String())
	c.configure("{}")
	c.kubectl("wait", "--for=delete", binding, "--timeout="+patience.String())
}

// pause freezes Latchkey until the returned function is called, or the test ends.
func (c cluster) pause() (resume func()) {
	c.t.Helper()
	paused := c.latchkey
	require.NoError(c.t, paused.Signal(syscall.SIGSTOP))
	resume = func() { _ = paused.Signal(syscall.SIGCONT) }
	c.t.Cleanup(resume)
	return resume
}

// installCRD applies the upstream CRD from $LATCHKEY_TEST_CRDS, or else the minimal one.
func (c cluster) installCRD(file string) {
	c.t.Helper()
	require.NoError(c.t, c.InstallCRDs(c.t.Context(), crdPath(file), sudo()))
}

func example(file string) string { return filepath.Join(tools.Root(), "examples", file) }

func crdPath(file string) string {
	return filepath.Join(cmp.Or(os.Getenv("LATCHKEY_TEST_CRDS"), filepath.Join(tools.Root(), "testing", "crds")), file)
}

// awaitTicks waits until a hook has run for this many ticks more.
func (c cluster) awaitTicks(hook string, ticks int) {
	c.t.Helper()
	lastRun := func() float64 { return c.metric("latchkey_hook_last_success_timestamp_seconds", `name="`+hook+`"`) }
	var first float64
	c.eventually("a run of "+hook, func() bool { first = lastRun(); return first > 0 })
	c.eventually("ticks of "+hook, func() bool { return lastRun() >= first+float64(ticks)*rotation.Tick.Seconds() })
}

// metric returns the first series of a hook metric that contains label, or -1.
func (c cluster) metric(name, label string) float64 {
	c.t.Helper()
	return c.series("/metrics/hooks", name, label)
}

func (c cluster) series(path, name, label string) float64 {
	c.t.Helper()
	text, err := c.latchkey.Fetch(c.t.Context(), path)
	require.NoError(c.t, err)
	for line := range strings.Lines(text) {
		if strings.HasPrefix(line, name+"{") && strings.Contains(line, label) {
			value, err := strconv.ParseFloat(strings.TrimSpace(line[strings.LastIndexByte(line, ' '):]), 64)
			require.NoError(c.t, err)
			return value
		}
	}
	return -1
}

func (c cluster) writes() []controlplane.Write {
	c.t.Helper()
	writes, err := c.Writes()
	require.NoError(c.t, err)
	return writes
}

// restartWritesNothing is promise 8.
func restartWritesNothing(hook string) func(cluster) {
	return func(c cluster) {
		c.awaitTicks(hook, 2)
		before := c.writes()
		require.NotEmpty(c.t, before)
		c.stop()
		c.start("")
		c.awaitTicks(hook, 2)
		require.Empty(c.t, c.writes()[len(before):])
	}
}

// nothingLeaks is promise 5.
func nothingLeaks(c cluster) {
	places, err := leak.Places(c.t.Context(), c.Plane, c.latchkey)
	require.NoError(c.t, err)
	require.Positive(c.t, c.leaks.Known())
	// A search of empty places would prove nothing.
	for place, sign := range map[string]string{
		"the log":                      `"level":"debug"`,
		"the debug socket's snapshots": "latchkey-record-",
		"objects and Events":           "in Secret",
		"/metrics/hooks":               "latchkey_credential_ready",
	} {
		require.True(c.t, strings.Contains(places[place], sign), "%s lacks %s", place, sign)
	}
	require.True(c.t, slices.ContainsFunc(slices.Collect(maps.Keys(places)), func(p string) bool { return strings.HasPrefix(p, "Helm release") }))
	require.Empty(c.t, c.leaks.Search(places))
}

var complaint = regexp.MustCompile(`(?i)"level":"(warn|error)"`)

// logged reports whether a warning or an error contains text.
func (c cluster) logged(text string) bool {
	log, err := os.ReadFile(c.latchkey.Log)
	require.NoError(c.t, err)
	for line := range strings.Lines(string(log)) {
		if strings.Contains(line, text) && complaint.MatchString(line) {
			return true
		}
	}
	return false
}

func (c cluster) awaitLog(text string) {
	c.t.Helper()
	c.eventually("the log to say "+text, func() bool { return c.logged(text) })
}
