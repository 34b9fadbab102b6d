package gateway

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/latchkey-dev/latchkey/api/v1alpha1"
	"github.com/latchkey-dev/latchkey/internal/binding"
	"github.com/latchkey-dev/latchkey/internal/binding/watch"
	"github.com/latchkey-dev/latchkey/internal/gateway/table"
	"github.com/latchkey-dev/latchkey/internal/kube"
	"github.com/latchkey-dev/latchkey/internal/report/reason"
)

// Publication is the ConfigMap latchkey-gateway. Each part may be empty.
type Publication struct {
	// URL and CA are for clients.
	URL, CA string
	// Config is the gateway's, and Audiences are those that the API server gives a token by default. Both are JSON.
	Config, Audiences string
}

// Published watches the Publication.
var Published = binding.Binding[Publication]{
	Name: "gateway-config", Kind: kube.ConfigMap, Namespace: binding.InModule, Named: table.Name, Reads: binding.Reads{".data"},
	Filter: binding.Typed(func(c *corev1.ConfigMap) (Publication, bool) {
		return Publication{URL: c.Data["url"], CA: c.Data["ca.crt"], Config: c.Data[table.KeyConfig], Audiences: c.Data["audiences"]}, true
	}),
}

func (p Publication) audiences() []string {
	audiences := []string{}
	_ = json.Unmarshal([]byte(p.Audiences), &audiences)
	return audiences
}

func (p Publication) store(ctx context.Context, in *binding.Input) error {
	stored := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: in.Namespace, Name: table.Name}}
	_, err := controllerutil.CreateOrUpdate(ctx, in.API, stored, func() error {
		metav1.SetMetaDataLabel(&stored.ObjectMeta, v1alpha1.LabelManagedBy, v1alpha1.ManagedBy)
		stored.Data = map[string]string{"url": p.URL, "ca.crt": p.CA, table.KeyConfig: p.Config, "audiences": p.Audiences}
		maps.DeleteFunc(stored.Data, func(_, text string) bool { return text == "" })
		return nil
	})
	return err
}

// Unready is a problem while the gateway has no configuration. It reads Published and the cluster's address.
func Unready(in *binding.Input) *reason.Problem {
	if Published.One(in).Config != "" {
		return nil
	}
	_, noAddress := watch.Cluster(in).External("")
	return cmp.Or(noAddress, reason.Pending.Because("the gateway is being set up"))
}
