// Package inforce finds the settings that Latchkey goes by: the given ones, or after
// a mistake the last good ones. It imports the client, and no SDK.
package inforce

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/latchkey-dev/latchkey/api/v1alpha1"
	"github.com/latchkey-dev/latchkey/internal/kube"
	"github.com/latchkey-dev/latchkey/internal/settings"
	"github.com/latchkey-dev/latchkey/internal/settings/schema"
)

// Of is the given settings, or else the last good ones. With neither, it is what can be used of those given.
func Of(given settings.Settings, kept settings.Kept, rules settings.Rules) settings.Settings {
	if given.Mistake == nil || kept.Good == "" {
		return given
	}
	// This adds the defaults of settings that are newer than those kept.
	good := schema.Check([]byte(kept.Good), rules)
	if good.Mistake != nil {
		return given
	}
	good.Off = given.Off
	return good
}

// Settle is Of for a hook, given what its snapshot has of the kept settings. Whichever hook first sees
// valid ones keeps them before it acts, so that a mistake which follows at once cannot bring older ones back.
func Settle(ctx context.Context, api client.Client, log *slog.Logger, given settings.Settings, seen settings.Kept, rules settings.Rules) (settings.Settings, error) {
	if given.Mistake == nil && seen == seen.After(given) {
		return given, nil
	}
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	stored, err := kube.Find[corev1.ConfigMap](ctx, api, rules.Namespace, settings.KeptName)
	if err != nil && given.Mistake != nil {
		return given, fmt.Errorf("read the last good settings: %w", err)
	}
	kept := settings.KeptIn(stored)
	if next := kept.After(given); err == nil && next != kept {
		err = keep(ctx, api, rules.Namespace, stored, next)
	}
	// In Deckhouse the namespace comes only with the first Helm run.
	if client.IgnoreNotFound(err) != nil && !kube.Stale(err) {
		log.Warn("could not keep the settings, and will try again", "error", err)
	}
	return Of(given, kept, rules), nil
}

func keep(ctx context.Context, api client.Writer, namespace string, stored *corev1.ConfigMap, next settings.Kept) error {
	if stored != nil {
		stored.Data = next.Data()
		return api.Update(ctx, stored)
	}
	return api.Create(ctx, &corev1.ConfigMap{Data: next.Data(), ObjectMeta: metav1.ObjectMeta{
		Namespace: namespace, Name: settings.KeptName, Labels: map[string]string{v1alpha1.LabelManagedBy: v1alpha1.ManagedBy},
	}})
}
