package main

import (
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/latchkey-dev/latchkey/api/v1alpha1"
	"github.com/latchkey-dev/latchkey/internal/capability/workload"
	"github.com/latchkey-dev/latchkey/internal/engine/record"
	"github.com/latchkey-dev/latchkey/testing/controlplane"
)

const (
	paddedMiB = 500
	// An object's annotations may have 256 KiB together.
	annotationKiB = 250
)

var annotationPadding = strings.Repeat("x", annotationKiB<<10)

// padded measures what 500 MiB of one sort of a tenant's objects add, as they arrive and at the next start.
func padded(what string, kib int, object func(i int) client.Object) func(*bench) {
	return func(b *bench) {
		b.tenant("padded")
		b.nodeGroup(0)
		b.await(func() bool { return len(b.published) > 0 })
		holder, joins := b.joinHolder(), 0
		peak := func() int {
			// A join has Latchkey list the certificate requests.
			joins++
			b.join(holder, name(joins))
			time.Sleep(10 * time.Second)
			return b.latchkey.PeakMiB()
		}
		without := peak()
		for i := range paddedMiB << 10 / kib {
			must(b.Create(b.ctx, object(i)))
		}
		running := peak()
		must(b.latchkey.Terminate())
		b.start()
		report(fmt.Sprintf("%d MiB of %s", paddedMiB, what), "under 100 MiB more", "%+d MiB as they arrive, %+d MiB at a start", running-without, peak()-without)
	}
}

// paddedSecret has as long a state as is kept.
func paddedSecret(i int) client.Object {
	return &corev1.Secret{
		Type: record.Type, Data: map[string][]byte{"padding": []byte(strings.Repeat("x", 1000<<10))},
		ObjectMeta: metav1.ObjectMeta{
			Namespace: "padded", Name: name(i), Annotations: map[string]string{record.AnnotationState: annotationPadding[:record.MaxTenantState]},
			Labels: map[string]string{v1alpha1.LabelRecord: "workload", v1alpha1.LabelCredential: "workload"},
		},
	}
}

// paddedAccount also has as long a consent as is kept.
func paddedAccount(i int) client.Object {
	return &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: "padded", Name: name(i), Annotations: map[string]string{
		"latchkey.dev/padding": annotationPadding[workload.MaxConsent:], v1alpha1.AnnotationWorkloadGroups: annotationPadding[:workload.MaxConsent],
	}}}
}

// paddedRole has the label by which addon-operator watches what Helm has rendered.
func paddedRole(i int) client.Object {
	return &rbacv1.Role{ObjectMeta: metav1.ObjectMeta{
		Namespace: "padded", Name: name(i), Labels: map[string]string{"heritage": "addon-operator"}, Annotations: map[string]string{"padding": annotationPadding},
	}}
}

func paddedRequest(i int) client.Object {
	request, err := controlplane.KubeletRequest(fmt.Sprint("padded", i), "padded")
	must(err)
	request.Spec.Request = append(request.Spec.Request, strings.Repeat("x", 1000<<10)...)
	return request
}
