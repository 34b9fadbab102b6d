package access

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/latchkey-dev/latchkey/api/v1alpha1"
)

// What Cluster API asks of a Cluster's kubeconfig. Its controllers see no Secret without the label.
const (
	clusterAPIType   = corev1.SecretType("cluster.x-k8s.io/secret")
	clusterAPILabel  = "cluster.x-k8s.io/cluster-name"
	clusterAPISuffix = "-kubeconfig"
	clusterAPIKey    = "value"
)

// clusterName is that of the Cluster whose kubeconfig an output is, if its name gives one.
func clusterName(output v1alpha1.Output) (name string, valid bool) {
	name, found := strings.CutSuffix(string(output.Name), clusterAPISuffix)
	return name, found && name != "" && len(validation.IsValidLabelValue(name)) == 0
}

func checkClusterAPI(path *field.Path, output v1alpha1.Output) field.ErrorList {
	name, valid := clusterName(output)
	if !valid {
		return field.ErrorList{field.Invalid(path.Child("name"), output.Name,
			"the format ClusterAPI needs the name <cluster>-kubeconfig, where <cluster> is the name of the Cluster and has at most 63 characters")}
	}
	if given, set := output.Labels[clusterAPILabel]; set && given != name {
		return field.ErrorList{field.Forbidden(path.Child("labels"),
			fmt.Sprintf("the output's name makes the label %s %q: remove the label, or rename the output", clusterAPILabel, name))}
	}
	return nil
}
