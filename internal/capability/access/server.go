package access

import (
	"errors"
	"net/url"
	"strings"

	"github.com/latchkey-dev/latchkey/api/v1alpha1"
	"github.com/latchkey-dev/latchkey/internal/kube/cluster"
)

// Server is where an output's token is used: External, InCluster or a URL. It has
// no query, which only names an entry in Argo CD and is never sent.
func Server(output v1alpha1.Output) string {
	server, query, _ := strings.Cut(output.Server, "?")
	switch {
	case query == "":
		return output.Server
	case strings.TrimRight(server, "/") == cluster.InClusterURL:
		// With a query, Argo CD no longer knows this address, and needs the CA that is right for it.
		return v1alpha1.ServerInCluster
	default:
		return server
	}
}

// argoServer is the URL by which Argo CD knows an output, given the one that its Server stands for.
func argoServer(output v1alpha1.Output, resolved string) string {
	switch server, query, _ := strings.Cut(output.Server, "?"); {
	case query == "":
		return resolved
	case isURL(server):
		// An Application has to give the very same text.
		return output.Server
	default:
		return resolved + "?" + query
	}
}

func isURL(server string) bool { return strings.Contains(server, ":") }

// checkServer never quotes the server, which may hold a password.
func checkServer(output v1alpha1.Output) error {
	if server := Server(output); isURL(server) {
		if _, err := cluster.ParseURL(server); err != nil {
			return err
		}
	}
	_, query, _ := strings.Cut(output.Server, "?")
	if query != "" && output.Format != v1alpha1.FormatArgoCD {
		return errors.New("a query is only for the format ArgoCD: remove it")
	}
	if _, err := url.ParseQuery(query); err != nil || strings.Contains(query, "#") {
		return errors.New("must have a query such as ?name=apps, and no fragment")
	}
	return nil
}
