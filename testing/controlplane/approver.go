package controlplane

import (
	"context"
	"sync"
	"time"

	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
)

// Approver is the worst that another approver could be. It approves every pending
// certificate request unread, and a refusal ends its pass, which it then begins again.
type Approver struct {
	refusals sync.Map
}

// StartApprover runs one as this user, with this reason on its approvals, until ctx ends.
func (p *Plane) StartApprover(ctx context.Context, user, reason string) (*Approver, error) {
	clients, err := kubernetes.NewForConfig(p.ConfigAs(user))
	if err != nil {
		return nil, err
	}
	requests := informers.NewSharedInformerFactory(clients, 0).Certificates().V1().CertificateSigningRequests()
	// Being woken for each request lets it win a race with a hook's queue.
	arrived := make(chan struct{}, 1)
	_, err = requests.Informer().AddEventHandler(cache.ResourceEventHandlerFuncs{AddFunc: func(any) {
		select {
		case arrived <- struct{}{}:
		default:
		}
	}})
	go requests.Informer().Run(ctx.Done())

	a := &Approver{}
	go func() {
		for ctx.Err() == nil {
			all, _ := requests.Lister().List(labels.Everything())
			a.pass(ctx, clients, all, reason)
			select {
			case <-arrived:
			case <-time.After(500 * time.Millisecond):
			}
		}
	}()
	return a, err
}

func (a *Approver) pass(ctx context.Context, clients kubernetes.Interface, all []*certificatesv1.CertificateSigningRequest, reason string) {
	for _, request := range all {
		if len(request.Status.Conditions) > 0 {
			continue
		}
		approved := request.DeepCopy()
		approved.Status.Conditions = []certificatesv1.CertificateSigningRequestCondition{
			{Type: certificatesv1.CertificateApproved, Status: corev1.ConditionTrue, Reason: reason},
		}
		if _, err := clients.CertificatesV1().CertificateSigningRequests().UpdateApproval(ctx, request.Name, approved, metav1.UpdateOptions{}); err != nil {
			if apierrors.IsForbidden(err) {
				a.refusals.Store(request.Name, true)
			}
			return
		}
	}
}

// Refused reports whether its approval of a request has been forbidden.
func (a *Approver) Refused(request string) bool {
	_, refused := a.refusals.Load(request)
	return refused
}
