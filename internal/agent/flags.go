package agent

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/latchkey-dev/latchkey/internal/gateway/exchange"
	"github.com/latchkey-dev/latchkey/internal/kube/cluster"
)

const envCA = "LATCHKEY_GATEWAY_CA"

// onlyFlags never quotes an argument, which may be a token.
func onlyFlags(cmd *cobra.Command, args []string) (err error) {
	if len(args) > 0 {
		return fmt.Errorf("%s takes only flags: see --help", cmd.Name())
	}
	// An empty value is a variable that was not set, and no request for the default.
	cmd.Flags().Visit(func(flag *pflag.Flag) {
		if strings.TrimSpace(flag.Value.String()) == "" {
			err = cmp.Or(err, fmt.Errorf("--%s is empty: if it comes from a variable, that is not set", flag.Name))
		}
	})
	return err
}

// parseAccess also takes access/NAME with a namespace.
func parseAccess(text, namespace string) (exchange.Access, error) {
	if namespace != "" && len(validation.IsDNS1123Label(namespace)) > 0 {
		return exchange.Access{}, errors.New("--namespace is not the name of a namespace")
	}
	access, err := exchange.ParseAccess(text)
	if kind, name, _ := strings.Cut(text, "/"); err != nil && namespace != "" {
		access, err = exchange.ParseAccess(kind + "/" + namespace + "/" + name)
	}
	switch {
	case err != nil:
		return access, fmt.Errorf("--access: %w, or as access/NAME with --namespace", err)
	case namespace != "" && access.Namespace != "" && access.Namespace != namespace:
		return access, fmt.Errorf("--access names the namespace %s, and --namespace names %s: give one of them", access.Namespace, namespace)
	default:
		return access, nil
	}
}

// gatewayCA is empty where the system's roots are to be trusted.
func gatewayCA(file string) (cluster.Bundle, error) {
	if file == "" {
		text := os.Getenv(envCA)
		if strings.TrimSpace(text) == "" {
			return nil, nil
		}
		bundle, err := cluster.ParseBundle(text)
		if err != nil {
			return nil, fmt.Errorf("%s %w: for a file, use --ca-file", envCA, err)
		}
		return bundle, nil
	}
	text, err := readTextFile(file)
	if err != nil {
		return nil, fmt.Errorf("--ca-file: %w", err)
	}
	bundle, err := cluster.ParseBundle(text)
	if err != nil {
		return nil, fmt.Errorf("--ca-file %s %w", file, err)
	}
	return bundle, nil
}
