package jobs

import (
	"context"
	"errors"
	"fmt"
	"syscall"
	"time"

	"github.com/eqfs/eqfs/eqp/jobs/internal/contract"
	"github.com/eqfs/eqfs/eqp/jobs/internal/employer"
	"github.com/eqfs/eqfs/fs"
	"github.com/eqfs/eqfs/internal/proc"
	"github.com/eqfs/eqfs/internal/stat"
)

// A job is what its directory stands for.
type job struct {
	*employer.Job
	disk proc.Disk
}

func (s *jobs) jobDir(j *employer.Job) fs.Dir {
	return jobLayout.Dir(job{j, s.env.Runner.Disk}, fs.Info{Object: true}, &j.Errors)
}

func (j job) ended() bool { return j.Status().State.Ended() }

var jobLayout = fs.Layout[job]{
	{Name: "ctl", Make: func(j job, _ *fs.Options) fs.Node { return ctlFile{verbs.File(j.Job, showSettings(j.Job)), j.Job} }},
	{Name: "args", Make: func(j job, o *fs.Options) fs.Node { return argsFile(j.Job, o) }},
	{Name: "stdin", Make: job.stdin},
	{Name: "in/", Make: func(j job, _ *fs.Options) fs.Node { return j.top(employer.In) }},
	{Name: "out/", Make: func(j job, _ *fs.Options) fs.Node { return j.top(employer.Out) }},
	{Name: "stdout", Listed: job.ended, Make: func(j job, o *fs.Options) fs.Node { return j.output(contract.Stdout, o) }},
	{Name: "stderr", Listed: job.ended, Make: func(j job, o *fs.Options) fs.Node { return j.output(contract.Stderr, o) }},
	{Name: "wait", Listed: job.ended, Make: func(j job, o *fs.Options) fs.Node { return waitFile(j.end, j.Wait, o.Wait()) }},
	{Name: "failed", Make: job.failed},
	{Name: "status", Make: func(j job, o *fs.Options) fs.Node { return fs.Status(o, j.status) }},
	{Name: "errors", Make: func(j job, _ *fs.Options) fs.Node { return j.Errors.File() }},
	{Name: "tasks/", Make: func(j job, _ *fs.Options) fs.Node { return tasksDir{j.Job} }},
	{Name: "help", Make: func(job, *fs.Options) fs.Node { return fs.Text(jobHelp + verbs.Help()) }},
}

func (j job) end() (ending, error) {
	s := j.Status()
	return ending{s.Ended, s.Output}, nil
}

func (j job) output(stream contract.Stream, o *fs.Options) fs.Node {
	return outputFile(j.end, stream, func() *employer.Output { return j.Output(stream, 0) }, o.Wait())
}

func (j job) failed(o *fs.Options) fs.Node {
	sep := o.Sep()
	return fs.Snapshot(func(context.Context) (text []byte, err error) {
		err = j.Failures(func(t employer.Task) { text = append(append(text, t.Arg...), sep) })
		return text, err
	})
}

var figures = stat.Table[employer.Status]{Name: "job", Figures: []stat.Figure[employer.Status]{
	stat.Whole("tasks", "Tasks that the job has.", func(s employer.Status) int { return s.Tasks }),
	stat.Whole("queued", "Tasks that wait to start.", func(s employer.Status) int { return s.Queued }),
	stat.Whole("running", "Tasks that run now.", func(s employer.Status) int { return s.Running }),
	stat.Whole("done", "Tasks that ended with status 0.", func(s employer.Status) int { return s.Done }),
	stat.Whole("failed", "Tasks that failed.", func(s employer.Status) int { return s.Failed }),
	stat.Whole("killed", "Tasks that were killed or cancelled.", func(s employer.Status) int { return s.Killed }),
	{Name: "elapsed", Unit: "seconds", Help: "Time since the job last began to have work, up to its end.", Value: func(s employer.Status) float64 {
		end := s.Ended
		if end.IsZero() {
			end = time.Now()
		}
		return stat.Seconds(max(end.Sub(s.Since), 0))
	}},
}}

// recent reports whether a job that ended then is still among the metrics.
func recent(ended time.Time) bool { return time.Since(ended) < 5*time.Minute }

func (j job) status(context.Context) ([]fs.Field, error) {
	s := j.Status()
	fields := append([]fs.Field{fs.String("state", string(s.State))}, figures.Fields(s)...)
	if why := j.Waiting(); why != "" {
		fields = append(fields, fs.String("waiting", why))
	}
	fields = append(fields, fs.Time("created", s.Created))
	if s.State.Ended() {
		fields = append(fields, fs.Time("ended", s.Ended))
	}
	return fields, nil
}

// An ending is when a job or task ended, if it has, and how much it printed.
type ending struct {
	at     time.Time
	output [2]int64
}

// A resultFile is a stream until its job or task ends, and then a plain file.
type resultFile struct {
	end  func() (ending, error)
	size func(context.Context, ending) (int64, error)
	open func(flags int) fs.Handle
}

func (f resultFile) Stat(ctx context.Context) (fs.Info, error) {
	e, err := f.end()
	if err != nil || e.at.IsZero() {
		return fs.Info{Mode: 0o444, Stream: true}, err
	}
	size, err := f.size(ctx, e)
	return fs.Info{Mode: 0o444, Size: size, ModTime: e.at}, err
}

func (f resultFile) Open(ctx context.Context, flags int) (fs.Handle, error) {
	return fs.Leaf{Opener: func(context.Context, int) (fs.Handle, error) { return f.open(flags), nil }}.Open(ctx, flags)
}

func waitFile(end func() (ending, error), exit func(context.Context) (int, error), wait fs.Wait) fs.Node {
	text := func(ctx context.Context, wait fs.Wait) ([]byte, error) {
		ctx, cancel := wait.Limit(ctx)
		defer cancel()
		status, err := exit(ctx)
		return fmt.Appendf(nil, "%d\n", status), timedOut(err)
	}
	return resultFile{
		end: end,
		size: func(ctx context.Context, _ ending) (int64, error) {
			text, _ := text(ctx, 0) // if it has just started again, any size will do
			return int64(len(text)), nil
		},
		open: func(flags int) fs.Handle {
			return fs.Await(func(ctx context.Context) ([]byte, error) { return text(ctx, wait.For(flags)) })
		},
	}
}

func outputFile(end func() (ending, error), stream contract.Stream, open func() *employer.Output, wait fs.Wait) fs.Node {
	return resultFile{
		end:  end,
		size: func(_ context.Context, e ending) (int64, error) { return e.output[stream], nil },
		open: func(flags int) fs.Handle {
			output := open()
			return fs.Reader(func(ctx context.Context, p []byte, off int64) (int, error) {
				n, err := output.Read(ctx, p, off, wait.For(flags))
				return n, timedOut(err)
			})
		},
	}
}

func timedOut(err error) error {
	if errors.Is(err, context.DeadlineExceeded) {
		return fs.Errorf(syscall.ETIMEDOUT, "the wait ran out before the end; give a longer wait=, or none")
	}
	return err
}
