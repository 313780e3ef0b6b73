// Package attach keeps track of which translator answers for which node.
//
// A point is a file or directory with a stack of layers on it. Each layer has a passive
// record, an active translator, or both. A point lies either on the machine, where it is
// mounted, or in the tree of another point's layer: n/ is such a layer.
//
// The package knows no translator by name: it is handed a function that parses a Spec.
package attach

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/eqfs/eqfs/fs"
	"github.com/eqfs/eqfs/internal/disk"
	"github.com/eqfs/eqfs/internal/service"
	"github.com/eqfs/eqfs/internal/settrans"
	"github.com/eqfs/eqfs/internal/turn"
)

// Config is what a table needs from its node.
type Config struct {
	service.Env
	// State and Mount are the node's directories. Mount is empty without FUSE.
	State, Mount string
	Parse        func(settrans.Spec) (Plan, error)
}

// A Table is all of a node's points.
type Table struct {
	Config
	// Errors has the failures of every translator.
	Errors fs.Errors

	machine          disk.Disk
	callers          callers
	lastID, lastLoan atomic.Uint64
	// ready is closed when State and Mount have no symbolic links.
	ready chan struct{}
	// changing is held to add or remove layers, but never while a translator is asked
	// for anything, or one that hangs would hold up the rest.
	changing turn.Lock

	mu      sync.Mutex // guards what can change in points, layers and actives too
	points  map[place]*point
	actives map[*Active]struct{} // until all their processes are gone
	closed  bool
}

var errStopping = fs.Errorf(syscall.ESHUTDOWN, "the node is stopping")

// New returns an empty table.
func New(c Config) *Table {
	t := &Table{
		Config: c, ready: make(chan struct{}), changing: turn.New(),
		points: map[place]*point{}, actives: map[*Active]struct{}{},
	}
	t.machine.Walk = t.walkDisk
	return t
}

// Pin attaches a built-in for good to a name at the root, and returns the directory to
// show there. As that can never change, it is the built-in's own, and costs nothing.
func (t *Table) Pin(name string) (fs.Node, error) {
	spec := settrans.Spec{Args: []string{name}}
	plan, err := t.Parse(spec)
	if err != nil {
		return nil, err
	}
	a, err := t.pin(name, &spec, plan)
	if err != nil {
		return nil, err
	}
	return a.server.Root(a.life)
}

// Files returns the directory name at the root, which holds ordinary files in dir as
// places to attach to.
func (t *Table) Files(name, dir string) (fs.Node, error) {
	root := (&disk.Disk{Walk: t.walkDisk, Room: t.Local.Room}).Dir(dir)
	a, err := t.pin(name, nil, Plan{Start: func(context.Context, *Active) (Server, error) { return Serving(root), nil }})
	return a.layer.point.top(), err
}

func (t *Table) pin(name string, record *settrans.Spec, plan Plan) (*Active, error) {
	p := &point{table: t, place: place{path: name}, path: name, kind: Directory}
	l := &layer{point: p, id: name, record: record, pinned: true}
	t.mu.Lock()
	t.points[p.place], p.layers = p, []*layer{l}
	a := l.launch(context.Background(), settrans.Spec{Args: []string{name}}, plan, 0)
	l.active = a
	t.mu.Unlock()
	return a, a.await(context.Background())
}

func (t *Table) pointAt(at place) *point {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.points[at]
}

// layers returns those that match, newest first: each before what it lies on or hides.
// t.mu is held.
func (t *Table) layers(match func(*layer) bool) (found []*layer) {
	for _, p := range t.points {
		for _, l := range p.layers {
			if match(l) {
				found = append(found, l)
			}
		}
	}
	slices.SortFunc(found, func(a, b *layer) int { return cmp.Or(cmp.Compare(b.number, a.number), cmp.Compare(b.id, a.id)) })
	return found
}

// report keeps a failure that no transport of the tree has seen.
func (t *Table) report(op, path string, err error) {
	t.Errors.Report(op, path, err)
	if root, ok := t.Root().(fs.Reporter); ok {
		root.Report(op, path, err)
	}
}
