package host

import (
	"context"

	"github.com/eqfs/eqfs/internal/turn"
	"github.com/eqfs/eqfs/streams/internal/pipe"
)

// output is the end of a run's stream. Its pipe is set when the run is opened, if ever, and
// its verdict when it has ended.
type output struct {
	turn    turn.Lock
	pipe    *pipe.Pipe
	window  *pipe.Window
	verdict error
}

// Read waits for the run's next bytes, and takes them: with oneLine, at most a line. It
// gives nothing only when every filter has finished well.
func (r *Run) Read(ctx context.Context, p []byte, oneLine bool) (int, error) {
	if err := pipe.Await(ctx, r.opened); err != nil {
		return 0, err
	}
	if err := r.out.turn.Take(ctx); err != nil {
		return 0, err
	}
	defer r.out.turn.Give()
	if w := r.out.window; w != nil {
		if n, err := w.Read(ctx, p, oneLine && w.Type.Lines()); !pipe.Ended(err) {
			return n, err
		}
	}
	if err := pipe.Await(ctx, r.ended); err != nil {
		return 0, err
	}
	if r.out.verdict == nil {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.remember(outcome{state: Done})
	}
	return 0, r.out.verdict
}
