package deckhouse

import (
	"context"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
)

const releaseExists = "modules.deckhouse.io/release-exists"

// moduleObject is Latchkey's object of one of the kinds that describe a module.
func moduleObject(kind string) *unstructured.Unstructured {
	object := &unstructured.Unstructured{}
	object.SetAPIVersion("deckhouse.io/v1alpha1")
	object.SetKind(kind)
	object.SetName("latchkey")
	return object
}

// find returns nil, and no error, if there is no such object.
func find(ctx context.Context, api client.Reader, kind string) (*unstructured.Unstructured, error) {
	object := moduleObject(kind)
	if err := api.Get(ctx, client.ObjectKeyFromObject(object), object); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return object, nil
}

// ModuleEnabled reports whether a ModuleConfig enables Latchkey.
func ModuleEnabled(ctx context.Context, api client.Reader) (bool, error) {
	config, err := find(ctx, api, "ModuleConfig")
	if config == nil {
		return false, err
	}
	enabled, _, err := unstructured.NestedBool(config.Object, "spec", "enabled")
	return enabled, err
}

// ScanSource is one turn of the controller of ModuleSources. It makes the Module and its release once
// the source's repo has published one, and holds a deleted source until that release is gone.
func ScanSource(ctx context.Context, api client.Client, published func(repo string) bool) error {
	// The manual deletes the source and then the release. Read in that same order,
	// the two could look like a live source with no release, which would get a new one.
	if release, err := find(ctx, api, "ModuleRelease"); release != nil || err != nil {
		return err
	}
	source, err := find(ctx, api, "ModuleSource")
	if source == nil {
		return err
	}
	if source.GetDeletionTimestamp() != nil {
		controllerutil.RemoveFinalizer(source, releaseExists)
		return api.Update(ctx, source)
	}
	repo, _, err := unstructured.NestedString(source.Object, "spec", "registry", "repo")
	if err != nil || !published(repo) {
		return err
	}
	controllerutil.AddFinalizer(source, releaseExists)
	if err := api.Update(ctx, source); err != nil {
		return err
	}
	if err := api.Create(ctx, moduleObject("Module")); client.IgnoreAlreadyExists(err) != nil {
		return err
	}
	release := moduleObject("ModuleRelease")
	release.SetLabels(map[string]string{"module": "latchkey", "source": "latchkey"})
	return api.Create(ctx, release)
}
