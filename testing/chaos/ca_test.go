package chaos

import (
	"bytes"
	"context"
	"slices"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/latchkey-dev/latchkey/internal/capability/builtin"
	"github.com/latchkey-dev/latchkey/internal/kube"
	"github.com/latchkey-dev/latchkey/internal/kube/secret"
	"github.com/latchkey-dev/latchkey/testing/fleet"
)

// rotatedCA publishes a bundle of two, has the new CA sign the serving certificate, and drops the old.
// The remote access has only its renewer throughout.
func rotatedCA(r *run) {
	r.do(issue)
	r.awaitEarlierDeaths()
	before := r.endpoints()

	r.republish(r.PublishBothCAs)
	r.outage(func(string) error { return r.SwitchCA() })
	r.proxy.CloseClientConnections()
	for name, config := range before {
		require.ErrorContains(r.t, r.logIn(config), "unknown authority", "%s from before the rotation", name)
	}
	r.allConnect()
	r.do(revocation)

	r.republish(r.PublishServingCA)
	r.allConnect()
	r.do(deletion)
}

// republish changes the cluster's bundle, and restarts Latchkey once its liveness probe fails, as a kubelet would.
func (r *run) republish(publish func(context.Context) error) {
	require.NoError(r.t, publish(r.ctx))
	require.NoError(r.t, r.AddClusterInfo(r.ctx))
	_, err := r.latchkey.Fetch(r.ctx, "/healthz")
	require.ErrorContains(r.t, err, "restart")
	require.NoError(r.t, r.latchkey.Terminate())
	r.start()
	r.await(func() string {
		for name, config := range r.endpoints() {
			if !bytes.Equal(config.CAData, r.CA()) {
				return name + " has another bundle"
			}
		}
		return ""
	})
	r.awaitServed()
}

func (r *run) allConnect() {
	for name, config := range r.endpoints() {
		require.NoError(r.t, r.logIn(config), name)
	}
}

func (r *run) logIn(config *rest.Config) error {
	api, err := kube.Connect(config, builtin.List.Kinds()...)
	require.NoError(r.t, err)
	defer api.Close()
	return api.Login(r.ctx, secret.New(config.BearerToken))
}

// endpoints are what the holders of this run's Secrets connect with. A workload's has no address.
func (r *run) endpoints() map[string]*rest.Config {
	var published corev1.SecretList
	require.NoError(r.t, r.List(r.ctx, &published, client.HasLabels{"latchkey.dev/credential"}))
	configs := map[string]*rest.Config{}
	for _, found := range published.Items {
		if values := found.Data["values"]; values != nil {
			agent, err := fleet.NewAgent(values)
			require.NoError(r.t, err)
			configs[found.Name] = agent.Config()
		} else if file := slices.Concat(found.Data["bootstrap-kubeconfig"], found.Data["kubeconfig"], found.Data["value"]); len(file) > 0 {
			config, err := clientcmd.RESTConfigFromKubeConfig(file)
			require.NoError(r.t, err)
			configs[found.Name] = config
		}
	}
	require.Len(r.t, configs, 6, "a node's, an invitation's, three outputs and the renewer")
	return configs
}
