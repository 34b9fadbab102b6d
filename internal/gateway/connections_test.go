package gateway

import (
	"net"
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"
)

type connection struct {
	net.Conn
	from   byte
	closed bool
}

func (c *connection) RemoteAddr() net.Addr {
	return &net.TCPAddr{IP: net.IPv4(192, 0, 2, c.from), Port: 1}
}

func (c *connection) Close() error {
	c.closed = true
	return nil
}

func TestACallerWhoHoldsEveryConnectionLosesOnlyTheirOwn(t *testing.T) {
	all := newConnections(4)
	open := func(from byte) *connection {
		conn := &connection{from: from}
		all.track(conn, http.StateNew)
		return conn
	}
	neighbour, busy, quiet, third := open(1), open(2), open(2), open(2)
	all.track(busy, http.StateActive)
	require.False(t, quiet.closed, "the limit itself is allowed")

	open(2)
	require.Equal(t, []bool{false, false, true, false}, []bool{neighbour.closed, busy.closed, quiet.closed, third.closed})
	// The server goes on reporting one that was closed under it.
	all.track(quiet, http.StateActive)
	all.track(quiet, http.StateClosed)
	for range 100 {
		open(2)
	}
	require.False(t, neighbour.closed)
	require.Equal(t, 4, all.open)

	all.track(neighbour, http.StateClosed)
	require.Equal(t, 3, all.open)
	require.Len(t, all.byAddress, 1)
}
