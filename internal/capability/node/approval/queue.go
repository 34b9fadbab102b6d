package approval

import (
	"cmp"
	"context"
	"slices"
	"time"

	certificatesv1 "k8s.io/api/certificates/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/latchkey-dev/latchkey/internal/capability/node/join"
	"github.com/latchkey-dev/latchkey/internal/kube"
	"github.com/latchkey-dev/latchkey/internal/report/reason"
)

// A token has at most maxPerToken requests that are waiting, or were decided within the window.
const (
	maxPerToken = 200
	floodWindow = time.Minute
)

// Signer selects the requests that a join token can make.
var Signer = map[string]string{"spec.signerName": certificatesv1.KubeAPIServerClientKubeletSignerName}

// Kind is that of a CSR.
var Kind = certificatesv1.SchemeGroupVersion.WithKind("CertificateSigningRequest")

// List returns the requests of join tokens, and the claims of all. It keeps nothing that a requester can pad.
func List(ctx context.Context, api kube.API, now time.Time) (requests []CSR, claims Claims, err error) {
	claims = Claims{}
	err = api.Each(ctx, Kind, func(object *unstructured.Unstructured) error {
		var request CSR
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &request); err != nil {
			return err
		}
		claims.note(&request, now)
		if slices.Contains(request.Spec.Groups, join.Group) {
			request.ObjectMeta = metav1.ObjectMeta{Name: request.Name, ResourceVersion: request.ResourceVersion, CreationTimestamp: request.CreationTimestamp}
			if request.Status.Certificate = nil; !Pending(&request) {
				request.Spec.Request = nil
			}
			requests = append(requests, request)
		}
		return nil
	}, client.MatchingFields(Signer))
	return requests, claims, err
}

// Pending reports whether a request is undecided, and one that the policy keeps other approvers from.
func Pending(request *CSR) bool {
	return slices.Contains(request.Spec.Groups, join.Group) && !slices.ContainsFunc(request.Status.Conditions, isVerdict)
}

func isVerdict(c certificatesv1.CertificateSigningRequestCondition) bool {
	return c.Type == certificatesv1.CertificateApproved || c.Type == certificatesv1.CertificateDenied
}

// queue is the pending requests of one token, oldest first.
type queue struct {
	waiting, excess []*CSR
}

// queues sorts the pending requests by their user. Denials for excess do not
// count towards the limit, so a token serves its group again a minute after a flood.
func queues(requests []CSR, now time.Time) map[string]*queue {
	var pending []*CSR
	used := map[string]int{}
	for i := range requests {
		request := &requests[i]
		counts := func(c certificatesv1.CertificateSigningRequestCondition) bool {
			return isVerdict(c) && c.Reason != string(reason.TooManyRequests) && now.Sub(c.LastUpdateTime.Time) < floodWindow
		}
		if Pending(request) {
			pending = append(pending, request)
		} else if slices.ContainsFunc(request.Status.Conditions, counts) {
			used[request.Spec.Username]++
		}
	}
	slices.SortFunc(pending, func(a, b *CSR) int {
		return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
	})
	byUser := map[string]*queue{}
	for _, request := range pending {
		user := request.Spec.Username
		if byUser[user] == nil {
			byUser[user] = &queue{}
		}
		if q := byUser[user]; used[user]+len(q.waiting) < maxPerToken {
			q.waiting = append(q.waiting, request)
		} else {
			q.excess = append(q.excess, request)
		}
	}
	return byUser
}
