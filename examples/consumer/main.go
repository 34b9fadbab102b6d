// Command consumer is the least that a vendor's controller does with
// Registrations. It calls no vendor, and prints where a real one would.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/config"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/latchkey-dev/latchkey/api/v1alpha1"
)

const finalizer = "vendor.example.com/deregister"

func main() {
	v1alpha1.AddToScheme(scheme.Scheme)
	api, err := client.New(config.GetConfigOrDie(), client.Options{})
	if err != nil {
		log.Fatal(err)
	}
	for range time.Tick(time.Second) {
		var list v1alpha1.RegistrationList
		err := api.List(context.Background(), &list)
		for i := range list.Items {
			err = errors.Join(err, reconcile(context.Background(), api, &list.Items[i]))
		}
		if err != nil {
			log.Print(err)
		}
	}
}

func reconcile(ctx context.Context, api client.Client, registration *v1alpha1.Registration) error {
	proof, err := proofOf(ctx, api, registration.Spec)
	switch {
	case err != nil:
		return err
	case registration.DeletionTimestamp != nil:
		// The finalizer has kept the Secrets in place for this.
		fmt.Printf("deregistering %s with %d bytes of proof\n", registration.Name, len(proof))
		controllerutil.RemoveFinalizer(registration, finalizer)
		return api.Update(ctx, registration)
	case controllerutil.AddFinalizer(registration, finalizer):
		return api.Update(ctx, registration)
	}
	registered := metav1.Condition{Type: "Registered", Status: metav1.ConditionTrue, Reason: "Accepted"}
	if len(proof) == 0 {
		registered.Status, registered.Reason = metav1.ConditionFalse, "AwaitingCertificate"
	}
	if !meta.SetStatusCondition(&registration.Status.Conditions, registered) {
		return nil
	}
	fmt.Printf("%s: %s\n", registration.Name, registered.Reason)
	return api.Status().Update(ctx, registration)
}

// proofOf is the code when online, and the certificate, if it has come, when offline.
func proofOf(ctx context.Context, api client.Reader, spec v1alpha1.RegistrationSpec) ([]byte, error) {
	ref, key := spec.OfflineRegistrationCertificateSecretRef, v1alpha1.KeyCertificate
	if spec.Mode == v1alpha1.Online && spec.RegistrationRequest != nil {
		ref, key = spec.RegistrationRequest.RegistrationCodeSecretRef, v1alpha1.KeyRegCode
	}
	if ref == nil {
		return nil, nil
	}
	var secret corev1.Secret
	err := api.Get(ctx, client.ObjectKey{Namespace: ref.Namespace, Name: ref.Name}, &secret)
	return secret.Data[key], err
}
