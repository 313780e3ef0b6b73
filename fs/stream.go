package fs

import (
	"context"

	"github.com/eqfs/eqfs/internal/turn"
)

// A Source is bytes that can be read only once. Its calls never overlap. One that
// is a [Lingerer] is asked at any time.
type Source interface {
	// Read is like [Handle.Read] with no offset.
	Read(ctx context.Context, p []byte) (int, error)
	Close(ctx context.Context) error
}

// Reader returns a read-only handle whose calls of read never overlap.
func Reader(read func(ctx context.Context, p []byte, off int64) (int, error)) Handle {
	return reader{read: read, turn: turn.New()}
}

type reader struct {
	ReadOnly
	read func(ctx context.Context, p []byte, off int64) (int, error)
	turn turn.Lock
}

func (r reader) Read(ctx context.Context, p []byte, off int64) (int, error) {
	if err := r.turn.Take(ctx); err != nil {
		return 0, err
	}
	defer r.turn.Give()
	return r.read(ctx, p, off)
}

// Await returns a read-only handle on text that get may have to wait for. Get is not
// called before the first read, nor again once it has succeeded.
func Await(get func(ctx context.Context) ([]byte, error)) Handle {
	var text []byte
	return Reader(func(ctx context.Context, p []byte, off int64) (int, error) {
		if text == nil {
			got, err := get(ctx)
			if err != nil {
				return 0, err
			}
			text = append([]byte{}, got...)
		}
		return copy(p, text[min(off, int64(len(text))):]), nil
	})
}

// Stream returns a read-only handle on a source. It honours a seek back into the
// last read, since bash's read takes a block and returns all but a line of it.
func Stream(source Source) Handle {
	s := &stream{source: source}
	s.Handle = Reader(s.read)
	return s
}

type stream struct {
	Handle
	source Source
	last   []byte
	start  int64 // the offset of last
}

func (s *stream) read(ctx context.Context, p []byte, off int64) (int, error) {
	// Two reads at one offset are two readers on one descriptor, or a client that
	// keeps no offset: a seek back leaves at least a byte behind.
	if off > s.start && off < s.start+int64(len(s.last)) {
		return copy(p, s.last[off-s.start:]), nil
	}
	if len(p) == 0 {
		return 0, nil
	}
	n, err := s.source.Read(ctx, p)
	if n > 0 {
		s.last, s.start = append(s.last[:0], p[:n]...), off
	}
	return n, err
}

func (s *stream) Lingers() bool {
	l, ok := s.source.(Lingerer)
	return ok && l.Lingers()
}

func (s *stream) Close(ctx context.Context, _ bool) error { return s.source.Close(ctx) }

// Follow returns a [Stream] of the pieces that next gives, up to an empty one.
// If closed is not nil, Close calls it.
func Follow(next func(ctx context.Context) ([]byte, error), closed func()) Handle {
	return Stream(&follower{next: next, closed: closed})
}

type follower struct {
	next   func(ctx context.Context) ([]byte, error)
	closed func()
	rest   []byte
}

func (f *follower) Read(ctx context.Context, p []byte) (n int, err error) {
	if len(f.rest) == 0 {
		if f.rest, err = f.next(ctx); err != nil {
			return 0, err
		}
	}
	n = copy(p, f.rest)
	f.rest = f.rest[n:]
	return n, nil
}

func (f *follower) Close(context.Context) error {
	if f.closed != nil {
		f.closed()
	}
	return nil
}
