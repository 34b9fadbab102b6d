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
func (s inTarget) ensureNamespace(ctx context.Context, labels map[string]string) (labelErr, err error) {
	if s.conn.byRenewer {
		s.Track(record.Made{Ref: s.own(), UID: s.Remote.NamespaceUID})
		if !maps.Equal(labels, s.Remote.Labels) {
			labelErr = kubeconfigNeeded("changing namespaceLabels", s.conn.kubeconfig)
		}
		return labelErr, nil
	}
	found, ours, err := s.checkNamespace(ctx)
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

// checkNamespace returns whichever has the name. Unless that is Latchkey's and is staying, it removes
// the bindings, which would otherwise serve whoever makes accounts of the same names.
func (s inTarget) checkNamespace(ctx context.Context) (found *corev1.Namespace, ours bool, err error) {
	if found, err = kube.Find[corev1.Namespace](ctx, s.conn, "", s.namespace); err != nil {
		return nil, false, err
	}
	if found != nil && s.Remote.Nonce != "" && found.Annotations[annotationNonce] == s.Remote.Nonce {
		s.Remote.NamespaceUID, s.Remote.Nonce = found.UID, ""
	}
	made := found != nil && record.Ownership{UID: s.Remote.NamespaceUID}.Covers(found)
	if made && found.DeletionTimestamp == nil {
		s.Track(record.Made{Ref: s.own(), UID: found.UID})
		return found, true, nil
	}
	for _, listed := range s.Made {
		if listed.Ref == s.own() || (listed.Namespace == s.namespace && !made) {
			s.Untrack(listed.Ref)
		}
	}
	if err = s.DeleteObjects(ctx, s.conn, account.Everything); err == nil {
		s.Remote.Renewer, s.Remote.Grantable, s.Remote.Swept = "", nil, s.inUse
	}
	return found, false, err
}

func (s inTarget) createNamespace(ctx context.Context, labels map[string]string) error {
	// The nonce is stored first, so that the namespace is known again if the answer is lost.
	s.Remote.Nonce = cmp.Or(s.Remote.Nonce, rand.Text())
	s.Track(record.Made{Ref: s.own()})
	if err := s.Save(ctx); err != nil {
		return err
	}
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: s.namespace, Annotations: map[string]string{annotationNonce: s.Remote.Nonce}}}
	s.label(namespace, labels)
	err := s.conn.Create(ctx, namespace)
	if kube.Refused(err) {
		s.Untrack(s.own())
		return fmt.Errorf("cannot make %s, for which spec.target.namespaceLabels gives any labels that the target demands: %w", s.own(), err)
	} else if err != nil {
		return err
	}
	s.Remote.NamespaceUID, s.Remote.Nonce, s.Remote.Labels = namespace.UID, "", labels
	s.Track(record.Made{Ref: s.own(), UID: namespace.UID})
	return nil
}

func (s inTarget) relabel(ctx context.Context, namespace *corev1.Namespace, labels map[string]string) error {
	before := namespace.DeepCopy()
	if s.label(namespace, labels); !equality.Semantic.DeepEqual(before, namespace) {
		if err := s.conn.Update(ctx, namespace); err != nil {
			return fmt.Errorf("cannot label %s: %w", s.own(), err)
		}
	}
	s.Remote.Labels = labels
	return nil
}

func (s inTarget) label(namespace *corev1.Namespace, labels map[string]string) {
	s.Source.Mark(&namespace.ObjectMeta)
	namespace.Labels[v1alpha1.LabelAccount] = string(s.Capability)
	for key := range s.Remote.Labels {
		delete(namespace.Labels, key)
	}
	maps.Copy(namespace.Labels, labels)
}
