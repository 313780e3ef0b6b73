package host

import (
	"cmp"
	"context"
	"io"
	"slices"
	"syscall"
	"time"

	"github.com/eqfs/eqfs/fs"
	"github.com/eqfs/eqfs/internal/store"
	"github.com/eqfs/eqfs/internal/turn"
	"github.com/eqfs/eqfs/streams/internal/engine"
	"github.com/eqfs/eqfs/streams/internal/spec"
)

// A Run is one stream through a graph.
type Run struct {
	*shelf
	graph *Graph
	id    uint64
	In    *Input
	// ctx ends with the first cause for the run to end, which is an outcome.
	ctx    context.Context
	cancel context.CancelCauseFunc
	// placed is closed when every filter has a worker, opened when the run has its pipes
	// or never will, and ended when it has no process left.
	placed, opened, ended chan struct{}
	out                   output

	// Under the shelf's lock.
	state           State
	reason          string
	plan            *spec.Plan
	seats           []seat // by actor
	early           []setting
	since, until    time.Time
	finalReports    []engine.Report
	finalComplaints map[int][]byte
}

// An outcome is how a run ends.
type outcome struct {
	state  State
	reason string
}

func (o outcome) Error() string { return o.reason }

// err is what readers and writers get from then on.
func (o outcome) err() error {
	switch o.state {
	case Done:
		return nil
	case Stopped:
		return fs.Errorf(syscall.EIO, "the graph has been stopped; write start to its ctl, and open the file again")
	}
	return fs.Errorf(syscall.EIO, "the graph has failed: %s", o.reason)
}

func (g *Graph) newRun() *Run {
	r := &Run{
		shelf: g.shelf, graph: g, id: store.Random(), In: newInput(g.rec.Definition.Items), state: Fresh,
		placed: make(chan struct{}), opened: make(chan struct{}), ended: make(chan struct{}),
	}
	r.ctx, r.cancel = context.WithCancelCause(context.Background())
	r.out.turn = turn.New()
	return r
}

// start is called with the lock held.
func (r *Run) start(plan *spec.Plan) {
	r.state, r.plan, r.since, r.seats = Starting, plan, time.Now(), make([]seat, len(plan.Actors))
	for a, actor := range plan.Actors {
		if r.seats[a].held = !actor.Kind.Filters(); actor.Kind == spec.End {
			r.seats[a].node = r.env.Pool.Name()
		}
	}
	r.active = append(r.active, r)
	r.checkPlaced()
	go r.conduct()
}

func (r *Run) fail(err error) { r.cancel(outcome{Failed, err.Error()}) }

// end returns when the run has ended, in this way unless it had another cause.
func (r *Run) end(o outcome) {
	r.mu.Lock()
	if r.cancel(o); r.state == Fresh {
		r.conclude(o)
	}
	r.mu.Unlock()
	<-r.ended
}

func closed(c chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// conclude is called once, with the lock held.
func (r *Run) conclude(o outcome) {
	r.cancel(o)
	r.state, r.reason, r.until = o.state, o.reason, time.Now()
	r.In.close(cmp.Or(o.err(), errEnded))
	if r.out.verdict = o.err(); r.out.pipe != nil {
		r.out.pipe.Close(io.EOF) // Read then gives the verdict
	}
	if !closed(r.opened) {
		close(r.opened)
	}
	close(r.ended)
}

// remember stores how the latest run ended. It is called with the lock held.
func (r *Run) remember(o outcome) {
	if g := r.graph; g.run == r && g.gone == nil && g.rec.State == Running {
		g.rec.State, g.rec.Reason = o.state, o.reason
		g.submit() // if that fails, a restart finds a graph that was cut off
	}
}

// nodes gives each actor's node, or "" if it has none yet.
func (r *Run) nodes() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	nodes := make([]string, len(r.seats))
	for i, s := range r.seats {
		nodes[i] = s.node
	}
	return nodes
}

// find returns a filter's place in the run, if it has one.
func (r *Run) find(filter string) (ref actorRef, node string, ok bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.plan == nil {
		return ref, "", false
	}
	actor, err := r.plan.Find(filter)
	return actorRef{r.id, actor}, r.seats[actor].node, err == nil && r.seats[actor].node != ""
}

// workers lists the nodes that have a part.
func (r *Run) workers() []string { return slices.Compact(slices.Sorted(slices.Values(r.nodes()))) }
