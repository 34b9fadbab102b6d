package cluster

import (
	"slices"
	"strconv"

	"github.com/latchkey-dev/latchkey/internal/report/reason"
)

// GuessName is the ConfigMap in the module's namespace that has the Guess. It exists only while one is needed.
const GuessName = "latchkey-address"

// Guess is one API server's own address, which stands in for that of the cluster.
type Guess struct {
	Server string
	// Unanswered is true while no candidate answers. The Server stays, so that its return changes no credential.
	Unanswered bool
}

// GuessIn reads the ConfigMap's data.
func GuessIn(data map[string]string) Guess {
	server, _ := ParseURL(data["server"])
	return Guess{Server: server, Unanswered: data["unanswered"] == "true"}
}

// Data is the ConfigMap's.
func (g Guess) Data() map[string]string {
	return map[string]string{"server": g.Server, "unanswered": strconv.FormatBool(g.Unanswered)}
}

// Warning says that credentials carry this guess.
func (g Guess) Warning() *reason.Problem {
	return reason.AddressGuessed.Because("the cluster's address %s is a guess: it is one API server's own, "+
		"and clients outside may not reach it. Set cluster.externalURL", g.Server)
}

// NeedsGuess reports whether nobody has stated the cluster's address.
func (s Sources) NeedsGuess() bool { return s.stated() == "" }

func (s Sources) stated() string { return firstValid(ParseURL, s.Settings.ExternalURL, s.Info.Server) }

// Candidates are the addresses to guess among, best first, and in the same order on every run.
func (s Sources) Candidates() (candidates []string) {
	for _, addresses := range [][]string{s.Published, s.Endpoints} {
		for _, address := range slices.Compact(slices.Sorted(slices.Values(addresses))) {
			if server, err := ParseURL(address); err == nil && !slices.Contains(candidates, server) {
				candidates = append(candidates, server)
			}
		}
	}
	return candidates
}

// address is the stated one, or else the guess. With a problem, it is still the last that was known.
func (s Sources) address() (string, *reason.Problem) {
	switch {
	case !s.NeedsGuess():
		return s.stated(), nil
	case s.Guess.Unanswered:
		return s.Guess.Server, reason.NoClusterAddress.Because("no API server answers at its own address with a certificate from the cluster's CA, " +
			"and kube-public/cluster-info names no other: set cluster.externalURL")
	case s.Guess.Server != "":
		return s.Guess.Server, nil
	case len(s.Candidates()) > 0:
		return "", reason.Pending.Because("looking for an address at which the API server answers")
	default:
		return "", reason.NoClusterAddress.Because(
			"neither kube-public/cluster-info nor the kubernetes EndpointSlice gives the API server's address: set cluster.externalURL")
	}
}
