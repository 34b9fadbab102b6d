// Package wire is the network between Latchkey and a target: a forwarder on loopback that can be slow or silent.
package wire

import (
	"context"
	"io"
	"net"
	"strings"
	"sync/atomic"
	"time"
)

// Wire passes TCP connections on to a server.
type Wire struct {
	listener net.Listener
	server   string

	roundTrip   atomic.Int64
	silent      atomic.Bool
	connections atomic.Int32
}

// To starts a wire to the server at an https URL. It ends with ctx.
func To(ctx context.Context, url string) (*Wire, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { listener.Close() })
	w := &Wire{listener: listener, server: strings.TrimPrefix(url, "https://")}
	go func() {
		for {
			caller, err := listener.Accept()
			if err != nil {
				return
			}
			w.connections.Add(1)
			go w.serve(ctx, caller)
		}
	}()
	return w, nil
}

// URL leads to the server over the wire.
func (w *Wire) URL() string { return "https://" + w.listener.Addr().String() }

// Delay sets the round-trip time.
func (w *Wire) Delay(roundTrip time.Duration) { w.roundTrip.Store(int64(roundTrip)) }

// Silence drops all that is sent, or stops doing so.
func (w *Wire) Silence(silent bool) { w.silent.Store(silent) }

// Connections counts those that were ever made.
func (w *Wire) Connections() int { return int(w.connections.Load()) }

func (w *Wire) serve(ctx context.Context, caller net.Conn) {
	defer caller.Close()
	if w.silent.Load() {
		_, _ = io.Copy(io.Discard, caller)
		return
	}
	// This is TCP's own handshake.
	time.Sleep(time.Duration(w.roundTrip.Load()))
	server, err := new(net.Dialer).DialContext(ctx, "tcp", w.server)
	if err != nil {
		return
	}
	go w.carry(server, caller)
	w.carry(caller, server)
}

// carry delays each packet by itself, so that a long answer is late and not slow.
func (w *Wire) carry(to, from net.Conn) {
	type packet struct {
		data []byte
		due  time.Time
	}
	packets := make(chan packet, 1024)
	go func() {
		defer close(packets)
		for {
			data := make([]byte, 16<<10)
			n, err := from.Read(data)
			if err != nil {
				return
			}
			if !w.silent.Load() {
				packets <- packet{data[:n], time.Now().Add(time.Duration(w.roundTrip.Load()) / 2)}
			}
		}
	}()
	defer to.Close()
	for p := range packets {
		time.Sleep(time.Until(p.due))
		_, _ = to.Write(p.data)
	}
}
