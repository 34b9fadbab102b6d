package remote

import (
	"net/http"
	"sync/atomic"
)

// fuse fails every request after one that got no answer, so that a target
// which hangs halfway through a visit costs one time-out and not many.
type fuse struct {
	next  http.RoundTripper
	blown atomic.Pointer[error]
}

func (f *fuse) RoundTrip(request *http.Request) (*http.Response, error) {
	if err := f.blown.Load(); err != nil {
		return nil, *err
	}
	response, err := f.next.RoundTrip(request)
	if err != nil {
		f.blown.Store(&err)
	}
	return response, err
}

// WrappedRoundTripper lets idle connections be closed.
func (f *fuse) WrappedRoundTripper() http.RoundTripper { return f.next }
