package faults

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/eqfs/eqfs/internal/testenv"
	"github.com/eqfs/eqfs/internal/testpool"
)

// A crowd is goroutines that each repeat a step until they are stopped.
type crowd struct {
	ctx    context.Context
	cancel context.CancelFunc
	wg     sync.WaitGroup
}

func newCrowd(t *testing.T) *crowd {
	c := new(crowd)
	c.ctx, c.cancel = context.WithCancel(t.Context())
	return c
}

func (c *crowd) repeat(step func()) {
	c.wg.Go(func() {
		for c.ctx.Err() == nil {
			step()
		}
	})
}

func (c *crowd) stop() {
	c.cancel()
	c.wg.Wait()
}

// A scene is one queue with its actors.
type scene struct {
	t       *testing.T
	rng     *rand.Rand
	queue   string
	history *history
	watcher *client
	actors  int
}

func newScene(t *testing.T, rng *rand.Rand, n *testpool.Node, queue string, h *history) *scene {
	s := &scene{t: t, rng: rng, queue: queue, history: h, watcher: connect(t, n)}
	s.watcher.create(t, "queues", queue, "tries 0", "lease "+h.period.String())
	return s
}

func (s *scene) actor(n *testpool.Node) *actor {
	s.actors++
	return &actor{client: connect(s.t, n), t: s.t, id: s.actors, rng: fork(s.rng), queue: s.queue, history: s.history}
}

// awaitEmpty gives up only if the queue stops shrinking, as a long run leaves a long backlog.
func (s *scene) awaitEmpty() {
	for least := math.MaxInt; least > 0; {
		testenv.Eventually(s.t, fmt.Sprintf("queue %s has fewer than %d messages", s.queue, least), func() bool {
			status := s.watcher.status(s.t.Context(), "queues/"+s.queue+"/status")
			ready, err := strconv.Atoi(status["ready"])
			held, _ := strconv.Atoi(status["held"])
			if err != nil || status["unreachable"] != "" || ready+held >= least {
				return false
			}
			least = ready + held
			return true
		})
		time.Sleep(50 * time.Millisecond) // or the asking slows the readers
	}
}

func (s *scene) check() verdict {
	v := s.history.check()
	s.t.Logf("queue %s: %v", s.queue, v)
	if len(v.broken) > 0 {
		s.t.Errorf("queue %s broke %d promises:\n%s", s.queue, len(v.broken), strings.Join(v.broken[:min(len(v.broken), 10)], "\n"))
	}
	if v.sent == 0 {
		s.t.Errorf("queue %s took no message", s.queue)
	}
	return v
}

func anyWait(rng *rand.Rand) string { return pick(rng, "", "", ",wait=0", ",wait=50ms", ",wait=1s") }

// anyPlan mostly acknowledges.
func anyPlan(rng *rand.Rand) []verb {
	switch n := rng.IntN(400); {
	case n == 0:
		return []verb{dawdle, ack}
	case n == 1:
		return []verb{dawdle, renew, dawdle, ack}
	case n < 10:
		return nil
	case n < 30:
		return []verb{giveBack}
	case n < 50:
		return []verb{renew, ack}
	}
	return []verb{ack}
}

func TestQueuesUnderKillsAndPartitions(t *testing.T) {
	t.Parallel()
	rng, p := seeded(t), threeNodes(t)
	network := p.Bridge(rng.IntN(2) == 0)
	start(t, p)
	n := newNemesis(t, rng, p, network)
	checkQueues(t, rng, p, false, func() []span { return n.run(n.kill, n.blip, n.kill, n.split, n.kill) })
}

// checkQueues sends and reads on every node during harm, and checks what was seen.
func checkQueues(t *testing.T, rng *rand.Rand, p *testpool.Pool, replicated bool, harm func() []span) {
	// Nothing excuses a loss from safe, since nobody reads its out.
	const period = 500 * time.Millisecond
	safe := newScene(t, rng, p.Nodes[0], "safe", &history{period: period, replicated: replicated})
	mixed := newScene(t, rng, p.Nodes[0], "mixed", &history{period: period, replicated: replicated})
	senders, readers := newCrowd(t), newCrowd(t)
	defer readers.stop()
	defer senders.stop()
	for _, n := range p.Nodes {
		for _, s := range []*scene{safe, mixed} {
			sender, reader := s.actor(n), s.actor(n)
			senders.repeat(func() {
				sender.send(t.Context())
				time.Sleep(upTo(sender.rng, 30*time.Millisecond))
			})
			readers.repeat(func() { reader.next(readers.ctx, anyWait(reader.rng), anyPlan(reader.rng)...) })
		}
		// These two dawdle over nothing, so that the queues drain.
		steady, quick := safe.actor(n), mixed.actor(n)
		readers.repeat(func() { steady.next(readers.ctx, "", ack) })
		readers.repeat(func() { quick.out(readers.ctx, anyWait(quick.rng), pick(quick.rng, 1, 1, 3)) })
	}

	faults := harm()
	senders.stop()
	awaitWhole(t, p)
	safe.awaitEmpty()
	mixed.awaitEmpty()
	readers.stop()
	for _, s := range []*scene{safe, mixed} {
		s.history.faults = faults
		s.check()
	}
	if !t.Failed() {
		plantFaults(t, safe.history)
	}
}

func TestOnceAndInOrderWithoutFaults(t *testing.T) {
	t.Parallel()
	rng, p := seeded(t), threeNodes(t)
	start(t, p)
	a, b, c := p.Nodes[0], p.Nodes[1], p.Nodes[2]
	s := newScene(t, rng, a, "q", &history{period: time.Hour, patient: true})
	readers := newCrowd(t)
	defer readers.stop()
	for _, n := range []*testpool.Node{b, c} {
		careful, quick := s.actor(n), s.actor(n)
		// The short wait runs out while its claim commits.
		readers.repeat(func() { careful.next(readers.ctx, pick(careful.rng, "", ",wait=1ms"), ack) })
		readers.repeat(func() { quick.out(readers.ctx, "", pick(quick.rng, 1, 8)) })
	}
	each := int(*duration / (24 * time.Millisecond))
	var senders sync.WaitGroup
	for _, n := range []*testpool.Node{a, a, b, b} {
		sender := s.actor(n)
		senders.Go(func() {
			for range each {
				sender.send(t.Context())
			}
		})
	}
	senders.Wait()
	s.awaitEmpty()
	readers.stop()
	if v := s.check(); v.sent != 4*each || v.delivered != v.sent || v.again+v.lost+v.returned > 0 {
		t.Errorf("want %d messages, each delivered once", 4*each)
	}
}
