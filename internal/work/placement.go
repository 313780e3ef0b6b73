package work

import (
	"context"
	"time"

	"github.com/eqfs/eqfs/internal/store"
)

// Placement pairs stored work with the nodes that wait for it. It only
// schedules: an employer's store grants each piece once, and leases, renewals
// and results are between the two ends of the service, by store and token.
type Placement interface {
	// Employ advertises one kind of a store's work until the Board is closed.
	Employ(kind string, id store.ID, e Employer) Board
	// Take waits in the eager queue until an employer grants something. Takers
	// of one Want are served in order of arrival. When ctx ends it returns at
	// once, and a grant that was on its way is returned to its employer, before
	// any later Take or Ask of that Want begins.
	Take(ctx context.Context, t Taker) ([]Grant, error)
	// Ask is Take without the wait: it asks every reachable employer, takes
	// from the one whose offer is oldest, and gives nothing if none has any.
	Ask(ctx context.Context, t Taker) ([]Grant, error)
}

// Want is a capability: a sort of work that a node waits for. Only Kind means
// anything to the pool.
type Want struct {
	Kind   string // "job", "queue"
	Key    string // which queue, say
	Select string // which of its messages, say
}

// Taker is one party that waits for work.
type Taker struct {
	Want Want
	// Max bounds the grants of one Take. Free slots and units bound them too.
	Max int
	// Terms goes to the employer with the claim.
	Terms []byte
	// Runs marks work that runs on this node, unlike a reader's message. A node
	// that drains or has no slots takes none, and is not drained until all such
	// grants are released.
	Runs bool
	// Wait, unless it is 0, is when a reader's Take gives nothing. It first sees a
	// claim through, since later work would overtake a grant that had to go back.
	Wait time.Duration
}

// Need asks for a node with a tag, and for that many of its units. A tag with no
// count has one unit.
type Need struct {
	Tag   string
	Units int
}

// MaxNeeds is the number of tags in one need.
const MaxNeeds = 16

// Class is work that is all alike to the pool. An employer has at most one open
// REQUEST for each.
type Class struct {
	Want  Want
	Needs []Need // sorted by tag
	Slots int    // for each piece; may be 0
}

// Offer says that work of a class is waiting.
type Offer struct {
	Class
	// Count is about how many pieces could be granted now, at least 1.
	Count int
	// Since is when it began to wait. A freed worker takes the oldest that fits.
	Since time.Time
	// Detail names the first piece in eqp/trace, after the kind: "hello/1".
	Detail string
}

// Claim is a worker's bid for work of a class.
type Claim struct {
	Class
	Worker string
	Max    int
	Terms  []byte
	// Ahead says that the worker has no room yet, and wants only what is Brief.
	Ahead bool `cbor:",omitempty"`
}

// Grant is one piece of work.
type Grant struct {
	// Token names this one delivery to the store that granted it.
	Token string
	// Body is small: the grants of a claim fit in MaxCall with room to spare.
	Body []byte
	// Brief says that such pieces end within milliseconds, and may be claimed ahead.
	Brief bool

	// The pool fills in the rest, on the worker.

	Store store.ID
	// Units has the numbers, from 0, of the units that it holds of each tag.
	Units map[string][]int
	// Release frees its slots and units, and may be called twice. It is nil
	// unless the taker Runs.
	Release func()
}

// An Employer holds one kind of a store's work. The pool holds no lock that
// [Board.Changed] needs while it calls one.
type Employer interface {
	// Offers lists what is waiting for any of these wants, which are all of its
	// kind: at most one offer for each class. It is quick and changes nothing.
	Offers(wants []Want) []Offer
	// Claim grants up to c.Max pieces, or none if they have gone.
	Claim(ctx context.Context, c Claim) ([]Grant, error)
	// Return takes back grants that reached nobody, as if they were never made.
	Return(ctx context.Context, tokens []string) error
}

// Board is where an employer's offers are posted.
type Board interface {
	// Changed says that Offers may now differ. It is cheap, never waits and
	// never calls the employer, so it may be called under the employer's lock.
	// Work that was there before Changed returned is seen by any later Take.
	Changed()
	Close()
}
