package chaos

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

var (
	raceReport = regexp.MustCompile(`(?s)WARNING: DATA RACE.*?==================`)
	// raceAccess finds whose code made an access: the first frame that is not the standard library's.
	raceAccess = regexp.MustCompile(`(?s)(?:[Rr]ead|[Ww]rite) at 0x.*?\n  ([\w.]+\.\w+/[\w-]+)`)
)

// races are what the race detector has reported, if the program was built with it.
// It leaves out those between two of the host's own accesses, of which addon-operator has a few as it starts.
func races(log string) []string {
	return slices.DeleteFunc(raceReport.FindAllString(log, -1), func(report string) bool {
		return !slices.ContainsFunc(raceAccess.FindAllStringSubmatch(report, -1), func(access []string) bool {
			return access[1] != "github.com/flant" && access[1] != "github.com/deckhouse"
		})
	})
}

func TestOnlyTheHostsOwnRacesAreLeftOut(t *testing.T) {
	const hosts = `WARNING: DATA RACE
Write at 0x01 by goroutine 1:
  log/slog.New()
  github.com/deckhouse/deckhouse/pkg/log.(*Logger).Named()
  github.com/latchkey-dev/latchkey/internal/host/standalone.run()

Previous read at 0x01 by goroutine 2:
  github.com/flant/shell-operator/pkg/task/queue.(*TaskQueueSet).GetMain()
==================`
	require.Empty(t, races(hosts))
	require.Len(t, races(strings.Replace(hosts, "flant/shell-operator", "latchkey-dev/latchkey", 1)), 1)
}
