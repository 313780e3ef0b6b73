package host

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"syscall"

	"github.com/eqfs/eqfs/fs"
	"github.com/eqfs/eqfs/internal/turn"
	"github.com/eqfs/eqfs/streams/internal/item"
	"github.com/eqfs/eqfs/streams/internal/pipe"
	"github.com/eqfs/eqfs/streams/internal/spec"
)

// Input is the start of a run's stream. It takes a pipeful before the run starts.
type Input struct {
	pipe *pipe.Pipe
	// waiting lets one writer at a time wait for room.
	waiting turn.Lock
	// ended is closed at the end of the input. By then flaw says if it was not whole.
	ended chan struct{}
	flaw  error

	mu sync.Mutex
	// shared frames items of a fixed size, which may go on from one writer to the next.
	shared pipe.Framer
	opened bool
	enders int
	err    error
}

var errEnded = fs.Errorf(syscall.EPIPE, "the graph's input has ended; write start to its ctl for another stream")

func newInput(t item.Type) *Input {
	return &Input{pipe: pipe.New(spec.DefaultSize), waiting: turn.New(), ended: make(chan struct{}), shared: pipe.Framer{Type: t}}
}

// retype changes what an item is, unless a writer has relied on it.
func (in *Input) retype(t item.Type) bool {
	in.mu.Lock()
	defer in.mu.Unlock()
	if !in.opened {
		in.shared.Type = t
	}
	return in.shared.Type == t
}

// close turns all writers away.
func (in *Input) close(why error) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.err = why
	in.pipe.Close(why)
}

// End ends the input, if it has not ended.
func (in *Input) End() {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.end(nil)
}

// end lets the items so far go through. With a flaw, the run then fails.
func (in *Input) end(flaw error) {
	if in.err != nil {
		return
	}
	if _, err := in.shared.Flush(); flaw == nil && err != nil {
		flaw = fmt.Errorf("its input was cut short: %w", err)
	}
	in.err, in.flaw = errEnded, flaw
	in.pipe.Close(io.EOF)
	close(in.ended)
}

// A Writer's lines stay whole, whatever others write meanwhile.
type Writer struct {
	in     *Input
	framer *pipe.Framer
	ends   bool
	// err fails every later write. After gaveUp, which is about the last wait, one may succeed.
	err    error
	gaveUp bool
}

// Open returns a writer. With ends, the input ends when the last such writer closes.
func (in *Input) Open(ends bool) (*Writer, error) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.err != nil {
		return nil, in.err
	}
	w := &Writer{in: in, framer: &in.shared, ends: ends}
	if in.opened = true; in.shared.Type.Lines() {
		w.framer = new(pipe.Framer)
	}
	if ends {
		in.enders++
	}
	return w, nil
}

// Write waits until the pipe is not full, and then takes all of p.
func (w *Writer) Write(ctx context.Context, p []byte) error {
	in := w.in
	err := in.waiting.Take(ctx)
	if err == nil {
		defer in.waiting.Give()
		err = in.pipe.Room(ctx)
	}
	in.mu.Lock()
	defer in.mu.Unlock()
	if w.gaveUp = err != nil; err != nil || in.err != nil {
		return cmp.Or(in.err, err)
	}
	for w.err == nil && len(p) > 0 {
		n := copy(w.framer.Space(), p)
		p, w.err = p[n:], w.add(w.framer.Filled(n))
	}
	return w.err
}

func (w *Writer) add(b pipe.Block, err error) error {
	if err != nil {
		return err
	}
	return w.in.pipe.Add(b)
}

// Lingers reports whether closing now would have an effect.
func (w *Writer) Lingers() bool {
	w.in.mu.Lock()
	defer w.in.mu.Unlock()
	return w.ends || w.framer.Type.Lines() && w.framer.Partial() > 0
}

// Close takes a last line that has no newline, unless the writer was killed or gave up.
func (w *Writer) Close(clean bool) (err error) {
	in := w.in
	in.mu.Lock()
	defer in.mu.Unlock()
	if clean && !w.gaveUp && w.err == nil && w.framer.Type.Lines() && w.framer.Partial() > 0 {
		if err = in.err; err == nil {
			err = w.add(w.framer.Flush())
		}
	}
	if !w.ends {
		return err
	}
	switch in.enders--; {
	case w.err != nil:
		in.end(fmt.Errorf("its input was cut short: %w", w.err))
	case !clean:
		in.end(errors.New("its input was cut short: the writer of in was killed or lost"))
	case w.gaveUp:
		in.end(errors.New("its input was cut short: the writer of in gave up waiting for room"))
	case in.enders == 0:
		in.end(nil)
	}
	return err
}
