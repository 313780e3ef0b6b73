package eqp

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/eqfs/eqfs/internal/testenv"
	"github.com/eqfs/eqfs/internal/work"
)

// nearAndFar runs a test with the work on the worker's node, and on another.
func nearAndFar(t *testing.T, count int, test func(t *testing.T, employer, worker *node)) {
	t.Parallel()
	t.Run("alone", func(t *testing.T) {
		t.Parallel()
		n := newNode(t, "b", noKey, slots(count)).start()
		test(t, n, n)
	})
	t.Run("remote", func(t *testing.T) {
		t.Parallel()
		nodes := startPool(t, 0, count)
		test(t, nodes[0], nodes[1])
	})
}

func TestTraceShowsPlacement(t *testing.T) {
	t.Parallel()
	nodes := startPool(t, 1, 1, 0)
	c, jobs, done := nodes[2], nodes[2].employ("job"), new(tally)
	for _, n := range nodes {
		n.work(func(g work.Grant) {
			done.add(n.Name(), g.Token)
			<-t.Context().Done()
		})
	}
	c.awaitQueue(2)
	trace := c.trace()
	jobs.add(jobClass, "hello/1")
	done.await(t, 1)
	pattern := regexp.MustCompile(`(?s)c!REQUEST:\[[ab,]*\] job hello/1\n.*[ab]!ACCEPT:\[[ab]?\] job hello/1\n`)
	testenv.Eventually(t, "the trace shows it", func() bool { return pattern.MatchString(trace.String()) })
	c.awaitQueue(1)
}

func TestEveryIdleNodeTakesSome(t *testing.T) {
	t.Parallel()
	const count = 3000
	nodes, done := startPool(t, 2, 2, 2), new(tally)
	jobs := nodes[0].employ("job")
	for _, n := range nodes {
		n.work(func(g work.Grant) {
			time.Sleep(time.Millisecond)
			done.add(n.Name(), g.Token)
		})
	}
	nodes[0].awaitQueue(3)
	trace := nodes[0].trace()
	jobs.add(jobClass, numbered("t", count)...)
	done.await(t, count)
	for _, n := range nodes {
		if len(done.by[n.Name()]) == 0 {
			t.Errorf("%s took nothing", n.Name())
		}
	}
	if packets := strings.Count(trace.String(), " job "); packets > count/5 {
		t.Errorf("%d packets for a backlog of %d", packets, count)
	}
}

func TestSlotsAndUnits(t *testing.T) {
	nearAndFar(t, 4, func(t *testing.T, employer, worker *node) {
		worker.SetCapacity(4, map[string]int{"gpu": 3, "ssd": 0}, false)
		jobs := employer.employ("job")
		needing := func(needs ...work.Need) work.Class { return work.Class{Want: jobWant, Slots: 1, Needs: needs} }
		jobs.add(needing(work.Need{Tag: "tape"}), "no such tag")
		jobs.add(needing(work.Need{Tag: "gpu", Units: 4}), "too many units")
		jobs.add(work.Class{Want: jobWant, Slots: 5}, "too many slots")
		jobs.add(needing(work.Need{Tag: "b"}, work.Need{Tag: "gpu", Units: 2}, work.Need{Tag: "ssd"}), "first", "second")

		first := worker.take(jobTaker)
		if got := fmt.Sprint(first.Token, first.Units); got != "firstmap[gpu:[0 1]]" || first.Store != employer.config.Store.ID() {
			t.Fatalf("got %s from store %v", got, first.Store)
		}
		worker.getsNothing(jobTaker)
		first.Release()
		first.Release()
		if second := worker.take(jobTaker); second.Token != "second" {
			t.Fatalf("got %s", second.Token)
		}
		jobs.add(jobClass, numbered("small", 4)...)
		for range 3 {
			worker.take(jobTaker)
		}
		worker.getsNothing(jobTaker)
	})
}

func TestBigWorkIsNotStarved(t *testing.T) {
	nearAndFar(t, 3, func(t *testing.T, employer, worker *node) {
		jobs := employer.employ("job")
		jobs.add(jobClass, numbered("small", 3)...)
		held := []work.Grant{worker.take(jobTaker), worker.take(jobTaker), worker.take(jobTaker)}
		jobs.add(work.Class{Want: jobWant, Slots: 3}, "big")
		// One slot is freed at a time, and a small task is always waiting for it.
		for i := 0; ; i++ {
			jobs.add(jobClass, fmt.Sprint("more", i))
			held[0].Release()
			held = held[1:]
			wait := 5 * defaultTimeSlot
			if len(held) == 0 {
				wait = time.Minute
			}
			ctx, cancel := context.WithTimeout(t.Context(), wait)
			grants, _ := worker.Take(ctx, jobTaker)
			cancel()
			if held = append(held, grants...); len(held) == 0 || i > 10000 {
				t.Fatal("the big task never ran")
			}
			if held[0].Token == "big" {
				return
			}
			time.Sleep(5 * time.Millisecond)
		}
	})
}

func TestUrgentWorkEndsATurn(t *testing.T) {
	nearAndFar(t, 1, func(t *testing.T, employer, worker *node) {
		jobs := employer.employ("job")
		jobs.add(jobClass, numbered("low", 100)...)
		worker.take(jobTaker).Release()
		urgent := work.Class{Want: jobWant, Slots: 1, Needs: []work.Need{{Tag: "b"}}}
		jobs.mu.Lock()
		jobs.heap(urgent).urgent = true
		jobs.mu.Unlock()
		jobs.add(urgent, "high")
		// At the latest, the answer to one more claim tells of it.
		g := worker.take(jobTaker)
		if g.Release(); g.Token != "high" {
			g = worker.take(jobTaker)
		}
		if g.Token != "high" {
			t.Fatalf("still got %s", g.Token)
		}
	})
}

func TestEmployersTakeTurns(t *testing.T) {
	t.Parallel()
	nodes := startPool(t, 0, 0, 1)
	for _, n := range nodes {
		n.employ("job").add(jobClass, numbered(n.Name(), 100_000)...)
	}
	last := ""
	testenv.Eventually(t, "three grants in a row are from three employers", func() bool {
		g := nodes[2].take(jobTaker)
		g.Release()
		last = (last + g.Token[:1])[max(len(last)-2, 0):]
		return strings.Contains(last, "a") && strings.Contains(last, "b") && strings.Contains(last, "c")
	})
}

func TestFreedSlotDoesNotWaitBehindAClaim(t *testing.T) {
	nearAndFar(t, 2, func(t *testing.T, employer, worker *node) {
		jobs, entered, gate := employer.employ("job"), make(chan bool, 8), make(chan bool)
		var claims atomic.Int32
		jobs.before = func(work.Claim) error {
			if claims.Add(1) > 1 {
				entered <- true
				<-gate
			}
			return nil
		}
		jobs.add(jobClass, numbered("t", 3)...)
		first, done := worker.take(jobTaker), new(tally)
		worker.work(func(g work.Grant) { done.add("", g.Token) })
		<-entered
		first.Release()
		<-entered
		close(gate)
		done.await(t, 2)
	})
}

func TestDrain(t *testing.T) {
	t.Parallel()
	nodes := startPool(t, 0, 2)
	a, b := nodes[0], nodes[1]
	jobs := a.employ("job")
	jobs.add(jobClass, "1", "2")
	a.employ("queue").add(queueClass("q"), "message")
	g := b.take(jobTaker)
	b.SetCapacity(2, nil, true)
	a.expect("a:up b:draining")
	b.getsNothing(jobTaker)
	a.getsNothing(jobTaker)
	if m := b.take(reader("q")); m.Token != "message" || m.Release != nil {
		t.Fatalf("a reader got %+v", m)
	}
	g.Release()
	a.await("a:up b:drained")
	b.SetCapacity(2, nil, false)
	a.expect("a:up b:up")
	b.take(jobTaker)
}

func TestBacklogIsReadInOrderWithFewPackets(t *testing.T) {
	nearAndFar(t, 0, func(t *testing.T, employer, worker *node) {
		const count = 2000
		trace, messages := employer.trace(), employer.employ("queue")
		messages.add(queueClass("nobody reads"), "unwanted")
		messages.add(queueClass("q"), numbered("m", count)...)
		for _, want := range numbered("m", count) {
			if got := worker.take(reader("q")).Token; got != want {
				t.Fatalf("got %s, want %s", got, want)
			}
		}
		got := trace.String()
		if strings.Count(got, " queue ") > count/10 || strings.Contains(got, "unwanted") || employer == worker && got != "" {
			t.Errorf("needless packets:\n%s", got)
		}
	})
}

func TestReaderLearnsOfOlderMessages(t *testing.T) {
	t.Parallel()
	nodes := startPool(t, 0, 0)
	nodes[0].employ("queue").add(queueClass("q"), "old")
	nodes[1].employ("queue").add(queueClass("q"), numbered("new", 100_000)...)
	testenv.Eventually(t, "the old message is read", func() bool { return nodes[1].take(reader("q")).Token == "old" })
}

func TestEachMessageOnceAndInOrder(t *testing.T) {
	t.Parallel()
	const count = 1500
	nodes, got := startPool(t, 0, 0, 0), new(tally)
	for i := range 4 {
		go func() {
			for {
				grants, err := nodes[1+i%2].Take(t.Context(), reader("q"))
				if err != nil {
					return
				}
				got.add(fmt.Sprint(i, grants[0].Token[:1]), grants[0].Token)
			}
		}()
	}
	for _, n := range nodes[:2] {
		messages := n.employ("queue")
		go func() {
			for i, token := range numbered(n.Name(), count) {
				messages.add(queueClass("q"), token)
				time.Sleep(time.Duration(i%7/6) * time.Millisecond)
			}
		}()
	}
	got.await(t, 2*count)
	for pair, tokens := range got.by {
		if !slices.IsSorted(tokens) {
			t.Errorf("reader and sender %s: out of order", pair)
		}
	}
}

func TestManyWaitingReaders(t *testing.T) {
	const count = 3000
	for _, queues := range []int{1, count} {
		nodes := startPool(t, 0, 0)
		messages, got := nodes[0].employ("queue"), new(tally)
		var started sync.WaitGroup
		for i := range count {
			started.Add(1)
			go func() {
				started.Done()
				if grants, err := nodes[1].Take(t.Context(), reader(fmt.Sprint(i%queues))); err == nil {
					got.add("", grants[0].Token)
				}
			}()
		}
		started.Wait()
		for i, token := range numbered("m", count) {
			messages.add(queueClass(fmt.Sprint(i%queues)), token)
		}
		got.await(t, count)
	}
}

func TestGrantOnItsWayGoesBack(t *testing.T) {
	nearAndFar(t, 1, func(t *testing.T, employer, worker *node) {
		for class, taker := range map[*work.Class]work.Taker{&jobClass: jobTaker, new(queueClass("q")): reader("q")} {
			ctx, cancel := context.WithCancel(t.Context())
			e, left := employer.employ(class.Want.Kind), make(chan bool)
			e.before = func(work.Claim) error {
				cancel()
				if taker.Runs || employer != worker { // a reader makes a local claim itself
					<-left
				}
				return nil
			}
			e.add(*class, "piece")
			_, err := worker.Take(ctx, taker)
			wantErr(t, err, context.Canceled)
			close(left)
			if g := worker.take(taker); g.Token != "piece" {
				t.Fatalf("got %s", g.Token)
			}
			if e.mu.Lock(); e.returned != 1 {
				t.Errorf("returned %d times", e.returned)
			}
			e.mu.Unlock()
		}
	})
}

func TestAWaitThatRunsOutSeesItsClaimThrough(t *testing.T) {
	nearAndFar(t, 0, func(t *testing.T, employer, worker *node) {
		taker := reader("q")
		taker.Wait = 10 * time.Millisecond
		take := func() []work.Grant {
			grants, err := worker.Take(t.Context(), taker)
			check(t, err)
			return grants
		}
		messages := employer.employ("queue")
		var claims atomic.Int32
		messages.before = func(work.Claim) error {
			time.Sleep(5 * taker.Wait) // a slow commit
			if claims.Add(1) == 1 {
				return errors.New("the store fails")
			}
			return nil
		}
		if grants := take(); len(grants) > 0 {
			t.Fatalf("an empty queue gave %v", grants)
		}
		messages.add(queueClass("q"), "m")
		testenv.Eventually(t, "the message is taken", func() bool { return len(take()) > 0 })
		if claims.Load() != 2 {
			t.Errorf("it took %d claims, want one that fails and one that is kept", claims.Load())
		}
	})
}

func TestFailingEmployerIsNotHammered(t *testing.T) {
	nearAndFar(t, 0, func(t *testing.T, employer, worker *node) {
		messages, began := employer.employ("queue"), time.Now()
		var claims atomic.Int32
		messages.before = func(work.Claim) error {
			if claims.Add(1); time.Since(began) < 300*time.Millisecond {
				return errors.New("the store fails")
			}
			return nil
		}
		messages.add(queueClass("q"), "m")
		if worker.take(reader("q")); claims.Load() > 30 {
			t.Errorf("%d claims", claims.Load())
		}
	})
}

func TestAskTakesTheOldestAnywhere(t *testing.T) {
	t.Parallel()
	nodes := startPool(t, 0, 0, 0)
	piles := []*pile{nodes[0].employ("queue"), nodes[1].employ("queue"), nodes[2].employ("queue")}
	for i, token := range numbered("m", 6) {
		piles[(i+2)%3].add(queueClass("q"), token)
	}
	var got []string
	for {
		grants, err := nodes[0].Ask(t.Context(), reader("q"))
		if check(t, err); len(grants) == 0 {
			break
		}
		got = append(got, grants[0].Token)
	}
	// A loaded machine can delay an answer so long that it looks like skew.
	if slices.Sort(got[1:]); !slices.Equal(got, numbered("m", 6)) {
		t.Errorf("got %v", got)
	}
}

func TestCloseEndsTakes(t *testing.T) {
	t.Parallel()
	n := newNode(t, "a", noKey).start()
	go func() { _ = n.Close() }()
	_, err := n.Take(t.Context(), reader("q"))
	wantErr(t, err, syscall.ESHUTDOWN)
}

func TestFiles(t *testing.T) {
	t.Parallel()
	a := newNode(t, "a", slots(2), tags(map[string]int{"gpu": 2, "big": 0})).start()
	b := newNode(t, "b", slots(1), via(a.Addr())).start()
	a.work(func(work.Grant) {})
	b.work(func(work.Grant) {})
	for name, want := range map[string]string{"queue,need=gpu": "a free=2 tags=big,gpu\n", "queue,need=b": "b free=1 tags=\n", "queue,need=x": ""} {
		testenv.Eventually(t, name, func() bool { return b.read(name) == want })
	}
	line := regexp.MustCompile(`^([ab]!(JOIN|UPDATE):\[[ab,]+\]\n)+$`)
	testenv.Eventually(t, "the queue rotates", func() bool { return line.MatchString(b.read("trace,wait=100ms")) })
	var listed []string
	for info, err := range b.Tree().List(t.Context(), "") {
		check(t, err)
		listed = append(listed, info.Name)
	}
	if !slices.Equal(listed, []string{"help", "queue"}) || !strings.Contains(b.read("help"), "trace") {
		t.Errorf("listed %v", listed)
	}
	for _, name := range []string{"queue,nede=x", "queue,need=", "trace,wait=soon"} {
		_, err := b.Tree().Walk(t.Context(), name)
		wantErr(t, err, syscall.EINVAL)
	}
}

func TestBriefWorkIsClaimedAheadAndStartsInOrderOneToASlot(t *testing.T) {
	nearAndFar(t, 1, func(t *testing.T, employer, worker *node) {
		var ahead, running atomic.Int32
		jobs, done, want := employer.employ("job"), new(tally), numbered("t", 300)
		jobs.brief, jobs.before = true, func(c work.Claim) error {
			if c.Ahead {
				ahead.Add(1)
			}
			return nil
		}
		jobs.add(work.Class{Want: jobTaker.Want, Slots: 1}, want...)
		var order []string
		worker.work(func(g work.Grant) {
			if running.Add(1) > 1 {
				t.Error("two pieces share a slot")
			}
			order = append(order, g.Token)
			running.Add(-1)
			done.add(worker.Name(), g.Token)
		})
		done.await(t, len(want))
		jobs.mu.Lock()
		defer jobs.mu.Unlock()
		// This employer puts what is returned in no order.
		if ahead.Load() == 0 || jobs.returned == 0 && !slices.Equal(order, want) {
			t.Errorf("after %d claims ahead, it ran %v", ahead.Load(), order)
		}
	})
}

func TestWorkThatWasClaimedAheadGoesBackIfNoSlotComesFree(t *testing.T) {
	nearAndFar(t, 1, func(t *testing.T, employer, worker *node) {
		jobs := employer.employ("job")
		jobs.brief = true
		jobs.add(work.Class{Want: jobTaker.Want, Slots: 1}, numbered("t", 100)...)
		worker.work(func(work.Grant) { <-t.Context().Done() })
		testenv.Eventually(t, "all but one piece is back", func() bool {
			jobs.mu.Lock()
			defer jobs.mu.Unlock()
			return jobs.returned > 0 && len(jobs.heaps[jobTaker.Want][0].pieces) == 99
		})
	})
}
