package mq

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/eqfs/eqfs/fs"
	"github.com/eqfs/eqfs/internal/ledger"
	"github.com/eqfs/eqfs/internal/route"
	"github.com/eqfs/eqfs/internal/store"
	"github.com/eqfs/eqfs/internal/work"
)

// take leases up to most messages of one store. It gives none if the wait runs out.
func (q *Queue) take(ctx context.Context, s Selection, wait fs.Wait, most int, t terms) ([]Message, error) {
	if wait > 0 {
		q.readers.Add(1)
		defer q.readers.Add(-1)
	}
	grants, err := q.bid(ctx, s, wait, most, t)
	messages := make([]Message, len(grants))
	for i := 0; i < len(grants) && err == nil; i++ {
		messages[i], err = delivered(grants[i])
	}
	return messages, err
}

// bid gets grants through EQP.
func (q *Queue) bid(ctx context.Context, s Selection, wait fs.Wait, most int, t terms) (grants []work.Grant, err error) {
	ctx, done := q.during(ctx)
	defer done()
	taker := work.Taker{Want: work.Want{Kind: kind, Key: q.name, Select: s.String()}, Max: most, Terms: store.Marshal(t)}
	if wait != fs.Wait(fs.Forever) {
		taker.Wait = time.Duration(wait)
	}
	if wait > 0 {
		grants, err = q.env.Pool.Take(ctx, taker)
	}
	// A wait that is shorter than EQP needs must still find what is there.
	if len(grants) == 0 && err == nil {
		grants, err = q.ask(ctx, taker)
	}
	if len(grants) == 0 && ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	return grants, err
}

// ask says that there is nothing only once every node has counted, which takes in
// the files that were just closed there. A queue with a home needs that node's word.
func (q *Queue) ask(ctx context.Context, taker work.Taker) ([]work.Grant, error) {
	for {
		if grants, err := q.env.Pool.Ask(ctx, taker); len(grants) > 0 || err != nil {
			return grants, err
		}
		counts, unreachable, err := q.count.Everywhere(ctx, counting{Queue: q.name, Select: taker.Want.Select})
		switch {
		case slices.ContainsFunc(counts, func(c Counts) bool { return c.Selected }):
		case slices.Contains(unreachable, q.env.Pool.Name()):
			if err := q.awaitStores(ctx); err != nil {
				return nil, err
			}
		case slices.Contains(unreachable, q.home()):
			return nil, fs.Errorf(syscall.EHOSTDOWN, "the queue's home, node %s, is down", q.home())
		default:
			return nil, err
		}
	}
}

// awaitStores says why this node cannot count, unless that passes within seconds.
func (q *Queue) awaitStores(ctx context.Context) error {
	if _, err := q.env.Own(ctx); err != nil {
		return err
	}
	_, err := q.Share()
	return cmp.Or(err, ctx.Err())
}

// Next leases one message, for lease or if that is 0 for the queue's. It reports
// false if the wait runs out.
func (q *Queue) Next(ctx context.Context, s Selection, wait fs.Wait, lease time.Duration) (Message, bool, error) {
	messages, err := q.take(ctx, s, wait, 1, terms{Holder: byNext, Lease: lease})
	if err != nil || len(messages) == 0 {
		return Message{}, false, err
	}
	return messages[0], true, nil
}

// Body returns a message's bytes.
func (q *Queue) Body(m Message) *route.Reader { return q.env.Blobs.Open(m.ID.Store, m.Item.Body) }

// ReadOptions say how a [Reader] takes messages.
type ReadOptions struct {
	Selection
	Wait fs.Wait
	// Count ends the reader after so many messages, and Batch bounds those of one read.
	Count, Batch int64
	Sep          byte
}

// maxBatch bounds how long one read holds a store's lock.
const maxBatch = 8192

// A Reader removes messages and gives their bytes, each followed by Sep. It removes
// a message just before it hands over the last byte, so none is ever repeated whole.
// It is an [fs.Source].
type Reader struct {
	queue *Queue
	o     ReadOptions
	ended bool

	// A message that takes more than one read:
	current Message
	body    *route.Reader
	off     int64
	unpin   func()
	midway  atomic.Bool
	// owed says that it is gone, and only its Sep is still to be read.
	owed bool
}

// Reader returns a new reader.
func (q *Queue) Reader(o ReadOptions) *Reader { return &Reader{queue: q, o: o} }

// Read gives one line at most, unless it reads in batches.
func (r *Reader) Read(ctx context.Context, p []byte) (n int, err error) {
	for n == 0 && err == nil {
		if r.owed {
			p[0], r.owed = r.o.Sep, false
			return 1, nil
		}
		if r.body != nil {
			n, err = r.readOn(ctx, p)
			continue
		}
		if r.ended || r.o.Count == 0 {
			return 0, nil
		}
		var messages []Message
		most := int(min(r.o.Batch, r.o.Count, maxBatch))
		messages, err = r.queue.take(ctx, r.o.Selection, r.o.Wait, most, terms{Holder: byOut, Lease: pinFor, Budget: int64(len(p))})
		switch {
		case err != nil:
		case len(messages) == 0:
			r.ended = true
		case len(messages) == 1 && messages[0].span == 0:
			r.current, r.body, r.off = messages[0], r.queue.Body(messages[0]), 0
		default:
			n, err = r.readBatch(ctx, p, messages)
		}
	}
	return n, err
}

// readBatch relies on the budget for the messages to fit.
func (r *Reader) readBatch(ctx context.Context, p []byte, messages []Message) (n int, err error) {
	for i, m := range messages {
		if m.Item.Body.ID != 0 && err == nil {
			messages[i].Item.Body.Inline = make([]byte, m.Item.Body.Size)
			_, err = r.queue.Body(m).Read(ctx, messages[i].Item.Body.Inline, 0)
		}
	}
	if err != nil {
		for _, m := range messages {
			_ = r.queue.giveBack(ctx, m.ID, ledger.Unseen, "") // or its lease runs out
		}
		return 0, err
	}
	stale, err := r.queue.consume(ctx, messages)
	if err != nil {
		return 0, err
	}
	for i, m := range messages {
		if _, lost := slices.BinarySearch(stale, i); lost {
			continue
		}
		for body := range m.bodies() {
			n += copy(p[n:], body)
			p[n] = r.o.Sep
			n++
			r.o.Count--
		}
	}
	return n, nil
}

// readOn gives more of the current message.
func (r *Reader) readOn(ctx context.Context, p []byte) (int, error) {
	n, err := r.piece(ctx, p)
	if err != nil {
		return 0, err
	}
	// A reader of lines stops at the end of a file's last one, and has all its bytes.
	end := r.off + int64(n)
	lastLine := end == r.body.Size && p[n-1] == r.o.Sep
	if end <= r.body.Size && !lastLine {
		if r.off += int64(n); r.unpin == nil {
			r.unpin = r.queue.keepPinned(r.current.ID, nil)
			r.midway.Store(true)
		}
		return n, nil
	}
	if r.off > 0 { // putting it back would repeat its start to a reader that lives on
		ctx = context.WithoutCancel(ctx)
	}
	stale, err := r.queue.consume(ctx, []Message{r.current})
	r.drop()
	switch {
	case err != nil:
		return 0, err
	case len(stale) > 0 && r.off > 0:
		return 0, fs.Errorf(syscall.EIO, "the message was taken back while it was being read; read again")
	case len(stale) > 0:
		return 0, nil
	}
	r.o.Count--
	r.owed = lastLine
	return n, nil
}

// piece copies the next bytes of the current message and its separator.
func (r *Reader) piece(ctx context.Context, p []byte) (n int, err error) {
	// In steps, or a message of many short lines would be copied once for each.
	for step := 512; n < len(p) && r.off+int64(n) < r.body.Size; step *= 2 {
		got, err := r.body.Read(ctx, p[n:min(n+step, len(p))], r.off+int64(n))
		if err != nil {
			return 0, err
		}
		if i := bytes.IndexByte(p[n:n+got], r.o.Sep); i >= 0 && r.o.Batch == 1 {
			return n + i + 1, nil
		}
		n += got
	}
	if n < len(p) {
		p[n] = r.o.Sep
		n++
	}
	return n, nil
}

func (r *Reader) drop() {
	if r.unpin != nil {
		r.unpin()
	}
	r.body, r.unpin = nil, nil
	r.midway.Store(false)
}

// Lingers implements [fs.Lingerer].
func (r *Reader) Lingers() bool { return r.midway.Load() }

// Close puts back a message that was partly read.
func (r *Reader) Close(ctx context.Context) error {
	if r.body == nil {
		return nil
	}
	defer r.drop()
	if r.off == 0 {
		return unlessMissing(r.queue.giveBack(ctx, r.current.ID, ledger.Unseen, ""))
	}
	return unlessMissing(r.queue.giveBack(ctx, r.current.ID, ledger.Try, "its reader closed out midway"))
}

func unlessMissing(err error) error {
	if errors.Is(err, syscall.ENOENT) {
		return nil
	}
	return err
}
