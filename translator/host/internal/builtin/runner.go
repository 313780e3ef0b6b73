package builtin

import (
	"context"
	"errors"
	"os"
	"sync/atomic"
	"syscall"

	"github.com/eqfs/eqfs/fs"
	"github.com/eqfs/eqfs/internal/turn"
	"github.com/eqfs/eqfs/translator/host/internal/attach"
)

// maxRuns bounds the commands that one translator runs at once.
const maxRuns = 1024

// A task runs to its end, or until ctx ends. It closes its files, of which either may be nil.
type task func(ctx context.Context, stdin, stdout *os.File) error

// A runner starts a translator's sessions.
type runner struct {
	*attach.Active
	running atomic.Int32
}

// newRunner fails if the command is missing, so that settrans can say so.
func newRunner(ctx context.Context, a *attach.Active, name string) (*runner, error) {
	const exists = `case $0 in */*) test -f "$0" && test -x "$0" ;; *) command -v -- "$0" ;; esac`
	err := a.Run(ctx, attach.Command{Args: []string{"/bin/sh", "-c", exists, name}})
	if exit, ok := errors.AsType[*attach.Exit](err); ok && exit.Said == "" {
		err = fs.Errorf(syscall.ENOENT, "the command %s is not found, or is not executable; give a program and its arguments as separate words", fs.Quote(name))
	}
	return &runner{Active: a}, err
}

// command returns the task that runs a command on this node.
func (r *runner) command(args ...string) task {
	return func(ctx context.Context, stdin, stdout *os.File) error {
		return r.Run(ctx, attach.Command{Args: args, Stdin: stdin, Stdout: stdout})
	}
}

// begin starts a task, which outlasts ctx.
func (r *runner) begin(ctx context.Context, t task, input, output bool) (*session, error) {
	if r.running.Add(1) > maxRuns {
		r.running.Add(-1)
		return nil, fs.Errorf(syscall.EAGAIN, "the translator is running %d commands, which is its limit", maxRuns)
	}
	s := &session{runner: r, done: make(chan struct{}), reading: turn.New(), writing: turn.New()}
	ctx, s.cancel = r.Detach(ctx)
	finish := func() {
		r.running.Add(-1)
		s.cancel()
		close(s.done)
	}
	var err error
	if s.pipes, err = connect(input, output); err == nil {
		err = r.Go(func() {
			s.err = t(ctx, s.stdin, s.stdout)
			finish()
		})
	}
	if err != nil {
		s.close()
		finish()
		return nil, err
	}
	return s, nil
}

// open is a fresh run for each open, fed by its writes and giving its reads.
func (r *runner) open(ctx context.Context, t task, flags int) (fs.Handle, error) {
	s, err := r.begin(ctx, t, fs.Writes(flags), fs.Reads(flags))
	switch {
	case err != nil:
		return nil, err
	case fs.Writes(flags):
		return s, nil
	}
	return seekable{fs.Stream(source{s})}, nil
}

// seekable is a handle that is only read, on a file that is otherwise duplex.
type seekable struct{ fs.Handle }

func (seekable) Describe(found fs.Info) fs.Info {
	found.Duplex = false
	return found
}

type source struct{ *session }

func (s source) Read(ctx context.Context, p []byte) (int, error) { return s.session.Read(ctx, p, 0) }
func (s source) Close(ctx context.Context) error                 { return s.session.Close(ctx, false) }
