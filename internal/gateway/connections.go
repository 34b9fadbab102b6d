package gateway

import (
	"crypto/tls"
	"net"
	"net/http"
	"slices"
	"sync"
)

// maxConnections bounds the memory that callers can take by holding connections open.
const maxConnections = 512

// connections makes room for each new one. Refusing it instead would let one caller, by holding them all, lock the others out.
type connections struct {
	limit int

	mu sync.Mutex
	// byAddress has each address's connections, with the one that has been quiet for longest first.
	byAddress map[string][]net.Conn
	open      int
}

func newConnections(limit int) *connections {
	return &connections{limit: limit, byAddress: map[string][]net.Conn{}}
}

// track is an http.Server's ConnState.
func (c *connections) track(conn net.Conn, state http.ConnState) {
	c.mu.Lock()
	defer c.mu.Unlock()
	address, _, _ := net.SplitHostPort(conn.RemoteAddr().String())
	known := c.remove(address, conn)
	if state == http.StateClosed || (!known && state != http.StateNew) {
		return
	}
	if c.open >= c.limit {
		c.evict()
	}
	c.byAddress[address] = append(c.byAddress[address], conn)
	c.open++
}

func (c *connections) remove(address string, conn net.Conn) (known bool) {
	at := slices.Index(c.byAddress[address], conn)
	if at < 0 {
		return false
	}
	if c.byAddress[address] = slices.Delete(c.byAddress[address], at, at+1); len(c.byAddress[address]) == 0 {
		delete(c.byAddress, address)
	}
	c.open--
	return true
}

// evict closes the quietest connection of the address that has the most.
func (c *connections) evict() {
	var greediest string
	for address, held := range c.byAddress {
		if len(held) > len(c.byAddress[greediest]) {
			greediest = address
		}
	}
	conn := c.byAddress[greediest][0]
	c.remove(greediest, conn)
	// Closing it as TLS would wait for a caller that does not read.
	if secure, is := conn.(*tls.Conn); is {
		conn = secure.NetConn()
	}
	_ = conn.Close()
}
