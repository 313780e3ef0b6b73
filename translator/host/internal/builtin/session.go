package builtin

import (
	"context"
	"errors"
	"io"
	"os"
	"sync"
	"syscall"
	"time"

	"github.com/eqfs/eqfs/fs"
	"github.com/eqfs/eqfs/internal/turn"
)

const (
	// quiet is how long a command may say nothing, with all its input taken and a reader
	// waiting, before that input ends. A descriptor cannot be closed by half.
	quiet = 500 * time.Millisecond
	// finishWait is how long a close waits for the command, and so the next open too.
	finishWait = 5 * time.Second
	// A first write waits up to verdictWait for the command to take it, and then
	// verdictAfter for it to fail. Shells would not notice a failure at the close.
	verdictWait  = time.Second
	verdictAfter = 10 * time.Millisecond
)

// A session is one run of a task. It is the [fs.Handle] of a file that is open for
// writing, and the [fs.Source] behind one that is only read.
type session struct {
	runner *runner
	pipes
	cancel context.CancelFunc
	done   chan struct{}
	err    error // set before done is closed

	reading, writing turn.Lock
	read             meter // guarded by reading

	mu      sync.Mutex
	written meter
	// overlapped says that a write has come while a read waited. Then the reader is
	// not the writer, and says nothing about the end of the input.
	overlapped bool
}

// result waits for the task.
func (s *session) result(ctx context.Context) error {
	select {
	case <-s.done:
		return s.err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Read gives the task's failure in place of the end, so that a part is not taken for the whole.
func (s *session) Read(ctx context.Context, p []byte, _ int64) (n int, err error) {
	if s.out == nil {
		return 0, nil
	}
	if err := s.reading.Take(ctx); err != nil {
		return 0, err
	}
	defer s.reading.Give()
	defer func() { s.read.add(s.out, n) }()
	if n = readNow(s.out, p); n > 0 {
		return n, nil
	}
	if s.in != nil {
		defer s.endInputWhenQuiet()()
	}
	n, err = interruptible(ctx, s.out, s.out.Read, p)
	if errors.Is(err, io.EOF) {
		err = s.result(ctx)
	}
	return n, err
}

// endInputWhenQuiet watches over a read that follows a write, until stop is called.
func (s *session) endInputWhenQuiet() (stop func()) {
	starved := func() bool {
		s.mu.Lock()
		defer s.mu.Unlock()
		return s.written > 0 && !s.overlapped && !s.writing.Taken() && unread(s.in) == 0
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.written == 0 || s.overlapped {
		return func() {}
	}
	answered := make(chan struct{})
	go func() {
		for since := time.Now(); time.Since(since) < quiet; {
			select {
			case <-answered:
				return
			case <-time.After(quiet / 10):
			}
			if !starved() {
				since = time.Now()
			}
		}
		_ = s.in.Close()
	}()
	return func() { close(answered) }
}

func (s *session) Write(ctx context.Context, p []byte, _ int64) (int, error) {
	if err := s.writing.Take(ctx); err != nil {
		return 0, err
	}
	defer s.writing.Give()
	s.mu.Lock()
	s.overlapped = s.overlapped || s.reading.Taken()
	first := s.written == 0
	s.written.add(s.in, len(p))
	fits := s.written <= smallPipe
	s.mu.Unlock()
	n, err := interruptible(ctx, s.in, s.in.Write, p)
	switch {
	case err == nil && first && s.out == nil:
		return n, s.verdict(ctx)
	case errors.Is(err, os.ErrClosed):
		return n, fs.Errorf(syscall.EPIPE, "the command's input ended when a read had waited %s for an answer; open the file again", quiet)
	case !errors.Is(err, syscall.EPIPE):
		return n, err
	}
	if err := s.result(ctx); err != nil {
		return 0, err
	}
	if fits { // it would have succeeded a moment earlier, so it must now
		return len(p), nil
	}
	return n, fs.Errorf(syscall.EPIPE, "the command has ended, and takes no more input")
}

// verdict returns the failure of a task that refuses its input at once.
func (s *session) verdict(ctx context.Context) error {
	began := time.Now()
	for taken := began; time.Since(taken) < verdictAfter && time.Since(began) < verdictWait; {
		select {
		case <-s.done:
			return s.err
		case <-ctx.Done():
			return nil // the write has been made
		case <-time.After(time.Millisecond):
		}
		if unread(s.in) > 0 {
			taken = time.Now()
		}
	}
	return nil
}

// Lingers implements [fs.Lingerer].
func (s *session) Lingers() bool { return s.in != nil }

// Close lets a command that was written to finish, and ends any other.
func (s *session) Close(ctx context.Context, clean bool) error {
	if !clean || s.out != nil && s.written == 0 {
		// The input stays open to the last, or a part would pass for the whole.
		s.cancel()
		go func() {
			<-s.done
			s.close()
		}()
		return nil
	}
	_ = s.in.Close()
	if s.out != nil {
		go func() {
			_, _ = io.Copy(io.Discard, s.out)
			_ = s.out.Close()
		}()
	}
	select {
	case <-s.done:
		return s.err
	case <-ctx.Done():
	case <-time.After(finishWait):
	}
	if s.out != nil { // it may be one that never ends while it has a reader
		_ = s.out.Close()
	}
	release := s.runner.Busy()
	go func() {
		defer release()
		if <-s.done; s.err != nil {
			s.runner.Report("close", s.err)
		}
	}()
	return nil
}
