package inventory

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/latchkey-dev/latchkey/internal/kube"
	"github.com/latchkey-dev/latchkey/internal/kube/cluster"
	"github.com/latchkey-dev/latchkey/internal/report/reason"
	"github.com/latchkey-dev/latchkey/internal/settings"
	"github.com/latchkey-dev/latchkey/internal/settings/inforce"
	"github.com/latchkey-dev/latchkey/internal/settings/schema"
)

// Given is the settings where users write them: a ConfigMap, or in Deckhouse a ModuleConfig.
type Given struct {
	// Text is YAML, as it is stored.
	Text []byte
	// Checked has any Mistake, and InForce is what Latchkey goes by.
	Checked, InForce settings.Settings
	// Kept is what Latchkey has noted of them.
	Kept settings.Kept

	// Object is the one that holds them.
	Object *unstructured.Unstructured
}

func (r Reader) kept(ctx context.Context) (settings.Kept, error) {
	stored, err := kube.Find[corev1.ConfigMap](ctx, r.API, r.Home, settings.KeptName)
	return settings.KeptIn(stored), err
}

// Settings reads the settings. What Latchkey has noted of them is used if the user may read it.
func (r Reader) Settings(ctx context.Context) (given Given, err error) {
	rules := r.Rules()
	if given.Kept, err = r.kept(ctx); err != nil && !apierrors.IsForbidden(err) {
		return given, err
	}
	location := settings.Location(rules.Platform)
	given.Object = &unstructured.Unstructured{}
	given.Object.SetGroupVersionKind(location.GroupVersionKind())
	if err := r.API.Get(ctx, client.ObjectKey{Namespace: location.Namespace, Name: location.Name}, given.Object); err != nil {
		return given, fmt.Errorf("read the settings in %s %s: %w", location.Kind, location.Name, err)
	}
	if location.Kind == kube.ConfigMap.Kind {
		data, _, _ := unstructured.NestedStringMap(given.Object.Object, "data")
		given.Text, given.Checked = []byte(data[settings.Module]), schema.CheckConfigMap(data, given.Kept.Off, rules)
	} else {
		if section, found, _ := unstructured.NestedMap(given.Object.Object, "spec", "settings"); found {
			given.Text, err = yaml.Marshal(section)
		}
		given.Checked = schema.Check(given.Text, rules)
	}
	given.InForce = inforce.Of(given.Checked, given.Kept, rules)
	return given, err
}

// Mistake is what is wrong with the settings, if anything. It does not wait for Latchkey to notice.
func (r Reader) Mistake(ctx context.Context) (string, error) {
	given, err := r.Settings(ctx)
	mistake := given.Kept.Mistake
	if err == nil {
		mistake = ptr.Deref(given.Checked.Mistake, reason.Problem{}).Message
	}
	return mistake, client.IgnoreNotFound(err)
}

// AddressGuess is the address that Latchkey has chosen for want of a setting. It is zero if there was no need.
func (r Reader) AddressGuess(ctx context.Context) (cluster.Guess, error) {
	stored, err := kube.Find[corev1.ConfigMap](ctx, r.API, r.Home, cluster.GuessName)
	if stored == nil {
		return cluster.Guess{}, err
	}
	return cluster.GuessIn(stored.Data), nil
}

// deployers are the field managers of the tools that put back what they have applied.
var deployers = []string{"helm", "helm-controller", "kustomize-controller", "argocd-controller", "argocd-application-controller"}

// Deployer names the tool that has written the settings, if it is one that would undo an edit.
func (g Given) Deployer() string {
	for _, entry := range g.Object.GetManagedFields() {
		var fields struct {
			Data map[string]struct{} `json:"f:data"`
			Spec map[string]struct{} `json:"f:spec"`
		}
		if !slices.Contains(deployers, entry.Manager) || entry.FieldsV1 == nil || json.Unmarshal(entry.FieldsV1.Raw, &fields) != nil {
			continue
		}
		_, inConfigMap := fields.Data["f:"+settings.Module]
		if _, inModuleConfig := fields.Spec["f:settings"]; inConfigMap || inModuleConfig {
			return entry.Manager
		}
	}
	return ""
}
