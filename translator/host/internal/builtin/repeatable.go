package builtin

import (
	"context"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/eqfs/eqfs/fs"
	"github.com/eqfs/eqfs/internal/turn"
)

// A repeatable is the output of a task that may be run again, so it can be read at any offset.
type repeatable struct {
	fs.ReadOnly
	begin func(context.Context) (*session, error)

	turn    turn.Lock // guards the rest
	session *session
	pos     int64
	last    []byte // what precedes pos
}

// keptRead bounds the reads that are kept for a seek back, as bash's read and head do.
// Programs that take larger ones read on.
const keptRead = 96 << 10

func (r *runner) openRepeatable(ctx context.Context, t task) (fs.Handle, error) {
	h := &repeatable{turn: turn.New(), begin: func(ctx context.Context) (*session, error) { return r.begin(ctx, t, false, true) }}
	var err error
	if h.session, err = h.begin(ctx); err != nil {
		return nil, err
	}
	return h, nil
}

func (h *repeatable) Read(ctx context.Context, p []byte, off int64) (int, error) {
	if err := h.turn.Take(ctx); err != nil {
		return 0, err
	}
	defer h.turn.Give()
	if back := h.pos - off; back > int64(len(h.last)) {
		again, err := h.begin(ctx)
		if err != nil {
			return 0, err
		}
		_ = h.session.Close(ctx, false)
		h.session, h.pos, h.last = again, 0, nil
	} else if back > 0 {
		return copy(p, h.last[int64(len(h.last))-back:]), nil
	}
	for h.pos < off {
		h.last = slices.Grow(h.last[:0], keptRead)
		n, err := h.session.Read(ctx, h.last[:min(off-h.pos, keptRead)], 0)
		if h.pos, h.last = h.pos+int64(n), h.last[:n]; n == 0 {
			return 0, err
		}
	}
	n, err := h.session.Read(ctx, p, 0)
	if h.pos += int64(n); n > keptRead {
		h.last = h.last[:0]
	} else if n > 0 {
		h.last = append(h.last[:0], p[:n]...)
	}
	return n, err
}

// Splice implements [fs.Splicer], once there has been enough output for it to pay.
func (h *repeatable) Splice(pipe, n int, off int64) int {
	if !h.turn.TryTake() {
		return 0
	}
	defer h.turn.Give()
	var moved int64
	if off == h.pos && off >= largePipe {
		control(h.session.out, func(fd int) { moved, _ = unix.Splice(fd, nil, pipe, nil, n, unix.SPLICE_F_NONBLOCK) })
	}
	if moved <= 0 {
		return 0
	}
	h.pos, h.last = h.pos+moved, h.last[:0]
	return int(moved)
}

func (h *repeatable) Close(ctx context.Context, _ bool) error { return h.session.Close(ctx, false) }
