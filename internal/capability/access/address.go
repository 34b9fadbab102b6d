package access

import (
	"github.com/latchkey-dev/latchkey/api/v1alpha1"
	"github.com/latchkey-dev/latchkey/internal/kube/cluster"
	"github.com/latchkey-dev/latchkey/internal/report/reason"
)

// Address is the endpoint for an output's server, and a digest that changes whenever that does.
type Address func(server string) (cluster.Endpoint, string, *reason.Problem)

// LocalAddress gives the addresses of this cluster.
func LocalAddress(sources cluster.Sources) Address {
	type resolved struct {
		endpoint cluster.Endpoint
		digest   string
		problem  *reason.Problem
	}
	cache := map[string]resolved{}
	return func(server string) (cluster.Endpoint, string, *reason.Problem) {
		found, cached := cache[server]
		if !cached {
			switch server {
			case v1alpha1.ServerInCluster:
				found.endpoint, found.problem = sources.InCluster()
			case v1alpha1.ServerExternal:
				found.endpoint, found.problem = sources.External("")
			default:
				found.endpoint, found.problem = sources.External(server)
			}
			found.digest = found.endpoint.Digest()
			cache[server] = found
		}
		return found.endpoint, found.digest, found.problem
	}
}
