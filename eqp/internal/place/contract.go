package place

import (
	"context"
	"errors"
	"syscall"

	"github.com/eqfs/eqfs/eqp/internal/exchange"
	"github.com/eqfs/eqfs/eqp/internal/mesh"
	"github.com/eqfs/eqfs/internal/store"
	"github.com/eqfs/eqfs/internal/work"
)

const (
	methodClaim  = "eqp.claim"
	methodOffers = "eqp.offers"
	methodReturn = "eqp.return"
)

type claimRequest struct {
	Store store.ID
	Claim work.Claim
}

type granted struct {
	Token string
	Body  []byte
	Brief bool `cbor:",omitempty"`
}

// claimAnswer brings the employer's offers too. That is how a worker follows a
// backlog, and sees more urgent work, with no packet.
type claimAnswer struct {
	Grants []granted
	News   exchange.News
	Sent   int64
}

type offersAnswer struct {
	Offers []exchange.Offer
	Sent   int64
}

type returnRequest struct {
	Store  store.ID
	Want   work.Want
	Tokens []string
}

func tokens(grants []granted) []string {
	list := make([]string, len(grants))
	for i, g := range grants {
		list[i] = g.Token
	}
	return list
}

func shifted(offers []exchange.Offer, by exchange.Time) []exchange.Offer {
	for i := range offers {
		offers[i].Since += by
	}
	return offers
}

// claim is the worker's side of a contract.
type claim struct {
	claimRequest
	work   exchange.Work
	peer   *mesh.Peer // nil if this node is the employer
	shares []share    // one for each piece, if the taker runs them

	// For a Take.
	want     *want
	taker    *taker
	overlaps bool

	// home is made when it goes astray, and closed when that ends.
	home chan struct{}
}

// newClaim reserves what some pieces of an offer will hold.
func (p *Placer) newClaim(t *work.Taker, o *exchange.Offer, pieces int) *claim {
	class := work.Class{Want: t.Want, Slots: o.Slots}
	for _, need := range o.Needs {
		class.Needs = append(class.Needs, work.Need{Tag: p.tags[need.Tag].name, Units: need.Units})
	}
	c := &claim{work: o.Work, claimRequest: claimRequest{
		Store: store.ID(o.Store),
		Claim: work.Claim{Class: class, Worker: p.mesh.Name, Max: pieces, Terms: t.Terms},
	}}
	if peer := p.peers[o.Employer]; peer != nil {
		c.peer = peer.Peer
	}
	for t.Runs && len(c.shares) < pieces {
		c.shares = append(c.shares, p.reserve(&class))
	}
	return c
}

// contract puts a claim to its employer. It outlasts a taker that gives up, so
// that what is granted can be returned.
func (p *Placer) contract(c *claim) (claimAnswer, error) {
	if c.peer == nil {
		return p.grant(p.self, &c.claimRequest)
	}
	return mesh.Call[claimAnswer](p.ctx, c.peer, methodClaim, c.claimRequest)
}

// pursue makes a claim for a taker, whose context this may be.
func (p *Placer) pursue(ctx context.Context, c *claim) {
	a, err := p.contract(c)
	if err != nil && !errors.Is(err, syscall.EHOSTDOWN) && p.ctx.Err() == nil {
		p.mesh.Log.Warn().Err(err).Str("kind", c.Claim.Want.Kind).Stringer("store", c.Store).Msg("a claim for work failed")
	}
	p.mu.Lock()
	defer p.unlock()
	now := p.now()
	if c.peer != nil && err == nil {
		shifted(a.News.Offers, skew(now, a.Sent))
		p.machine.Learn(now, c.work.Employer, c.want.id, a.News)
	}
	if c.Claim.Ahead {
		p.shelve(c, a.Grants)
		return
	}
	p.score(now, c, len(a.Grants) > 0)
	p.settle(c, a.Grants, ctx.Err() == nil)
}

// settle ends a claim, and hands on its grants if the taker is still there.
func (p *Placer) settle(c *claim, given []granted, wanted bool) {
	w, t, grants := c.want, c.taker, p.fill(c, given)
	w.claims--
	if t.claim == c {
		t.claim = nil
	}
	if wanted {
		t.room += c.Claim.Max
	}
	switch {
	case len(grants) == 0:
		p.recall(c)
		p.dismiss(w, t)
	case t.place != nil && wanted:
		p.serve(w, t, grants)
	case t.grants != nil && c.overlaps:
		p.keepSpare(c, grants)
	default:
		p.abandon(c)
		p.mesh.Go(func() { p.giveBack(c, grants) })
	}
	p.look(p.now(), w, true)
	p.rest(w)
}

// fill completes a claim's grants, and frees the shares that are left over.
func (p *Placer) fill(c *claim, given []granted) []work.Grant {
	grants := make([]work.Grant, min(len(given), c.Claim.Max))
	for i := range grants {
		if i < len(c.shares) {
			grants[i] = p.complete(c, given[i], c.shares[i])
		} else {
			grants[i] = work.Grant{Token: given[i].Token, Body: given[i].Body, Store: c.Store}
		}
	}
	for _, s := range c.shares[min(len(grants), len(c.shares)):] {
		p.free(s)
	}
	return grants
}

// complete makes the grant of work that is about to run.
func (p *Placer) complete(c *claim, g granted, s share) work.Grant {
	if s.slots > 0 {
		p.stock.brisk = g.Brief
	}
	return work.Grant{Token: g.Token, Body: g.Body, Brief: g.Brief, Store: c.Store, Units: s.units, Release: p.releaser(func() { p.free(s) })}
}

// giveBack returns grants that reached nobody. If it cannot, their leases run out.
func (p *Placer) giveBack(c *claim, grants []work.Grant) {
	defer func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.recall(c)
	}()
	q := returnRequest{Store: c.Store, Want: c.Claim.Want}
	for _, g := range grants {
		if q.Tokens = append(q.Tokens, g.Token); g.Release != nil {
			defer g.Release()
		}
	}
	var err error
	switch {
	case len(grants) == 0:
	case c.peer == nil:
		_, err = p.serveReturn(p.ctx, nil, q)
	default:
		_, err = mesh.Call[work.None](p.ctx, c.peer, methodReturn, q)
	}
	if err != nil && p.ctx.Err() == nil {
		p.mesh.Log.Warn().Err(err).Stringer("store", c.Store).Msg("cannot return work; it waits for its lease to run out")
	}
}
