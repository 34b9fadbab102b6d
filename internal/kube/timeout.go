package kube

import (
	"context"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"
)

// WithTimeout bounds each read and write, for work that as a whole may take much longer.
func WithTimeout(api API, timeout time.Duration) API { return timed{api, timeout} }

type timed struct {
	API
	timeout time.Duration
}

func (t timed) within(ctx context.Context, request func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, t.timeout)
	defer cancel()
	return request(ctx)
}

func (t timed) Get(ctx context.Context, key client.ObjectKey, object client.Object, options ...client.GetOption) error {
	return t.within(ctx, func(ctx context.Context) error { return t.API.Get(ctx, key, object, options...) })
}

func (t timed) Create(ctx context.Context, object client.Object, options ...client.CreateOption) error {
	return t.within(ctx, func(ctx context.Context) error { return t.API.Create(ctx, object, options...) })
}

func (t timed) Update(ctx context.Context, object client.Object, options ...client.UpdateOption) error {
	return t.within(ctx, func(ctx context.Context) error { return t.API.Update(ctx, object, options...) })
}

func (t timed) Patch(ctx context.Context, object client.Object, patch client.Patch, options ...client.PatchOption) error {
	return t.within(ctx, func(ctx context.Context) error { return t.API.Patch(ctx, object, patch, options...) })
}

func (t timed) Delete(ctx context.Context, object client.Object, options ...client.DeleteOption) error {
	return t.within(ctx, func(ctx context.Context) error { return t.API.Delete(ctx, object, options...) })
}

func (t timed) Now(ctx context.Context) (now time.Time, err error) {
	err = t.within(ctx, func(ctx context.Context) (err error) {
		now, err = t.API.Now(ctx)
		return err
	})
	return now, err
}
