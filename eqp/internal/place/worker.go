package place

import (
	"cmp"
	"container/list"
	"context"
	"errors"
	"slices"
	"syscall"
	"time"

	"github.com/eqfs/eqfs/eqp/internal/exchange"
	"github.com/eqfs/eqfs/eqp/internal/mesh"
	"github.com/eqfs/eqfs/fs"
	"github.com/eqfs/eqfs/internal/work"
)

// maxClaims bounds one want's claims under way. That many share a commit well.
const maxClaims = 64

var errStopped = fs.Errorf(syscall.ESHUTDOWN, "the node is stopping")

// taker is one call of Take.
type taker struct {
	work.Taker
	place *list.Element // nil once it has stopped waiting
	// room is how many more pieces may be claimed for it.
	room int
	// claim is set while it has one that no other may overlap.
	claim *claim
	// expired says that its wait has run out.
	expired bool
	// next has a claim for it to make itself, or nil once it is served.
	next   chan *claim
	grants []work.Grant
}

// Take implements [work.Placement].
func (p *Placer) Take(ctx context.Context, wt work.Taker) ([]work.Grant, error) {
	if err := p.awaitStrays(ctx, wt.Want); err != nil {
		return nil, err
	}
	wt.Max = max(wt.Max, 1)
	t := &taker{Taker: wt, next: make(chan *claim, 2)}
	w := p.enlist(t)
	if t.Wait > 0 {
		defer time.AfterFunc(t.Wait, func() {
			p.mu.Lock()
			defer p.unlock()
			t.expired = true
			p.dismiss(w, t)
		}).Stop()
	}
	for {
		select {
		case c := <-t.next:
			if c == nil {
				return t.grants, nil
			}
			p.pursue(ctx, c)
		case <-ctx.Done():
			return p.leave(w, t, ctx.Err())
		case <-p.ctx.Done():
			return p.leave(w, t, errStopped)
		}
	}
}

// enlist puts a taker in line, as a worker that has just been freed.
func (p *Placer) enlist(t *taker) *want {
	p.mu.Lock()
	w := p.want(t.Want)
	t.place = w.takers.PushBack(t)
	if t.Runs {
		p.setStance(w, w.stance|runs)
	} else {
		p.setStance(w, w.stance|reads)
	}
	// It has no room until every local offer is posted, or it might miss the oldest.
	ready := func() {
		if t.room = t.Max; !p.takeSpare(w, t) {
			p.look(p.now(), w, true)
		}
	}
	boards := w.kind.boards
	if len(boards) == 0 {
		ready()
		p.unlock()
		return w
	}
	p.mu.Unlock()
	for _, b := range boards[1:] {
		b.scan([]*want{w}, func() {})
	}
	boards[0].scan([]*want{w}, ready)
	return w
}

// leave takes a taker out of line, unless it has just been served.
func (p *Placer) leave(w *want, t *taker, why error) ([]work.Grant, error) {
	p.mu.Lock()
	defer p.unlock()
	if t.place == nil {
		return t.grants, nil
	}
	w.takers.Remove(t.place)
	if t.place = nil; t.Runs && w.takers.Len() == 0 {
		p.clearStock()
	}
	select {
	case c := <-t.next:
		w.rescan() // which puts back on the board what that claim took off it
		p.settle(c, nil, false)
	default:
		p.abandon(t.claim)
		p.rest(w)
	}
	return nil, why
}

// serve ends a Take.
func (p *Placer) serve(w *want, t *taker, grants []work.Grant) {
	w.takers.Remove(t.place)
	t.place, t.grants = nil, grants
	t.next <- nil
}

// dismiss serves nothing to a taker whose wait has run out, once it has no claim.
func (p *Placer) dismiss(w *want, t *taker) {
	if t.expired && t.place != nil && t.claim == nil {
		p.serve(w, t, nil)
		p.rest(w)
	}
}

// look claims what this node can from the board, the oldest first. The wants
// that run work share slots, so they are looked at together, and w may be nil.
// A worker that is freed need not wait to be invited.
func (p *Placer) look(now exchange.Time, w *want, freed bool) {
	notices := make([]*exchange.Notice, 0, 8)
	if w != nil && w.stance == reads {
		notices = slices.AppendSeq(notices, p.machine.Board(w.id))
	} else if w == nil || w.stance != 0 {
		p.unshelve()
		for other := range p.runs {
			notices = slices.AppendSeq(notices, p.machine.Board(other.id))
		}
	}
	slices.SortFunc(notices, exchange.Older)
	var saved savings
	first := true
	for _, n := range notices {
		of := p.byID[n.Want]
		if !p.suits(of.stance, &n.Offer) || of.shuns(now, n) {
			continue
		}
		if !p.stock.precedes(n) && (n.Invited || freed && (w == nil || w == of)) {
			p.claimFrom(now, of, n, saved)
		}
		if first && n.Slots > 0 {
			first = false
			p.claimAhead(now, of, n)
		}
		if n.Count > 0 && saved.units == nil && of.stance&runs != 0 && p.machine.Saves(now, n) {
			saved = p.saveFor(&n.Offer)
		}
	}
}

// claimFrom starts claims on one notice, for the first takers in line.
func (p *Placer) claimFrom(now exchange.Time, w *want, n *exchange.Notice, saved savings) {
	for e := w.takers.Front(); e != nil && n.Count > 0 && w.claims < maxClaims; e = e.Next() {
		t := e.Value.(*taker)
		if t.room == 0 || t.claim != nil || t.room < t.Max && n.Slots == 0 {
			continue
		}
		pieces := p.fit(&t.Taker, &n.Offer, t.room, saved)
		if pieces == 0 && w.stance == runs {
			return
		}
		if pieces == 0 {
			continue
		}
		c := p.newClaim(&t.Taker, &n.Offer, pieces)
		c.want, c.taker = w, t
		w.claims++
		p.showFree(now)
		p.machine.Accept(now, n, pieces)
		// A slot that is freed while a claim commits does not wait behind it.
		// Other takers have one claim at a time, which keeps messages in order.
		c.overlaps = t.Runs && n.Slots > 0
		if t.room -= pieces; !c.overlaps {
			t.claim = c
		}
		if c.peer == nil && !c.overlaps {
			t.next <- c
		} else {
			p.mesh.Go(func() { p.pursue(p.ctx, c) })
		}
	}
}

// fit counts the pieces to claim. Work that takes no slot is claimed up to the
// taker's bound, since an offer's count is soon out of date.
func (p *Placer) fit(t *work.Taker, o *exchange.Offer, most int, saved savings) int {
	switch {
	case !t.Runs:
		return most
	case !p.suits(runs, o):
		return 0
	}
	return p.room(o, min(most, o.Count), saved)
}

// Ask implements [work.Placement].
func (p *Placer) Ask(ctx context.Context, t work.Taker) ([]work.Grant, error) {
	if err := p.awaitStrays(ctx, t.Want); err != nil {
		return nil, err
	}
	// Another taker may be quicker to an offer, and then the next is tried.
	var failure error
	for _, o := range p.survey(ctx, t.Want) {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		var c *claim
		p.mu.Lock()
		if pieces := p.fit(&t, &o, max(t.Max, 1), savings{}); pieces > 0 && p.suits(reads, &o) && (o.Employer == p.self || p.peers[o.Employer] != nil) {
			c = p.newClaim(&t, &o, pieces)
		}
		p.unlock()
		if c == nil {
			continue
		}
		grants, err := p.askOne(ctx, c)
		if len(grants) > 0 {
			return grants, nil
		}
		if !errors.Is(err, syscall.EHOSTDOWN) {
			failure = cmp.Or(failure, err)
		}
	}
	return nil, cmp.Or(ctx.Err(), failure)
}

// survey gathers every reachable employer's offers for a want, oldest first.
func (p *Placer) survey(ctx context.Context, key work.Want) []exchange.Offer {
	answers, _ := mesh.CallAll[offersAnswer](ctx, p.mesh.Up(), methodOffers, key)
	own, _ := p.serveOffers(ctx, nil, key)
	offers := own.Offers
	for _, a := range answers {
		offers = append(offers, shifted(a.Offers, skew(p.now(), a.Sent))...)
	}
	slices.SortStableFunc(offers, func(a, b exchange.Offer) int { return cmp.Compare(a.Since, b.Since) })
	return offers
}

// askOne makes a claim that is not in line.
func (p *Placer) askOne(ctx context.Context, c *claim) ([]work.Grant, error) {
	type result struct {
		grants []work.Grant
		err    error
	}
	run := func() result {
		a, err := p.contract(c)
		p.mu.Lock()
		defer p.unlock()
		grants := p.fill(c, a.Grants)
		if len(grants) < len(c.shares) {
			p.look(p.now(), nil, true)
		}
		return result{grants, err}
	}
	if c.peer == nil {
		r := run()
		return r.grants, r.err
	}
	done, left := make(chan result), make(chan struct{})
	p.mesh.Go(func() {
		r := run()
		select {
		case done <- r:
		case <-left:
			p.giveBack(c, r.grants)
		case <-p.ctx.Done():
		}
	})
	select {
	case r := <-done:
		return r.grants, r.err
	case <-ctx.Done():
		p.mu.Lock()
		defer p.mu.Unlock()
		p.abandon(c)
		close(left)
		return nil, ctx.Err()
	case <-p.ctx.Done():
		return nil, errStopped
	}
}
