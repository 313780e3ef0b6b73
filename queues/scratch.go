package queues

import (
	"context"
	"errors"
	"io"
	iofs "io/fs"
	"iter"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/eqfs/eqfs/fs"
	"github.com/eqfs/eqfs/internal/disk"
	"github.com/eqfs/eqfs/internal/ledger"
	"github.com/eqfs/eqfs/queues/internal/mq"
)

// A scratchDir is tmp/: plain files, in this node's state directory.
type scratchDir struct{ queue queue }

func (d scratchDir) dir() string { return d.queue.s.scratchDir(d.queue.Name()) }

func (d scratchDir) disk() *disk.Disk { return &disk.Disk{Room: d.queue.s.env.Runner.Disk.Room} }

func (d scratchDir) file(name string) disk.File { return d.disk().File(filepath.Join(d.dir(), name)) }

func (scratchDir) Stat(context.Context) (fs.Info, error) { return fs.DirInfo(), nil }

func (d scratchDir) Walk(ctx context.Context, name string) (fs.Node, error) {
	_, err := d.file(name).Stat(ctx)
	return d.file(name), err
}

func (d scratchDir) List(_ context.Context, after string) iter.Seq2[fs.Info, error] {
	entries, err := os.ReadDir(d.dir())
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		return fs.Failed(err)
	}
	names := make([]string, len(entries))
	for i, e := range entries {
		names[i] = e.Name()
	}
	return fs.Sorted(names, 0, after)
}

func (d scratchDir) Create(ctx context.Context, name string, flags int, _ iofs.FileMode) (fs.File, fs.Handle, error) {
	if err := os.MkdirAll(d.dir(), 0o700); err != nil {
		return nil, nil, disk.Named(name, err)
	}
	return d.disk().Dir(d.dir()).Create(ctx, name, flags, 0o644)
}

func (d scratchDir) Remove(_ context.Context, name string) error {
	return disk.Named(name, os.Remove(d.file(name).Path))
}

func (d scratchDir) Rename(ctx context.Context, name string, target fs.Dir, newName string) error {
	switch to := target.(type) {
	case scratchDir:
		return disk.Named(name, errors.Join(os.MkdirAll(to.dir(), 0o700), os.Rename(d.file(name).Path, to.file(newName).Path)))
	case replyDir:
		id, err := parseID(newName)
		if err != nil {
			return err
		}
		return d.consume(name, func(answer *io.SectionReader) error { return to.queue.Reply(ctx, id, answer) })
	case stateDir:
		if to.state != ledger.Ready {
			break
		}
		if err := checkSendable(newName); err != nil {
			return err
		}
		return d.consume(name, func(body *io.SectionReader) error {
			return to.queue.SendFile(ctx, mq.SendOptions{Type: 1}, newName, body)
		})
	}
	return fs.Errorf(syscall.EINVAL, "a file in tmp/ can move to a queue's ready/, or to reply/ID")
}

// consume removes a file once use has its bytes. Of two at once, one gets ENOENT.
func (d scratchDir) consume(name string, use func(*io.SectionReader) error) error {
	if strings.Contains(name, "/") || name == "" || name == "." || name == ".." {
		return fs.Errorf(syscall.EINVAL, "%s is not the name of a file in tmp/; copy the file there first", fs.Quote(name))
	}
	path, sending := d.file(name).Path, &d.queue.s.sending
	if _, taken := sending.LoadOrStore(path, nil); taken {
		return disk.Named(name, syscall.ENOENT)
	}
	defer sending.Delete(path)
	f, err := os.Open(path)
	if err != nil {
		return disk.Named(name, err)
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return disk.Named(name, err)
	}
	if err := use(io.NewSectionReader(f, 0, info.Size())); err != nil {
		return err
	}
	if now, err := os.Stat(path); err == nil && os.SameFile(now, info) {
		_ = os.Remove(path) // it has been sent, so the caller must not hear of a failure
	}
	return nil
}
