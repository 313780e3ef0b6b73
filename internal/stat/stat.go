// Package stat lets a service describe each of its figures once, for its status
// files, the metrics file, the monitor and the pool's own tables. It imports
// only fs.
package stat

import (
	"slices"
	"sync"
	"time"

	"github.com/eqfs/eqfs/fs"
)

// A Figure is one number about a T, such as a queue. The monitor adds up the nodes'
// shares of it, except that of seconds it takes the largest.
type Figure[T any] struct {
	// Name is its key in status.
	Name string
	Help string
	// Unit ends its name in metrics: "seconds", "bytes" or "ratio", or "total" for a
	// count that only grows. Only seconds and ratios may have a fraction.
	Unit  string
	Value func(T) float64
}

// Whole makes a figure that is a whole number with no unit.
func Whole[T any, N int | int64](name, help string, of func(T) N) Figure[T] {
	return Figure[T]{Name: name, Help: help, Value: func(t T) float64 { return float64(of(t)) }}
}

// Combine adds a node's share of a figure to the other nodes'.
func Combine(unit string, others, share float64) float64 {
	if unit == "seconds" {
		return max(others, share)
	}
	return others + share
}

// Seconds is a span as a figure, to the millisecond.
func Seconds(d time.Duration) float64 { return float64(d.Milliseconds()) / 1000 }

// A Table is the figures of one sort of thing.
type Table[T any] struct {
	// Name makes the metrics eqfs_NAME_FIGURE{NAME="..."}.
	Name string
	// Figures has the most important first, since a narrow monitor drops the last.
	Figures []Figure[T]
}

// Fields gives the figures as lines of a status file.
func (t Table[T]) Fields(of T) []fs.Field {
	fields := make([]fs.Field, len(t.Figures))
	for i, f := range t.Figures {
		fields[i] = fs.Float(f.Name, f.Value(of))
	}
	return fields
}

// A Series is one figure of a table, on one node.
type Series struct {
	Table, Name, Unit string
	// Values has the node's share of each thing, by name.
	Values map[string]float64
}

// Whole reports whether the figure never has a fraction.
func (s Series) Whole() bool { return s.Unit != "seconds" && s.Unit != "ratio" }

// A Registry has the tables and lists of one node. The zero value has none.
type Registry struct {
	mu     sync.Mutex
	tables []registered
	lists  map[string]Rows
}

type registered struct {
	name string
	// help has each figure's, in the order of series.
	help   []string
	series func() []Series
}

// Register adds a table. Rows gives this node's own share of each thing, by name,
// so that the shares of a pool add up. Several services may register figures of one
// sort of thing, such as the node.
func (t Table[T]) Register(r *Registry, rows func() map[string]T) {
	table := registered{name: t.Name, series: func() []Series { return t.series(rows()) }}
	for _, f := range t.Figures {
		table.help = append(table.help, f.Help)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.tables = append(r.tables, table)
}

func (t Table[T]) series(rows map[string]T) []Series {
	all := make([]Series, len(t.Figures))
	for i, f := range t.Figures {
		all[i] = Series{t.Name, f.Name, f.Unit, make(map[string]float64, len(rows))}
		for name, row := range rows {
			all[i].Values[name] = f.Value(row)
		}
	}
	return all
}

// registered holds no lock while the figures are worked out, since one may ask for another.
func (r *Registry) registered() []registered {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clip(r.tables)
}

// Series gives every figure of one sort of thing, whoever registered it.
func (r *Registry) Series(table string) (all []Series) {
	for _, t := range r.registered() {
		if t.name == table {
			all = append(all, t.series()...)
		}
	}
	return all
}

// Fields gives every figure of one thing, as lines of its status file.
func (r *Registry) Fields(table, name string) (fields []fs.Field) {
	for _, s := range r.Series(table) {
		fields = append(fields, fs.Float(s.Name, s.Values[name]))
	}
	return fields
}
