package queues

import (
	"context"
	"maps"
	"slices"
	"strconv"

	"github.com/eqfs/eqfs/fs"
	"github.com/eqfs/eqfs/internal/ledger"
	"github.com/eqfs/eqfs/internal/stat"
	"github.com/eqfs/eqfs/queues/internal/mq"
)

// A queue is what its directory stands for.
type queue struct {
	*mq.Queue
	s *queues
}

func (q queue) dir() fs.Dir {
	return queueLayout.Dir(q, fs.Info{Object: true, Steady: true}, &q.Errors)
}

func messagesIn(state ledger.State) func(queue, *fs.Options) fs.Node {
	return func(q queue, _ *fs.Options) fs.Node { return stateDir{q, state} }
}

var queueLayout = fs.Layout[queue]{
	{Name: "in", Make: queue.in},
	{Name: "out", Listed: fs.Never[queue], Make: queue.out},
	{Name: "next", Listed: fs.Never[queue], Make: queue.next},
	{Name: "call", Listed: fs.Never[queue], Make: queue.call},
	{Name: "tmp/", Make: func(q queue, _ *fs.Options) fs.Node { return scratchDir{q} }},
	{Name: "ready/", Make: messagesIn(ledger.Ready)},
	{Name: "held/", Make: messagesIn(ledger.Held)},
	{Name: "later/", Make: messagesIn(ledger.Later)},
	{Name: "dead/", Make: messagesIn(ledger.Dead)},
	{Name: "info/", Make: func(q queue, _ *fs.Options) fs.Node { return infoDir{q} }},
	{Name: "reply/", Make: func(q queue, _ *fs.Options) fs.Node { return replyDir{q} }},
	{Name: "journal", Make: func(q queue, _ *fs.Options) fs.Node { return journalFile{q.Queue} }},
	{Name: "ctl", Make: func(q queue, _ *fs.Options) fs.Node { return verbs.File(q, q.showSettings) }},
	{Name: "status", Make: func(q queue, o *fs.Options) fs.Node { return fs.Status(o, q.status) }},
	{Name: "errors", Make: func(q queue, _ *fs.Options) fs.Node { return q.Errors.File() }},
	{Name: "help", Make: func(queue, *fs.Options) fs.Node { return fs.Text(queueHelp + verbs.Help()) }},
}

var figures = stat.Table[mq.Counts]{Name: "queue", Figures: []stat.Figure[mq.Counts]{
	stat.Whole("ready", "Messages that wait for a reader.", func(c mq.Counts) int { return c.Ready }),
	stat.Whole("held", "Messages that are leased.", func(c mq.Counts) int { return c.Held }),
	stat.Whole("later", "Messages that are delayed.", func(c mq.Counts) int { return c.Later }),
	stat.Whole("dead", "Messages that were given up.", func(c mq.Counts) int { return c.Dead }),
	stat.Whole("bytes", "Size of all those messages.", func(c mq.Counts) int64 { return c.Bytes }),
	{Name: "sent", Unit: "total", Help: "Messages that were ever stored.", Value: func(c mq.Counts) float64 { return float64(c.Sent) }},
	{Name: "acked", Unit: "total", Help: "Messages that were ever acknowledged.", Value: func(c mq.Counts) float64 { return float64(c.Acked) }},
	stat.Whole("readers", "Readers that wait for a message.", func(c mq.Counts) int { return c.Readers }),
	stat.Whole("servers", "Messages that a serve command has.", func(c mq.Counts) int { return c.Servers }),
	{Name: "oldest", Unit: "seconds", Help: "Age of the oldest ready message.", Value: func(c mq.Counts) float64 { return stat.Seconds(c.Age()) }},
}}

func (q queue) status(ctx context.Context) ([]fs.Field, error) {
	c, unreachable, err := q.Counts(ctx)
	fields := figures.Fields(c)
	for _, kind := range slices.Sorted(maps.Keys(c.Types)) {
		fields = append(fields, fs.Int("type."+strconv.FormatInt(kind, 10), c.Types[kind]))
	}
	if len(unreachable) > 0 {
		fields = append(fields, fs.Words("unreachable", unreachable))
	}
	if why := q.Unserved(); why != "" && c.Ready > 0 {
		fields = append(fields, fs.String("waiting", why))
	}
	return fields, err
}
