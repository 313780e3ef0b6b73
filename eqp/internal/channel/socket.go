package channel

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

// Group is where nodes find each other. It does not depend on where they listen,
// so that several on one host do too.
var Group = netip.MustParseAddrPort("239.255.56.40:5639")

// Socket is a UDP socket that hands each datagram to a function.
type Socket struct {
	*net.UDPConn
	raw     syscall.RawConn
	deliver func(b []byte, from netip.AddrPort)

	mu  sync.Mutex // held from reading a datagram until it is delivered
	buf [2048]byte
}

// Listen opens a socket for unicast. Deliver must not keep its bytes.
func Listen(addr *net.UDPAddr, deliver func([]byte, netip.AddrPort)) (*Socket, error) {
	c, err := net.ListenUDP("udp", addr)
	if err != nil {
		return nil, err
	}
	return newSocket(c, deliver)
}

// Join opens a socket that sends to and hears the Group on one interface.
func Join(ctx context.Context, iface *net.Interface, deliver func([]byte, netip.AddrPort)) (*Socket, error) {
	byIndex := &unix.IPMreqn{Multiaddr: Group.Addr().As4(), Ifindex: int32(iface.Index)}
	// Datagrams arrive from the moment of binding, so the options come before it.
	config := net.ListenConfig{Control: func(_, _ string, raw syscall.RawConn) (failed error) {
		err := raw.Control(func(fd uintptr) {
			failed = errors.Join(
				unix.SetsockoptIPMreqn(int(fd), unix.IPPROTO_IP, unix.IP_ADD_MEMBERSHIP, byIndex),
				unix.SetsockoptIPMreqn(int(fd), unix.IPPROTO_IP, unix.IP_MULTICAST_IF, byIndex),
				// Or nodes on one host hear each other only on lo.
				unix.SetsockoptInt(int(fd), unix.IPPROTO_IP, unix.IP_MULTICAST_LOOP, 1),
				// Or it also hears the interfaces that other sockets joined on.
				unix.SetsockoptInt(int(fd), unix.IPPROTO_IP, unix.IP_MULTICAST_ALL, 0))
		})
		return errors.Join(err, failed)
	}}
	// Given a group, package net binds the wildcard address with SO_REUSEADDR.
	c, err := config.ListenPacket(ctx, "udp", Group.String())
	if err != nil {
		return nil, fmt.Errorf("joining %s on %s: %w", Group.Addr(), iface.Name, err)
	}
	return newSocket(c.(*net.UDPConn), deliver)
}

func newSocket(c *net.UDPConn, deliver func([]byte, netip.AddrPort)) (*Socket, error) {
	raw, err := c.SyscallConn()
	// The kernel caps this without complaint.
	if err = errors.Join(err, c.SetReadBuffer(4<<20)); err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return &Socket{UDPConn: c, raw: raw, deliver: deliver}, nil
}

// Serve delivers datagrams until the socket is closed.
func (s *Socket) Serve() {
	for s.raw.Read(s.receive) == nil { //nolint:revive // the condition does the work
	}
}

// Drain returns once the datagrams that have arrived are delivered. A flood
// cannot hold it for long.
func (s *Socket) Drain() {
	const most = 4096
	_ = s.raw.Control(func(fd uintptr) { // fails only once the socket is closed
		for i := 0; i < most && s.receive(fd); i++ { //nolint:revive // the condition does the work
		}
	})
}

// receive delivers one datagram, and is false if none is waiting.
func (s *Socket) receive(fd uintptr) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	n, sender, err := unix.Recvfrom(int(fd), s.buf[:], unix.MSG_DONTWAIT)
	if err != nil {
		return !errors.Is(err, unix.EAGAIN)
	}
	switch a := sender.(type) {
	case *unix.SockaddrInet4:
		s.deliver(s.buf[:n], netip.AddrPortFrom(netip.AddrFrom4(a.Addr), uint16(a.Port)))
	case *unix.SockaddrInet6:
		s.deliver(s.buf[:n], netip.AddrPortFrom(netip.AddrFrom16(a.Addr).Unmap(), uint16(a.Port)))
	}
	return true
}
