package cluster

import (
	"io"
	"net"
	"strings"

	"github.com/stretchr/testify/require"
)

// endpoints are the addresses behind a Service of Latchkey's that has one port.
func (c cluster) endpoints(service string) (addresses []string) {
	c.t.Helper()
	get := "kubectl -n latchkey get endpointslices -l kubernetes.io/service-name=" + service + " -o jsonpath="
	c.eventually("test \"$(%s'{..ready}')\" = 'true true'", get)
	port := c.sh("%s'{.items[0].ports[0].port}'", get)
	for ip := range strings.FieldsSeq(c.sh("%s'{..addresses[0]}'", get)) {
		addresses = append(addresses, net.JoinHostPort(ip, port))
	}
	require.Len(c.t, addresses, 2)
	return addresses
}

// balance stands in for kube-proxy until the listener is closed. Each connection goes to the next endpoint, and to no other if that fails.
func (c cluster) balance(listener net.Listener, endpoints []string) {
	for turn := 0; ; turn++ {
		client, err := listener.Accept()
		if err != nil {
			return
		}
		go func() {
			defer client.Close()
			server, err := new(net.Dialer).DialContext(c.t.Context(), "tcp", endpoints[turn%len(endpoints)])
			if err != nil {
				return
			}
			go func() {
				defer server.Close()
				_, _ = io.Copy(server, client)
			}()
			_, _ = io.Copy(client, server)
		}()
	}
}
