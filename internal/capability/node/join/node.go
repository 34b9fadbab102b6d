package join

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"
)

// Node is the labels and taints with which a kubelet registers, and the annotations that it adds afterwards.
type Node struct {
	Labels      map[string]string `json:"labels,omitempty"`
	Taints      []corev1.Taint    `json:"taints,omitempty"`
	Annotations map[string]string `json:"annotations,omitempty"`
}

// kubeletLabels are the only labels under kubernetes.io and k8s.io, apart from
// two whole prefixes, that a kubelet starts with.
var kubeletLabels = sets.New(
	corev1.LabelHostname, corev1.LabelOSStable, corev1.LabelArchStable, "beta.kubernetes.io/os", "beta.kubernetes.io/arch",
	corev1.LabelTopologyZone, corev1.LabelTopologyRegion, corev1.LabelFailureDomainBetaZone, corev1.LabelFailureDomainBetaRegion,
	corev1.LabelInstanceType, corev1.LabelInstanceTypeStable,
)

// ForKubelet drops the labels that a kubelet may not set. It refuses what
// Kubernetes would, since the rest ends up in the kubelet's command line.
func (n Node) ForKubelet() (Node, error) {
	allowed := Node{Labels: map[string]string{}, Annotations: n.Annotations}
	for _, key := range slices.Sorted(maps.Keys(n.Annotations)) {
		if err := checkPair("annotation", strings.ToLower(key), ""); err != nil {
			return Node{}, err
		}
	}
	if err := apivalidation.ValidateAnnotationsSize(n.Annotations); err != nil {
		return Node{}, err
	}
	for _, key := range slices.Sorted(maps.Keys(n.Labels)) {
		if err := checkPair("label", key, n.Labels[key]); err != nil {
			return Node{}, err
		}
		if kubeletMaySet(key) {
			allowed.Labels[key] = n.Labels[key]
		}
	}
	effects := []corev1.TaintEffect{corev1.TaintEffectNoSchedule, corev1.TaintEffectPreferNoSchedule, corev1.TaintEffectNoExecute}
	for _, taint := range n.Taints {
		if err := checkPair("taint", taint.Key, taint.Value); err != nil {
			return Node{}, err
		}
		if !slices.Contains(effects, taint.Effect) {
			return Node{}, fmt.Errorf("taint %q needs one of the effects %v", taint.Key, effects)
		}
		allowed.Taints = append(allowed.Taints, corev1.Taint{Key: taint.Key, Value: taint.Value, Effect: taint.Effect})
	}
	return allowed, nil
}

func checkPair(what, key, value string) error {
	if faults := append(validation.IsQualifiedName(key), validation.IsValidLabelValue(value)...); len(faults) > 0 {
		return fmt.Errorf("%s %q is invalid: %s", what, key, faults[0])
	}
	return nil
}

func kubeletMaySet(key string) bool {
	prefix, _, prefixed := strings.Cut(key, "/")
	under := func(domain string) bool { return prefixed && strings.HasSuffix("."+prefix, "."+domain) }
	reserved := under("kubernetes.io") || under("k8s.io")
	return !reserved || kubeletLabels.Has(key) || under(corev1.LabelNamespaceSuffixKubelet) || under(corev1.LabelNamespaceSuffixNode)
}

// String is the same for equal nodes, on every run.
func (n Node) String() string {
	text := labels.Set(n.Labels).String()
	for _, taint := range n.Taints {
		text += " " + taint.ToString()
	}
	return text + n.annotationsJSON()
}

// annotationsJSON is empty if there are none.
func (n Node) annotationsJSON() string {
	if len(n.Annotations) == 0 {
		return ""
	}
	// A map of strings always encodes.
	encoded, _ := json.Marshal(n.Annotations)
	return string(encoded)
}
