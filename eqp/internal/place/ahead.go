package place

import (
	"slices"
	"time"

	"github.com/eqfs/eqfs/eqp/internal/exchange"
	"github.com/eqfs/eqfs/internal/work"
)

// A slot that is freed and only then claims its next piece stands idle for a round trip,
// which is most of a very short task. So a worker that is given such work claims a few
// pieces ahead, and keeps them in stock until it has room.

const (
	// stockPerSlot bounds the stock, and is enough for claims to come in batches.
	stockPerSlot = 8
	maxStock     = 256
	// shelfLife is how long a stock may stand still before it goes back, as another node
	// may be idle.
	shelfLife = 100 * time.Millisecond
)

// stock is the grants that wait for a slot, oldest first.
type stock struct {
	lots []*lot
	// brisk says that the last piece to start was brief.
	brisk bool
	// claim is the one under way.
	claim *claim
	moved time.Time
	timer *time.Timer
}

// A lot is what is left of one claim's grants.
type lot struct {
	claim  *claim
	grants []granted
}

func (s *stock) pieces() (n int) {
	for _, l := range s.lots {
		n += len(l.grants)
	}
	return n
}

// claimAhead tops the stock up from the notice that a freed slot would take.
func (p *Placer) claimAhead(now exchange.Time, w *want, n *exchange.Notice) {
	s, full := &p.stock, min(stockPerSlot*p.slots, maxStock)
	counted := slices.ContainsFunc(n.Needs, func(need exchange.Need) bool { return need.Units > 0 })
	// Another claim could be answered later, and its pieces would start out of order.
	if !s.brisk || s.pieces() > full/2 || w.claims > 0 || w.takers.Len() == 0 || n.Slots != 1 || counted || n.Count <= full {
		return
	}
	t := w.takers.Front().Value.(*taker)
	c := p.newClaim(&work.Taker{Want: t.Want, Terms: t.Terms}, &n.Offer, full-s.pieces())
	c.want, c.Claim.Ahead, s.claim = w, true, c
	w.claims++
	p.engage()
	p.machine.Accept(now, n, c.Claim.Max)
	p.mesh.Go(func() { p.pursue(p.ctx, c) })
}

// precedes reports whether the next free slot is owed to the stock, and not to a notice.
func (s *stock) precedes(n *exchange.Notice) bool {
	return n.Slots > 0 && len(s.lots) > 0 || s.claim != nil && s.claim.work == n.Work
}

// shelve ends a claim ahead.
func (p *Placer) shelve(c *claim, given []granted) {
	s := &p.stock
	c.want.claims--
	if s.claim = nil; len(given) == 0 {
		s.brisk = false
		p.disengage()
	} else {
		s.lots, s.moved = append(s.lots, &lot{c, given}), time.Now()
	}
	if s.timer == nil {
		s.timer = time.AfterFunc(shelfLife, p.clearStale)
	}
	p.look(p.now(), nil, true)
	p.rest(c.want)
}

// unshelve gives a taker as much of the stock as there is room for.
func (p *Placer) unshelve() {
	s := &p.stock
	if len(s.lots) == 0 || !p.runsWork() {
		return
	}
	l := s.lots[0]
	w := p.wants[l.claim.Claim.Want]
	if w == nil || w.takers.Len() == 0 {
		return
	}
	t := w.takers.Front().Value.(*taker)
	if t.claim != nil { // which it must stay to settle
		return
	}
	var grants []work.Grant
	for len(l.grants) > 0 && len(grants) < t.room && p.busy < p.slots {
		grants = append(grants, p.complete(l.claim, l.grants[0], p.reserve(&l.claim.Claim.Class)))
		l.grants = l.grants[1:]
	}
	if len(l.grants) == 0 {
		s.lots = s.lots[1:]
		p.disengage()
	}
	if len(grants) > 0 {
		s.moved = time.Now()
		p.serve(w, t, grants)
		p.rest(w)
	}
}

func (p *Placer) clearStale() {
	p.mu.Lock()
	defer p.unlock()
	s := &p.stock
	if left := shelfLife - time.Since(s.moved); left > 0 && len(s.lots) > 0 {
		s.timer.Reset(left)
		return
	}
	s.timer = nil
	p.clearStock()
	p.look(p.now(), nil, true)
}

// clearStock gives all of it back.
func (p *Placer) clearStock() {
	s := &p.stock
	for _, l := range s.lots {
		s.brisk = false
		grants := make([]work.Grant, len(l.grants))
		for i, g := range l.grants {
			grants[i].Token = g.Token
		}
		grants[0].Release = p.releaser(p.disengage)
		p.mesh.Go(func() { p.giveBack(l.claim, grants) })
	}
	s.lots = nil
}
