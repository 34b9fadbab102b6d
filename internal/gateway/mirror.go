package gateway

import (
	"context"
	"encoding/json"
	"log/slog"
	"sync"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/latchkey-dev/latchkey/api/v1alpha1"
	"github.com/latchkey-dev/latchkey/internal/gateway/exchange"
	"github.com/latchkey-dev/latchkey/internal/gateway/oidc"
	"github.com/latchkey-dev/latchkey/internal/gateway/table"
)

// mirror is the gateway's copy of what the hooks have given it. It believes nothing
// outside the module's namespace, and so nothing that a tenant can write.
type mirror struct {
	log     *slog.Logger
	current atomic.Pointer[setup]
	synced  cache.InformerSynced

	mu sync.RWMutex
	// entries are by the names of their ConfigMaps.
	entries map[string]*table.Entry
	// verifier outlasts a ConfigMap that is gone, so that its keys do.
	verifier oidc.Verifier
}

// setup is a configuration, with the verifier for it.
type setup struct {
	table.Config
	oidc.Verifier
}

func newMirror(log *slog.Logger) *mirror {
	return &mirror{log: log, entries: map[string]*table.Entry{}, synced: func() bool { return true }}
}

// watch follows the namespace's ConfigMaps until ctx ends.
func (m *mirror) watch(ctx context.Context, api cache.Getter, namespace string) {
	_, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: cache.NewFilteredListWatchFromClient(api, "configmaps", namespace, func(options *metav1.ListOptions) {
			options.LabelSelector = v1alpha1.LabelManagedBy + "=" + v1alpha1.ManagedBy
		}),
		ObjectType: &corev1.ConfigMap{},
		Transform: func(object any) (any, error) {
			whole := object.(*corev1.ConfigMap)
			return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: whole.Namespace, Name: whole.Name}, Data: whole.Data}, nil
		},
		Handler: cache.ResourceEventHandlerFuncs{
			AddFunc:    func(object any) { m.put(ctx, object.(*corev1.ConfigMap).Name, object.(*corev1.ConfigMap).Data) },
			UpdateFunc: func(_, object any) { m.put(ctx, object.(*corev1.ConfigMap).Name, object.(*corev1.ConfigMap).Data) },
			DeleteFunc: func(object any) {
				gone, _ := cache.DeletionHandlingObjectToName(object)
				m.put(ctx, gone.Name, nil)
			},
		},
	})
	m.synced = informer.HasSynced
	go informer.Run(ctx.Done())
}

// put takes up the data of a ConfigMap, which is nil if that is gone.
func (m *mirror) put(ctx context.Context, name string, data map[string]string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if name == table.Name {
		var config table.Config
		if json.Unmarshal([]byte(data[table.KeyConfig]), &config) != nil {
			m.current.Store(nil)
			return
		}
		m.verifier = m.verifier.Next(ctx, config, m.log)
		m.current.Store(&setup{config, m.verifier})
		return
	}
	var entry table.Entry
	if json.Unmarshal([]byte(data[table.KeyEntry]), &entry) == nil {
		m.entries[name] = &entry
	} else {
		delete(m.entries, name)
	}
}

// setup is nil until the whole table has been read, and while there is no configuration.
func (m *mirror) setup() *setup {
	if !m.synced() {
		return nil
	}
	return m.current.Load()
}

// entry is nil for an access that cannot be logged in to.
func (m *mirror) entry(access exchange.Access) *table.Entry {
	m.mu.RLock()
	defer m.mu.RUnlock()
	if found := m.entries[table.EntryName(access)]; found != nil && found.Access == access {
		return found
	}
	return nil
}
