package remote

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"maps"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/latchkey-dev/latchkey/api/v1alpha1"
	"github.com/latchkey-dev/latchkey/internal/engine/account"
	"github.com/latchkey-dev/latchkey/internal/engine/record"
	"github.com/latchkey-dev/latchkey/internal/kube"
	"github.com/latchkey-dev/latchkey/internal/report/reason"
)

// annotationNonce is on a namespace that Latchkey has made. It proves that only until the ledger has the UID.
const annotationNonce = "latchkey.dev/nonce"

// ensureNamespace makes the source's namespace. Labels that cannot be put right are a lesser failure, which stops nothing.
func (s site) ensureNamespace(ctx context.Context, labels map[string]string) (labelErr, err error) {
	if s.link.byRenewer {
		s.List(record.Made{Ref: s.own(), UID: s.Target.NamespaceUID})
		if !maps.Equal(labels, s.Target.Labels) {
			labelErr = kubeconfigNeeded("changing namespaceLabels", s.link.kubeconfig)
		}
		return labelErr, nil
	}
	found, ours, err := s.findNamespace(ctx)
	switch {
	case err != nil:
		return nil, err
	case ours:
		return s.relabel(ctx, found, labels), nil
	case found == nil:
		return nil, s.createNamespace(ctx, labels)
	case found.DeletionTimestamp != nil:
		return nil, reason.Pending.Because("%s is being deleted in the target, and is made again after that", s.own())
	default:
		return nil, reason.GrantFailed.Because("%s exists in the target, and nothing shows that Latchkey made it. "+
			"Whoever did could use the accounts in it: delete it", s.own())
	}
}

// findNamespace returns whichever has the name. Unless that is Latchkey's and is staying, it removes
// the bindings, which would otherwise serve whoever makes accounts of the same names.
func (s site) findNamespace(ctx context.Context) (found *corev1.Namespace, ours bool, err error) {
	if found, err = kube.Find[corev1.Namespace](ctx, s.link, "", s.namespace); err != nil {
		return nil, false, err
	}
	if found != nil && s.Target.Nonce != "" && found.Annotations[annotationNonce] == s.Target.Nonce {
		s.Target.NamespaceUID, s.Target.Nonce = found.UID, ""
	}
	made := found != nil && found.UID == s.Target.NamespaceUID
	if made && found.DeletionTimestamp == nil {
		s.List(record.Made{Ref: s.own(), UID: found.UID})
		return found, true, nil
	}
	for _, listed := range s.Made {
		if listed.Ref == s.own() || (listed.Namespace == s.namespace && !made) {
			s.Forget(listed.Ref)
		}
	}
	if err = s.Remove(ctx, s.link, account.Everything); err == nil {
		s.Target.Renewer, s.Target.Grantable, s.Target.Swept = "", nil, s.inUse
	}
	return found, false, err
}

func (s site) createNamespace(ctx context.Context, labels map[string]string) error {
	// The nonce is stored first, so that the namespace is known again if the answer is lost.
	s.Target.Nonce = cmp.Or(s.Target.Nonce, rand.Text())
	s.List(record.Made{Ref: s.own()})
	if err := s.Save(ctx); err != nil {
		return err
	}
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: s.namespace, Annotations: map[string]string{annotationNonce: s.Target.Nonce}}}
	s.label(namespace, labels)
	err := s.link.Create(ctx, namespace)
	if kube.Refused(err) {
		s.Forget(s.own())
		return fmt.Errorf("cannot make %s, for which spec.target.namespaceLabels gives any labels that the target demands: %w", s.own(), err)
	} else if err != nil {
		return err
	}
	s.Target.NamespaceUID, s.Target.Nonce, s.Target.Labels = namespace.UID, "", labels
	s.List(record.Made{Ref: s.own(), UID: namespace.UID})
	return nil
}

func (s site) relabel(ctx context.Context, namespace *corev1.Namespace, labels map[string]string) error {
	before := namespace.DeepCopy()
	if s.label(namespace, labels); !equality.Semantic.DeepEqual(before, namespace) {
		if err := s.link.Update(ctx, namespace); err != nil {
			return fmt.Errorf("cannot label %s: %w", s.own(), err)
		}
	}
	s.Target.Labels = labels
	return nil
}

func (s site) label(namespace *corev1.Namespace, labels map[string]string) {
	s.Source.Mark(&namespace.ObjectMeta)
	namespace.Labels[v1alpha1.LabelAccount] = string(s.Capability)
	for key := range s.Target.Labels {
		delete(namespace.Labels, key)
	}
	maps.Copy(namespace.Labels, labels)
}
