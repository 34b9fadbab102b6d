package node

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/latchkey-dev/latchkey/api/v1alpha1"
	"github.com/latchkey-dev/latchkey/internal/capability"
	"github.com/latchkey-dev/latchkey/internal/capability/node/join"
	"github.com/latchkey-dev/latchkey/internal/engine/credential"
	"github.com/latchkey-dev/latchkey/internal/engine/rotation"
	"github.com/latchkey-dev/latchkey/internal/issuer/bootstrap"
	"github.com/latchkey-dev/latchkey/internal/kube/annotation"
	"github.com/latchkey-dev/latchkey/internal/kube/naming"
	"github.com/latchkey-dev/latchkey/internal/kube/nodemanager"
	"github.com/latchkey-dev/latchkey/internal/report/reason"
	"github.com/latchkey-dev/latchkey/internal/source"
)

// wanted reports whether a NodeGroup asks for a token. A typing mistake must
// not revoke, so a group with one counts, and has a problem.
func wanted(group *unstructured.Unstructured) (bool, *reason.Problem) {
	nodeType, _, _ := unstructured.NestedString(group.Object, "spec", "nodeType")
	joinsByToken := slices.Contains([]string{"Static", "CloudStatic", "CloudPermanent"}, nodeType)
	asks, unreadable := annotation.Flag(group.GetAnnotations(), v1alpha1.AnnotationNodeToken, joinsByToken)
	return asks || unreadable != nil, unreadable
}

type nodeGroup struct {
	source.Object
	Node join.Node
}

func filterNodeGroup(object *unstructured.Unstructured) (nodeGroup, bool) {
	asks, unreadable := wanted(object)
	var spec struct {
		Spec struct {
			NodeTemplate join.Node `json:"nodeTemplate"`
		} `json:"spec"`
	}
	group := nodeGroup{Object: source.Of(object)}
	err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &spec)
	if err == nil {
		group.Node, err = spec.Spec.NodeTemplate.ForKubelet()
	}
	if err != nil {
		group.Problem = cmp.Or(group.Problem, reason.InvalidSpec.Because("correct spec.nodeTemplate: %v", err))
	}
	group.Problem = cmp.Or(unreadable, group.Problem)
	return group, asks && object.GetDeletionTimestamp() == nil
}

// request is a group's credential, apart from how it is published.
func (g nodeGroup) request(p *capability.Pass, desired rotation.Desired) credential.Request {
	extra := p.Settings.NodeTokens.ExtraGroups
	if p.NodeManager {
		extra = append(slices.Clone(extra), nodemanager.JoinGroup)
	}
	labels := map[string]string{v1alpha1.LabelNodeGroup: naming.Label(g.Name)}
	issuer := bootstrap.Issuer{API: p.API, Events: p.View.Events, Groups: join.Groups(g.Name, extra), Labels: labels}
	req := credential.Request{ID: p.ID(g.Source), Desired: desired, Issuer: issuer, Labels: labels}
	if p.Settings.Problem == nil {
		req.Identity = naming.Digest(issuer.Groups...)
	}
	return req
}
