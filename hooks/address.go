package hooks

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/latchkey-dev/latchkey/api/v1alpha1"
	"github.com/latchkey-dev/latchkey/internal/binding"
	"github.com/latchkey-dev/latchkey/internal/binding/watch"
	"github.com/latchkey-dev/latchkey/internal/kube"
	"github.com/latchkey-dev/latchkey/internal/kube/cluster"
	"github.com/latchkey-dev/latchkey/internal/kube/kubeconfig"
	"github.com/latchkey-dev/latchkey/internal/report/event"
	"github.com/latchkey-dev/latchkey/internal/settings"
)

// guessAddress chooses the address that credentials carry where nobody has stated one.
// One hook does that for all, so that they agree, and a restart finds the same choice.
func guessAddress(ctx context.Context, in *binding.Input, events event.Recorder) error {
	sources := watch.Cluster(in)
	if !sources.NeedsGuess() && sources.Guess == (cluster.Guess{}) {
		return nil
	}
	// The snapshot may lack the last run's choice.
	stored, err := kube.Find[corev1.ConfigMap](ctx, in.API, in.Namespace, cluster.GuessName)
	if err != nil {
		return fmt.Errorf("read the cluster's address: %w", err)
	}
	var before, next cluster.Guess
	if stored != nil {
		before = cluster.GuessIn(stored.Data)
	}
	if sources.NeedsGuess() {
		next = nextGuess(ctx, in.Connect, before, sources)
	}
	if next == before {
		return nil
	}
	if err := storeGuess(ctx, in, stored, next); err != nil {
		return fmt.Errorf("store the cluster's address: %w", err)
	}
	if next.Server != "" && next.Server != before.Server {
		events.Emit(ctx, settings.Location(in.Platform), next.Warning().Note())
	}
	return nil
}

// nextGuess keeps an address for as long as it answers, listed or not, because a change reissues every credential.
func nextGuess(ctx context.Context, connect kube.Connector, before cluster.Guess, sources cluster.Sources) cluster.Guess {
	candidates, ca := sources.Candidates(), sources.CA()
	if before.Server != "" {
		if answers(ctx, connect, before.Server, ca) {
			return cluster.Guess{Server: before.Server}
		}
		// It gets a second try, beside the others.
		candidates = append([]string{before.Server}, candidates...)
	}
	answered := make([]bool, len(candidates))
	var trying sync.WaitGroup
	for i, server := range candidates {
		trying.Go(func() { answered[i] = answers(ctx, connect, server, ca) })
	}
	trying.Wait()
	if best := slices.Index(answered, true); best >= 0 {
		return cluster.Guess{Server: candidates[best]}
	}
	return cluster.Guess{Server: before.Server, Unanswered: len(candidates) > 0}
}

// answers sends no credential. The second name tells an API server from a kubelet, whose certificate can be from the same CA.
func answers(ctx context.Context, connect kube.Connector, server string, ca cluster.Bundle) bool {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	api, err := connect(kubeconfig.Login{Endpoint: cluster.Endpoint{Server: server, CA: ca}, AlsoNamed: cluster.InClusterName}.Config())
	if err != nil {
		return false
	}
	defer api.Close()
	_, err = api.Now(ctx)
	return err == nil
}

func storeGuess(ctx context.Context, in *binding.Input, stored *corev1.ConfigMap, guess cluster.Guess) error {
	switch {
	case stored == nil:
		return client.IgnoreAlreadyExists(in.API.Create(ctx, &corev1.ConfigMap{Data: guess.Data(), ObjectMeta: metav1.ObjectMeta{
			Namespace: in.Namespace, Name: cluster.GuessName, Labels: map[string]string{v1alpha1.LabelManagedBy: v1alpha1.ManagedBy},
		}}))
	case guess == cluster.Guess{}:
		return kube.Delete(ctx, in.API, stored)
	default:
		stored.Data = guess.Data()
		return in.API.Update(ctx, stored)
	}
}
