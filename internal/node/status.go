package node

import (
	"context"
	"os"

	"github.com/eqfs/eqfs/fs"
	"github.com/eqfs/eqfs/internal/custody"
	"github.com/eqfs/eqfs/internal/stat"
	"github.com/eqfs/eqfs/internal/store"
	"github.com/eqfs/eqfs/internal/work"
)

var figures = stat.Table[*Node]{Name: "node", Figures: []stat.Figure[*Node]{
	stat.Whole("slots", "Slots that the node has.", func(n *Node) int { return n.self().Slots }),
	stat.Whole("busy", "Slots in use.", func(n *Node) int { return n.self().Busy }),
	{Name: "stored", Help: "Messages and unfinished tasks that it stores.", Value: func(n *Node) (sum float64) {
		for _, s := range n.services {
			sum += float64(s.Stored())
		}
		return sum
	}},
	{Name: "disk", Unit: "bytes", Help: "Space that its stores take.", Value: func(n *Node) float64 {
		used, _ := n.local.Space()
		return float64(used + n.custody.Used())
	}},
	{Name: "free", Unit: "bytes", Help: "Space left on their disk.", Value: func(n *Node) float64 {
		_, free := n.local.Space()
		return float64(free)
	}},
}}

func describe(m work.Member) []fs.Field {
	return []fs.Field{
		fs.String("name", m.Name), fs.String("state", string(m.State)),
		fs.Words("tags", formatTags(m.Tags)), fs.String("version", m.Version),
	}
}

func (n *Node) status(context.Context) ([]fs.Field, error) {
	fields := append(describe(n.self()), n.stats.Fields(figures.Name, n.config.Name)...)
	fields = append(fields, fs.Int("pid", os.Getpid()), fs.Time("started", n.started))
	fields = append(fields, describeStores(n.custody.Status())...)
	if addr := n.Addr(); addr != "" {
		fields = append(fields, fs.String("addr", addr))
	}
	var down []string
	for _, m := range n.pool.Members() {
		if m.State == work.Down {
			down = append(down, m.Name)
		}
	}
	if len(down) > 0 {
		fields = append(fields, fs.Words("unreachable", down))
	}
	return fields, nil
}

func describeStores(s custody.Status) []fs.Field {
	fields := []fs.Field{fs.String("store", s.Own.String())}
	list := func(key string, ids []store.ID) {
		var words []string
		for _, id := range ids {
			words = append(words, id.String())
		}
		if len(words) > 0 {
			fields = append(fields, fs.Words(key, words))
		}
	}
	list("adopted", s.Adopted)
	list("unhosted", s.Unhosted)
	switch {
	case s.Waiting != nil:
		fields = append(fields, fs.String("replication", "waiting"), fs.String("reason", s.Waiting.Error()))
	case s.Replicates:
		fields = append(fields, fs.String("replication", "ready"))
	default:
		fields = append(fields, fs.String("replication", "off"))
	}
	return append(fields, fs.Words("keepers", s.Keepers))
}
