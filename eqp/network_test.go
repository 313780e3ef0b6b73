package eqp

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/eqfs/eqfs/eqp/internal/channel"
	"github.com/eqfs/eqfs/internal/testenv"
	"github.com/eqfs/eqfs/internal/work"
)

// These tests run the test binary again, in a network namespace of its own or as
// a node in a process of its own.
const (
	envIsolated = "EQP_TEST_ISOLATED"
	envNode     = "EQP_TEST_NODE"
)

func rerun(t *testing.T, test, env string, isolated bool) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+test+"$", "-test.timeout=3m")
	cmd.Env = append(os.Environ(), env)
	cmd.SysProcAttr = &syscall.SysProcAttr{}
	if isolated {
		cmd.SysProcAttr.Cloneflags = syscall.CLONE_NEWNET
	}
	return cmd
}

// isolate runs the test in a new network namespace, and is true only there.
func isolate(t *testing.T) bool {
	if os.Getenv(envIsolated) != "" {
		ip(t, "link set lo up")
		return true
	}
	t.Parallel()
	testenv.Root(t)
	testenv.Tool(t, "ip")
	if out, err := rerun(t, t.Name(), envIsolated+"=1", true).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	return false
}

func ip(t *testing.T, lines ...string) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), testenv.Tool(t, "ip"), "-batch", "-")
	cmd.Stdin = strings.NewReader(strings.Join(lines, "\n"))
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("ip %q: %v: %s", lines, err, out)
	}
}

// remote describes a node in another process.
type remote struct {
	Name, Listen, Multicast string
	Peers                   []string
	// Address, if set, puts it in a namespace of its own, on the bridge br0.
	Address string
}

// TestRemoteNode is that node. It works until its input ends.
func TestRemoteNode(t *testing.T) {
	var r remote
	if json.Unmarshal([]byte(os.Getenv(envNode)), &r) != nil {
		t.Skip("runs only as a child of another test")
	}
	in := bufio.NewScanner(os.Stdin)
	if in.Scan(); r.Address != "" {
		ip(t, "link set lo up", "addr add "+r.Address+" dev eth0", "link set eth0 up")
	}
	n := newNode(t, r.Name, slots(1), func(c *Config) { c.Listen, c.Multicast, c.Peers = r.Listen, r.Multicast, r.Peers })
	n.Listen("shout", shout)
	n.Handle("states", func(context.Context, []byte) ([]byte, error) { return []byte(n.states()), nil })
	n.start().work(func(work.Grant) {})
	fmt.Println("started")
	in.Scan()
}

func (r remote) start(t *testing.T) *os.Process {
	config, err := json.Marshal(r)
	check(t, err)
	cmd := rerun(t, "TestRemoteNode", envNode+"="+string(config), r.Address != "")
	in, err := cmd.StdinPipe()
	check(t, err)
	out, err := cmd.StdoutPipe()
	check(t, err)
	check(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() }) // it is killed when the test's context ends
	if r.Address != "" {
		ip(t, fmt.Sprintf("link add v%s master br0 up type veth peer name eth0 netns %d", r.Name, cmd.Process.Pid))
	}
	_, err = fmt.Fprintln(in)
	check(t, err)
	lines := bufio.NewReader(out)
	if line, _ := lines.ReadString('\n'); line != "started\n" {
		rest, _ := io.ReadAll(lines)
		t.Fatalf("%s did not start: %s%s", r.Name, line, rest)
	}
	return cmd.Process
}

// place checks that a job of this node's is taken by another.
func (n *node) place(jobs *pile, worker string) {
	n.t.Helper()
	class := work.Class{Want: jobWant, Slots: 1, Needs: []work.Need{{Tag: worker}}}
	jobs.add(class, "for "+worker)
	testenv.Eventually(n.t, worker+" takes a job", func() bool { return len(jobs.Offers([]work.Want{jobWant})) == 0 })
}

// survives checks that a member which is cut off goes down, and later comes back.
func (n *node) survives(jobs *pile, member string, cut, mend func()) {
	ctx, before := n.t.Context(), n.states()
	stream, err := n.Dial(ctx, member, "shout")
	check(n.t, err)
	cut()
	testenv.Eventually(n.t, "a call fails", func() bool {
		_, err = n.Call(ctx, member, "states", nil)
		return err != nil
	})
	wantErr(n.t, err, syscall.EHOSTDOWN)
	_, err = io.ReadAll(stream)
	wantErr(n.t, err, syscall.EHOSTDOWN)
	n.await(strings.Replace(before, member+":up", member+":down", 1))
	mend()
	n.await(before)
	n.place(jobs, member)
}

func TestPausedNode(t *testing.T) {
	t.Parallel()
	a := newNode(t, "a").start()
	b := remote{Name: "b", Listen: "127.0.0.1:0", Peers: []string{a.Addr()}}.start(t)
	a.survives(a.employ("job"), "b", func() { check(t, b.Signal(syscall.SIGSTOP)) }, func() { check(t, b.Signal(syscall.SIGCONT)) })
}

func bridge(t *testing.T) {
	ip(t, "link add br0 type bridge mcast_snooping 0", "addr add 10.9.0.1/24 dev br0", "link set br0 up")
}

func TestMulticastOnOneHost(t *testing.T) {
	if !isolate(t) {
		return
	}
	ip(t, "link add v0 up type veth peer name v1", "link set v1 up", "addr add 10.9.0.1/24 dev v0")
	for _, iface := range []string{"lo", "v0"} {
		on := func(c *Config) { c.Multicast, c.Listen, c.Slots = iface, ":0", 1 }
		a, b := newNode(t, "a", on).start(), newNode(t, "b", on).start()
		stranger := newNode(t, "x", on, func(c *Config) { c.Key = otherKey }).start()
		c := newNode(t, "c", on).start()
		// A member with no multicast is sent its packets by unicast.
		d := newNode(t, "d", slots(1), via(a.Addr())).start()
		jobs := a.employ("job")
		for _, n := range []*node{b, c, d} {
			n.await("a:up b:up c:up d:up")
			n.work(func(work.Grant) {})
			a.place(jobs, n.Name())
		}
		stranger.expect("x:up")
		stranger.awaitLog("wrong key")
		a.awaitLog("wrong key")
	}
}

func TestAnOpeningSocketHearsNoOtherInterface(t *testing.T) {
	if !isolate(t) {
		return
	}
	bridge(t)
	heard := map[string]int{}
	join := func(name string) *channel.Socket {
		iface, err := net.InterfaceByName(name)
		check(t, err)
		s, err := channel.Join(t.Context(), iface, func([]byte, netip.AddrPort) { heard[name]++ })
		check(t, err)
		return s
	}
	busy := join("lo")
	go func() {
		for err := error(nil); err == nil; {
			_, err = busy.WriteToUDPAddrPort([]byte("x"), channel.Group)
		}
	}()
	for range 2000 {
		s := join("br0")
		s.Drain()
		check(t, s.Close())
	}
	busy.Drain()
	check(t, busy.Close())
	if heard["lo"] == 0 || heard["br0"] != 0 {
		t.Errorf("datagrams sent on lo were heard on %v", heard)
	}
}

func onABridge(t *testing.T, multicast bool) {
	if !isolate(t) {
		return
	}
	bridge(t)
	a := newNode(t, "a", func(c *Config) {
		if c.Listen = ""; multicast {
			c.Multicast = "br0"
		}
	}).start()
	// This one reaches a by loopback, an address that is no use to the others.
	newNode(t, "near", via("127.0.0.1"), func(c *Config) { c.Listen = ":0" }).start()
	for i, name := range []string{"b", "c"} {
		r := remote{Name: name, Address: fmt.Sprintf("10.9.0.%d/24", i+2), Peers: []string{"10.9.0.1"}}
		if multicast {
			r.Peers, r.Multicast = nil, "eth0"
		}
		r.start(t)
	}
	const all = "a:up b:up c:up near:up"
	a.await(all)
	testenv.Eventually(t, "b sees all", func() bool {
		got, _ := a.Call(t.Context(), "b", "states", nil)
		return string(got) == all
	})
	if a.Addr() != "10.9.0.1:5640" {
		t.Errorf("a is at %s", a.Addr())
	}
	jobs := a.employ("job")
	a.place(jobs, "b")
	a.survives(jobs, "c", func() { ip(t, "link set vc nomaster") }, func() { ip(t, "link set vc master br0") })
}

func TestBridgeByUnicast(t *testing.T)   { onABridge(t, false) }
func TestBridgeByMulticast(t *testing.T) { onABridge(t, true) }
