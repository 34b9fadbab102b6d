package satoken

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/latchkey-dev/latchkey/api/v1alpha1"
	"github.com/latchkey-dev/latchkey/internal/engine/account"
	"github.com/latchkey-dev/latchkey/internal/engine/batch"
	"github.com/latchkey-dev/latchkey/internal/engine/credential"
	"github.com/latchkey-dev/latchkey/internal/engine/record"
	"github.com/latchkey-dev/latchkey/internal/kube"
)

// AnnotationRecord is the UID of the record that an anchor stands for.
const AnnotationRecord = "latchkey.dev/record-uid"

// Anchors are for accounts that are not in their records' namespace. A token can be
// bound only to a Secret beside its account, so an empty one of the same name stands in
// for each record. Nothing is believed of it, and it is deleted before its record is.
type Anchors struct {
	API       kube.API
	Namespace string
}

// Issuer makes an account's tokens.
func (a Anchors) Issuer(of account.ID) credential.Issuer {
	return anchored{Issuer{API: a.API, Account: of}, a}
}

type anchored struct {
	Issuer
	anchors Anchors
}

func (i anchored) Issue(ctx context.Context, rec record.Stored, now time.Time, ttl time.Duration) (credential.Token, error) {
	bound, err := i.anchors.ensure(ctx, rec)
	if err != nil {
		return credential.Token{}, fmt.Errorf("cannot write Secret %s/%s: %w", i.anchors.Namespace, rec.RecordName(), err)
	}
	return i.IssueBound(ctx, bound.Name, bound.UID, now, ttl)
}

// ensure replaces the anchor of an earlier record, whose tokens must not live on.
func (a Anchors) ensure(ctx context.Context, rec record.Stored) (*corev1.Secret, error) {
	found, err := a.find(ctx, rec.RecordName())
	if err != nil || (found != nil && found.DeletionTimestamp == nil && AnchorOf(found).Record == rec.UID) {
		return found, err
	}
	if found != nil {
		if err := kube.Destroy(ctx, a.API, found); err != nil {
			return nil, err
		}
	}
	made := &corev1.Secret{Type: account.AnchorType, ObjectMeta: metav1.ObjectMeta{
		Namespace: a.Namespace, Name: rec.RecordName(),
		Labels:      map[string]string{v1alpha1.LabelAnchor: string(rec.Capability)},
		Annotations: map[string]string{AnnotationRecord: string(rec.UID)},
	}}
	rec.Source.Mark(&made.ObjectMeta)
	rec.Source.Own(&made.ObjectMeta)
	return made, a.API.Create(ctx, made)
}

// find returns nil for a Secret of any other type.
func (a Anchors) find(ctx context.Context, name string) (*corev1.Secret, error) {
	found, err := kube.Find[corev1.Secret](ctx, a.API, a.Namespace, name)
	if found == nil || !(record.Ownership{Type: account.AnchorType}).Covers(found) {
		return nil, err
	}
	return found, nil
}

// Revoke kills every token of a record.
func (a Anchors) Revoke(ctx context.Context, rec record.Stored) error {
	found, err := a.find(ctx, rec.RecordName())
	if found == nil {
		return err
	}
	return kube.Destroy(ctx, a.API, found)
}

// Anchor is what a snapshot knows of an anchor.
type Anchor struct {
	Name   string
	Record types.UID
}

// AnchorOf reads an anchor's metadata.
func AnchorOf(object metav1.Object) Anchor {
	return Anchor{Name: object.GetName(), Record: types.UID(object.GetAnnotations()[AnnotationRecord])}
}

// Sweep returns a job to delete each anchor whose record someone else has deleted.
func (a Anchors) Sweep(view *credential.View, seen []Anchor) (jobs []batch.Job) {
	for _, anchor := range seen {
		if rec := view.Records[record.Place{Namespace: view.Namespace, Name: anchor.Name}]; rec != nil && rec.UID == anchor.Record {
			continue
		}
		jobs = append(jobs, batch.Job{Priority: batch.Revocation, Do: func(ctx context.Context) {
			if err := a.removeIfOrphaned(ctx, view.Namespace, anchor.Name); err != nil {
				view.Log.Warn("could not delete an anchor that has no record, and will try again", "name", anchor.Name, "error", err)
			}
		}})
	}
	return jobs
}

func (a Anchors) removeIfOrphaned(ctx context.Context, recordNamespace, name string) error {
	// The anchor is read first: its record was stored before it was made.
	found, err := a.find(ctx, name)
	if found == nil {
		return err
	}
	rec, err := kube.Find[corev1.Secret](ctx, a.API, recordNamespace, name)
	if err != nil || (rec != nil && rec.UID == AnchorOf(found).Record) {
		return err
	}
	return kube.Destroy(ctx, a.API, found)
}
