package mesh

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/eqfs/eqfs/eqp/internal/channel"
	"github.com/eqfs/eqfs/fs"
)

// multicastMemory is how long a peer that was heard in the group is taken to
// hear it too. After that it gets its packets by unicast.
const multicastMemory = 3*beaconBeats*beat + beat

// sockets are set once, by Start, under both closing and Mesh.mu.
type sockets struct {
	closing sync.RWMutex
	addr    string
	tcp     net.Listener
	udp     *channel.Socket
	group   *channel.Socket // nil without multicast

	counter atomic.Uint64
	outbox  chan []byte
}

func (m *Mesh) bind() (err error) {
	m.closing.Lock()
	defer m.closing.Unlock()
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.ctx.Err() != nil || m.tcp != nil {
		return fs.Errorf(syscall.EINVAL, "a pool is started only once")
	}
	// With port 0, the port that TCP is given may be taken for UDP.
	for range 16 {
		if err = m.bindPort(); !errors.Is(err, syscall.EADDRINUSE) || !strings.HasSuffix(m.Config.Listen, ":0") {
			break
		}
	}
	if err != nil {
		return fmt.Errorf("%w; choose another address with --listen", err)
	}
	m.outbox = make(chan []byte, 4096)
	if m.Multicast == "" {
		return nil
	}
	iface, err := net.InterfaceByName(m.Multicast)
	if err != nil {
		return fs.Errorf(syscall.ENODEV, "--multicast %s: this host has no such interface; ip link lists them", fs.Quote(m.Multicast))
	}
	m.group, err = channel.Join(m.ctx, iface, func(b []byte, from netip.AddrPort) { m.receive(b, from, true) })
	return err
}

func (m *Mesh) bindPort() error {
	tcp, err := new(net.ListenConfig).Listen(m.ctx, "tcp", m.Config.Listen)
	if err != nil {
		return err
	}
	bound := tcp.Addr().(*net.TCPAddr)
	m.udp, err = channel.Listen((*net.UDPAddr)(bound), func(b []byte, from netip.AddrPort) { m.receive(b, from, false) })
	if err != nil {
		return errors.Join(err, tcp.Close())
	}
	m.tcp, m.addr = tcp, m.advertised(bound)
	return nil
}

func (m *Mesh) closeSockets() error {
	if m.tcp == nil {
		return nil
	}
	// Closing a socket waits for its reader, which may be waiting for the lock.
	for _, s := range m.udpSockets() {
		m.tasks.Go(func() { _ = s.Close() })
	}
	if err := m.tcp.Close(); !errors.Is(err, net.ErrClosed) {
		return err
	}
	return nil
}

func (m *Mesh) udpSockets() []*channel.Socket {
	if m.group == nil {
		return []*channel.Socket{m.udp}
	}
	return []*channel.Socket{m.udp, m.group}
}

// Drain returns once the datagrams that have arrived are delivered. It needs a
// peer to have been up.
func (m *Mesh) Drain() {
	for _, s := range m.udpSockets() {
		s.Drain()
	}
}

// Broadcast sends a packet to every peer. It never waits: like the network, it
// drops what it has no room for.
func (m *Mesh) Broadcast(body []byte) {
	select {
	case m.outbox <- body:
	default:
	}
}

// beacon shows this node to all who listen to the group.
func (m *Mesh) beacon() {
	if m.group != nil {
		m.Broadcast(nil)
	}
}

func (m *Mesh) transmit() {
	for {
		var body []byte
		select {
		case body = <-m.outbox:
		case <-m.ctx.Done():
			return
		}
		b := m.seal(body)
		unicast, multicast := m.audience()
		if multicast || body == nil {
			m.sendTo(m.group, b, channel.Group)
		}
		for _, to := range unicast {
			if body != nil {
				m.sendTo(m.udp, b, to)
			}
		}
	}
}

func (m *Mesh) seal(body []byte) []byte {
	d := channel.Datagram{Boot: m.Boot, Counter: m.counter.Add(1), Sent: m.Now(), Addr: m.addr, Body: body}
	return d.Seal(m.Key.Datagram)
}

// probe warns of a firewall that lets only TCP through. The peer would be up, and
// work would wait with no sign of why. The peer probes too, so one of its datagrams
// must come.
func (p *Peer) probe() {
	m := p.mesh
	for range 5 {
		select {
		case <-p.link.Context().Done():
			return
		case <-time.After(time.Second):
			m.sendTo(m.udp, m.seal(nil), p.udp)
		}
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if !p.heard {
		m.Log.Warn().Str("node", p.Name).Str("addr", m.addr).
			Msg("a member is up, but none of its datagrams arrive, so no work is placed between us; let UDP through to this port")
	}
}

func (m *Mesh) sendTo(s *channel.Socket, b []byte, to netip.AddrPort) {
	if _, err := s.WriteToUDPAddrPort(b, to); err != nil && m.ctx.Err() == nil {
		m.complain("cannot send a packet", to.String(), err)
	}
}

func (m *Mesh) audience() (unicast []netip.AddrPort, multicast bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, p := range m.peers {
		if time.Since(p.inGroup) < multicastMemory {
			multicast = true
		} else {
			unicast = append(unicast, p.udp)
		}
	}
	return unicast, multicast
}

func (m *Mesh) receive(b []byte, from netip.AddrPort, inGroup bool) {
	d, err := channel.Open(m.Key.Datagram, b)
	if err != nil && !errors.Is(err, channel.ErrNoise) {
		m.complain("ignoring a datagram", from.String(), err)
	}
	if err != nil || d.Boot == m.Boot {
		return
	}
	m.mu.Lock()
	p := m.byBoot[d.Boot]
	fresh := p != nil && p.window.Admit(d.Counter)
	if fresh {
		p.heard = true
	}
	if fresh && inGroup {
		p.inGroup = time.Now()
	}
	m.mu.Unlock()
	switch {
	case p == nil: // it may be a replay, so only a link can say who this is
		m.reach(seenFrom(d.Addr, from.Addr()))
	case fresh && len(d.Body) > 0:
		m.Hooks.Packet(p, d)
	}
}

// Now is this node's clock, as nanoseconds since 1970 that never step.
func (m *Mesh) Now() int64 { return m.Time(time.Now()) }

// Time converts a time to that clock, within a century or so.
func (m *Mesh) Time(t time.Time) int64 {
	const far = 1 << 62
	return m.started.UnixNano() + int64(min(max(t.Sub(m.started), -far), far))
}
