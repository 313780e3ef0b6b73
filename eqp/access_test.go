package eqp

import (
	"crypto/tls"
	"io"
	"math/rand/v2"
	"net"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/eqfs/eqfs/eqp/internal/link"
	"github.com/eqfs/eqfs/internal/testenv"
	"github.com/eqfs/eqfs/internal/work"
)

var otherKey = []byte("the key of some other pool")

func TestWrongKeyIsToldAtBothEnds(t *testing.T) {
	t.Parallel()
	a := newNode(t, "a").start()
	b := newNode(t, "b", via(a.Addr()), func(c *Config) { c.Key = otherKey }).start()
	for _, n := range []*node{a, b} {
		n.awaitLog("wrong key")
		n.expect(n.Name() + ":up")
		if strings.Contains(n.log.String(), string(n.config.Key)) {
			t.Error("the key is in the log")
		}
	}
	_, err := Dial(t.Context(), a.Addr(), otherKey, "shout")
	wantErr(t, err, syscall.EACCES)
}

// tlsOf returns the TLS settings of a key's holders, to be changed.
func tlsOf(t *testing.T, secret []byte) *tls.Config {
	key, err := link.NewKey(secret)
	check(t, err)
	return key.TLS
}

func TestServerChecksItsClients(t *testing.T) {
	t.Parallel()
	a := newNode(t, "a").start()
	for name, change := range map[string]func(*tls.Config){
		"no certificate":  func(c *tls.Config) { c.Certificates = nil },
		"another pool's":  func(c *tls.Config) { c.Certificates = tlsOf(t, otherKey).Certificates },
		"TLS 1.2":         func(c *tls.Config) { c.MinVersion, c.MaxVersion = tls.VersionTLS12, tls.VersionTLS12 },
		"another version": func(c *tls.Config) { c.NextProtos = []string{"eqfs/99"} },
		"no version":      func(c *tls.Config) { c.NextProtos = nil },
		"":                func(c *tls.Config) { c.NextProtos = []string{"eqfs/99", link.Protocol} },
	} {
		key := &link.Key{TLS: tlsOf(t, testKey)}
		change(key.TLS)
		a.Listen("shout", shout)
		c, err := link.Dial(t.Context(), key, a.Addr(), "shout", 0)
		if (err == nil) != (name == "") {
			t.Errorf("a client with %q: %v", name, err)
		}
		if err == nil {
			check(t, c.Close())
		}
	}
	a.awaitLog("share no version")
}

func TestPeerOfAnotherVersion(t *testing.T) {
	t.Parallel()
	config := tlsOf(t, testKey)
	config.NextProtos = []string{"eqfs/99"}
	l, err := tls.Listen("tcp", "127.0.0.1:0", config)
	check(t, err)
	t.Cleanup(func() { check(t, l.Close()) })
	go func() {
		for c, err := l.Accept(); err == nil; c, err = l.Accept() {
			_, _ = io.Copy(io.Discard, c)
			_ = c.Close()
		}
	}()
	newNode(t, "a", via(l.Addr().String())).start().awaitLog("share no version")
}

func dial(t *testing.T, network, addr string) net.Conn {
	c, err := new(net.Dialer).DialContext(t.Context(), network, addr)
	check(t, err)
	t.Cleanup(func() { _ = c.Close() })
	return c
}

func TestNoiseLeavesANodeServing(t *testing.T) {
	t.Parallel()
	nodes, rng := startPool(t, 0), rand.NewChaCha8([32]byte{})
	a := nodes[0]
	udp := dial(t, "udp", a.Addr())
	for i := range 3000 {
		b := make([]byte, i)
		_, _ = rng.Read(b)
		copy(b, "EQP\x01"[:i%5])
		_, _ = udp.Write(b)
		if i%100 == 0 { // these stay open, and the first says nothing
			_, _ = dial(t, "tcp", a.Addr()).Write(b)
		}
	}
	b := newNode(t, "b", slots(1), via(a.Addr())).start()
	a.employ("job").add(jobClass, "task")
	b.take(jobTaker)
	if lines := strings.Count(a.log.String(), "\n"); lines > 5 {
		t.Errorf("the noise filled the log:\n%s", a.log)
	}
}

// relay stands at a node's advertised address, and keeps the datagrams.
type relay struct {
	addr string
	mu   sync.Mutex
	seen [][]byte
}

func newRelay(t *testing.T) *relay {
	var lc net.ListenConfig
	var tcp net.Listener
	var udp net.PacketConn
	testenv.Eventually(t, "a port is free for TCP and UDP", func() bool {
		var err error
		tcp, err = lc.Listen(t.Context(), "tcp", "127.0.0.1:0")
		check(t, err)
		if udp, err = lc.ListenPacket(t.Context(), "udp", tcp.Addr().String()); err != nil {
			check(t, tcp.Close())
		}
		return err == nil
	})
	t.Cleanup(func() { _, _ = tcp.Close(), udp.Close() })
	r := &relay{addr: tcp.Addr().String()}
	go func() {
		for {
			b := make([]byte, 2048)
			n, _, err := udp.ReadFrom(b)
			if err != nil {
				return
			}
			r.mu.Lock()
			r.seen = append(r.seen, b[:n])
			r.mu.Unlock()
		}
	}()
	return r
}

// replay sends on every datagram so far, and returns them.
func (r *relay) replay(to net.Conn) string {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, b := range r.seen {
		_, _ = to.Write(b)
	}
	return string(slices.Concat(r.seen...))
}

func TestReplayedDatagramsAreIgnored(t *testing.T) {
	t.Parallel()
	a, r := newNode(t, "a").start(), newRelay(t)
	jobs := a.employ("job")
	// The first run's port is free again for the others, which advertise the relay.
	b := newNode(t, "b", slots(1), via(a.Addr())).start()
	listen := b.Addr()
	udp := dial(t, "udp", listen)
	for _, task := range []string{"first", "second"} {
		check(t, b.Close())
		b = b.again(func(c *Config) { c.Listen, c.Advertise = listen, r.addr }).start()
		trace := b.trace()
		jobs.add(jobClass, task)
		done := new(tally)
		b.work(func(g work.Grant) { done.add("b", g.Token) })
		// An ACCEPT precedes its claim, and a task that is not claimed is offered to the next run.
		testenv.Eventually(t, "the REQUEST is passed on, and its task granted", func() bool {
			r.replay(udp)
			return strings.Contains(trace.String(), "b!ACCEPT:[] job "+task) && slices.Contains(done.tokens(), task)
		})
		sent := strings.Count(r.replay(udp), "job "+task)
		b.mesh.Drain()
		got := trace.String()
		if heard := strings.Count(got, "a!REQUEST"); heard > sent || task == "second" && strings.Contains(got, "first") {
			t.Fatalf("a sent %d REQUESTs, and b heard:\n%s", sent, got)
		}
	}
}
