package harness

import (
	"context"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"github.com/latchkey-dev/latchkey/internal/kube"
	"github.com/latchkey-dev/latchkey/internal/kube/secret"
	"github.com/latchkey-dev/latchkey/internal/settings"
)

// api is the fake cluster as a hook's own client sees it.
type api struct {
	client.Client
	cluster *Cluster
}

func (c *Cluster) api() kube.API {
	return api{cluster: c, Client: interceptor.NewClient(c.store, interceptor.Funcs{
		List: list,
		Create: func(ctx context.Context, store client.WithWatch, object client.Object, options ...client.CreateOption) error {
			switch review := object.(type) {
			case *authenticationv1.SelfSubjectReview:
				review.Status.UserInfo.Username = "the-hooks"
				return nil
			case *authenticationv1.TokenReview:
				review.Status.Authenticated = c.Accepts(review.Spec.Token, review.Spec.Audiences[0])
				return nil
			}
			c.stamp(object)
			return c.write(ctx, "create", object, func() error { return store.Create(ctx, object, options...) })
		},
		SubResourceCreate: func(ctx context.Context, _ client.Client, _ string, account, request client.Object, _ ...client.SubResourceCreateOption) error {
			return c.write(ctx, "token", account, func() error { return c.mint(account, request.(*authenticationv1.TokenRequest)) })
		},
		SubResourceUpdate: func(ctx context.Context, store client.Client, _ string, object client.Object, _ ...client.SubResourceUpdateOption) error {
			return c.write(ctx, "status", object, func() error { return store.Status().Update(ctx, object) })
		},
		SubResourcePatch: func(ctx context.Context, store client.Client, part string, object client.Object, patch client.Patch, _ ...client.SubResourcePatchOption) error {
			verb := map[string]string{"approval": "decide", "status": "status"}[part]
			return c.write(ctx, verb, object, func() error { return store.Status().Patch(ctx, object, patch) })
		},
		Update: func(ctx context.Context, store client.WithWatch, object client.Object, options ...client.UpdateOption) error {
			return c.write(ctx, "update", object, func() error { return store.Update(ctx, object, options...) })
		},
		Patch: func(ctx context.Context, store client.WithWatch, object client.Object, patch client.Patch, options ...client.PatchOption) error {
			// Hooks use server-side apply only to create, and the fake client has none.
			if patch == client.Apply {
				c.stamp(object)
				return c.write(ctx, "create", object, func() error { return store.Create(ctx, object) })
			}
			return c.write(ctx, "patch", object, func() error { return store.Patch(ctx, object, patch, options...) })
		},
		Delete: func(ctx context.Context, store client.WithWatch, object client.Object, options ...client.DeleteOption) error {
			return c.write(ctx, "delete", object, func() error {
				if _, isNamespace := object.(*corev1.Namespace); isNamespace {
					// This is as much of the namespace controller as tokens depend on.
					_ = store.DeleteAllOf(ctx, &corev1.ServiceAccount{}, client.InNamespace(object.GetName()))
				}
				return store.Delete(ctx, object, options...)
			})
		},
	})}
}

func (c *Cluster) write(ctx context.Context, verb string, object client.Object, do func() error) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := ctx.Err(); err != nil {
		return err
	}
	description := verb + " " + describe(object)
	if c.Refuse != nil {
		if err := c.Refuse(description); err != nil {
			return err
		}
	}
	if object.GetName() != settings.KeptName {
		c.Writes = append(c.Writes, description)
	}
	return do()
}

func (a api) Each(ctx context.Context, kind schema.GroupVersionKind, each kube.ObjectFunc, options ...client.ListOption) error {
	objects, err := kube.List(ctx, a, kind, options...)
	for i := 0; err == nil && i < len(objects); i++ {
		err = each(&objects[i])
	}
	return err
}

func (a api) Now(context.Context) (time.Time, error) { return a.cluster.now, nil }

func (a api) Version(context.Context) (string, error) { return a.cluster.Version, nil }

func (a api) Read(_ context.Context, path string) ([]byte, error) {
	return nil, apierrors.NewNotFound(schema.GroupResource{}, path)
}

func (a api) Anonymous() client.Reader { return a }

func (a api) SetRate(int) {}

func (a api) Close() {}

func (a api) CA() []byte { return nil }

func (a api) Login(_ context.Context, token secret.Value) error {
	if !a.cluster.LogsIn(token.Reveal()) {
		return apierrors.NewUnauthorized("Unauthorized")
	}
	return nil
}
