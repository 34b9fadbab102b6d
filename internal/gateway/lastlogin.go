package gateway

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"

	"github.com/latchkey-dev/latchkey/api/v1alpha1"
	"github.com/latchkey-dev/latchkey/internal/gateway/exchange"
	"github.com/latchkey-dev/latchkey/internal/gateway/table"
)

// statusesPerSecond is the most writes that logins cost the API server, however many there are.
const statusesPerSecond = 5

// lastLogins writes each access's last login into its status. No login waits for that, and the log has them all.
type lastLogins struct {
	api    rest.Interface
	mirror *mirror
	log    *slog.Logger

	mu        sync.Mutex
	unwritten map[exchange.Access]lastLogin
}

type lastLogin struct {
	of types.UID
	v1alpha1.LastLogin
}

func newLastLogins(api rest.Interface, of *mirror, log *slog.Logger) *lastLogins {
	return &lastLogins{api: api, mirror: of, log: log, unwritten: map[exchange.Access]lastLogin{}}
}

func (l *lastLogins) note(entry table.Entry, at time.Time, issuer, subject, tokenID string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.unwritten[entry.Access] = lastLogin{entry.UID, v1alpha1.LastLogin{
		At: metav1.NewTime(at), Issuer: issuer, Subject: fmt.Sprintf("%.256s", subject), TokenID: tokenID,
	}}
}

func (l *lastLogins) run(ctx context.Context) {
	pace := rate.NewLimiter(statusesPerSecond, 1)
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		for _, access := range l.waiting() {
			if pace.Wait(ctx) != nil {
				return
			}
			if err := l.write(ctx, access, l.take(access)); err != nil {
				l.log.Warn("could not write a login into its access's status", "access", access.String(), "error", err)
			}
		}
	}, time.Second)
}

func (l *lastLogins) waiting() []exchange.Access {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Collect(maps.Keys(l.unwritten))
}

func (l *lastLogins) take(access exchange.Access) lastLogin {
	l.mu.Lock()
	defer l.mu.Unlock()
	defer delete(l.unwritten, access)
	return l.unwritten[access]
}

func (l *lastLogins) write(ctx context.Context, access exchange.Access, login lastLogin) error {
	if current := l.mirror.entry(access); current != nil && current.UID != login.of {
		// That is a later access of the same name.
		return nil
	}
	patch, err := json.Marshal(map[string]v1alpha1.ClusterAccessStatus{"status": {LastLogin: &login.LastLogin}})
	if err != nil {
		return err
	}
	request := l.api.Patch(types.MergePatchType).AbsPath("/apis", v1alpha1.GroupVersion.String()).Timeout(loginTimeout)
	if access.Namespace == "" {
		request = request.Resource("clusteraccesses")
	} else {
		request = request.Namespace(access.Namespace).Resource("accesses")
	}
	return request.Name(access.Name).SubResource("status").SetHeader("Accept", "application/json").Body(patch).Do(ctx).Error()
}
