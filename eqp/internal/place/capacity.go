package place

import (
	"maps"
	"sync"

	"github.com/cespare/xxhash/v2"

	"github.com/eqfs/eqfs/eqp/internal/exchange"
	"github.com/eqfs/eqfs/internal/work"
)

// capacity is what a node could run, however busy it is.
type capacity struct {
	slots    int
	draining bool
	listed   map[string]int // as configured; never modified
	tags     map[uint64]tag // by hash, with the node's name
}

type tag struct {
	name  string
	units int
}

func tagID(name string) uint64 { return xxhash.Sum64String(name) }

func newCapacity(node string, slots int, tags map[string]int, draining bool) capacity {
	c := capacity{slots: slots, draining: draining, listed: maps.Clone(tags), tags: map[uint64]tag{tagID(node): {node, 1}}}
	for name, units := range tags {
		c.tags[tagID(name)] = tag{name, max(units, 1)}
	}
	return c
}

func (c *capacity) equal(o *capacity) bool {
	return c.slots == o.slots && c.draining == o.draining && maps.Equal(c.tags, o.tags)
}

func (c *capacity) runsWork() bool { return c.slots > 0 && !c.draining }

// suits reports whether a node with takers of some stance could take an offer.
func (c *capacity) suits(s stance, o *exchange.Offer) bool {
	for _, need := range o.Needs {
		if t, ok := c.tags[need.Tag]; !ok || t.units < need.Units {
			return false
		}
	}
	return s&reads != 0 || s&runs != 0 && c.runsWork() && o.Slots <= c.slots
}

// able tells the machine of a worker's capabilities.
func (p *Placer) able(worker exchange.Node, o *exchange.Offer) bool {
	if peer := p.peers[worker]; peer != nil {
		return peer.suits(peer.wants[o.Want], o)
	}
	w := p.byID[o.Want]
	return worker == p.self && w != nil && p.suits(w.stance, o)
}

// usage is what this node's grants, and its claims for more, hold.
type usage struct {
	busy int
	// engaged counts the shares, and the claims ahead with their lots. A node is drained once it has none.
	engaged int
	held    map[string]map[int]bool // the numbers of each tag's units
}

// savings is what a worker keeps free for big work.
type savings struct {
	slots int
	units map[uint64]int
}

// room counts the pieces of an offer that fit now, up to most, beside savings.
func (p *Placer) room(o *exchange.Offer, most int, saved savings) int {
	if o.Slots > 0 {
		most = min(most, (p.slots-p.busy-saved.slots)/o.Slots)
	}
	for _, need := range o.Needs {
		if need.Units > 0 {
			most = min(most, (p.freeUnits(need.Tag)-saved.units[need.Tag])/need.Units)
		}
	}
	return max(most, 0)
}

func (p *Placer) freeUnits(id uint64) int { return p.tags[id].units - len(p.held[p.tags[id].name]) }

// saveFor keeps an offer's units, and its slots once it has those. So slots do
// not stand idle while a unit is in long use.
func (p *Placer) saveFor(o *exchange.Offer) savings {
	s := savings{slots: o.Slots, units: map[uint64]int{}}
	for _, need := range o.Needs {
		if s.units[need.Tag] = need.Units; p.freeUnits(need.Tag) < need.Units {
			s.slots = 0
		}
	}
	return s
}

// share is what one piece of running work holds.
type share struct {
	slots int
	units map[string][]int
}

func (p *Placer) reserve(c *work.Class) share {
	s := share{slots: c.Slots}
	p.busy += s.slots
	p.engage()
	for _, need := range c.Needs {
		for unit := 0; len(s.units[need.Tag]) < need.Units; unit++ {
			if p.held[need.Tag][unit] {
				continue
			}
			if p.held[need.Tag] == nil {
				p.held[need.Tag] = map[int]bool{}
			}
			if s.units == nil {
				s.units = map[string][]int{}
			}
			p.held[need.Tag][unit] = true
			s.units[need.Tag] = append(s.units[need.Tag], unit)
		}
	}
	return s
}

func (p *Placer) free(s share) {
	p.busy -= s.slots
	for name, units := range s.units {
		for _, unit := range units {
			delete(p.held[name], unit)
		}
	}
	p.disengage()
}

func (p *Placer) engage() { p.engaged++ }

func (p *Placer) disengage() {
	if p.engaged--; p.engaged == 0 && p.draining {
		p.mesh.Go(p.mesh.Announce)
	}
}

// releaser returns the Release of a grant, which calls free once, under the lock.
func (p *Placer) releaser(free func()) func() {
	return sync.OnceFunc(func() {
		p.mu.Lock()
		defer p.unlock()
		free()
		p.look(p.now(), nil, true)
	})
}

// SetCapacity changes what this node may run. Work that it has goes on.
func (p *Placer) SetCapacity(slots int, tags map[string]int, draining bool) {
	p.mu.Lock()
	defer p.unlock()
	p.capacity = newCapacity(p.mesh.Name, slots, tags, draining)
	now := p.now()
	for _, w := range p.wants {
		if w.stance != 0 {
			p.look(now, w, true)
		}
	}
}

// Load gives this node's state, slots and tags.
func (p *Placer) Load() work.Member {
	p.mu.Lock()
	defer p.mu.Unlock()
	m := work.Member{State: work.Up, Slots: p.slots, Busy: p.busy, Tags: p.listed}
	switch {
	case p.draining && p.engaged > 0:
		m.State = work.Draining
	case p.draining:
		m.State = work.Drained
	}
	return m
}
