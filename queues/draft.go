package queues

import (
	"context"
	"errors"
	"fmt"
	iofs "io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/eqfs/eqfs/fs"
	"github.com/eqfs/eqfs/internal/disk"
	"github.com/eqfs/eqfs/internal/proc"
	"github.com/eqfs/eqfs/internal/store"
	"github.com/eqfs/eqfs/queues/internal/mq"
)

// A file that is copied into ready/ is sent after its writer has left, who may have
// deleted the original by then. So it is kept as draftDir/QUEUE@RANDOM/NAME until it
// is sent, and goes to tmp/ if that fails or the node crashes. No queue has this name.
const draftDir = ".drafts"

func (q queue) draft(name string) (*proc.Draft, error) {
	drafts := q.s.scratchDir(draftDir)
	if err := os.MkdirAll(drafts, 0o700); err != nil {
		return nil, disk.Named(name, err)
	}
	dir := filepath.Join(drafts, fmt.Sprintf("%s@%x", q.Name(), store.Random()))
	if err := os.Mkdir(dir, 0o700); err != nil {
		return nil, disk.Named(name, err)
	}
	spool, err := q.s.env.Runner.Disk.File(filepath.Join(dir, name))
	if err != nil {
		return nil, disk.Named(name, errors.Join(err, os.Remove(dir)))
	}
	unsent := false
	return &proc.Draft{
		Spool: spool, Max: mq.MaxMessage, Perm: 0o644,
		Commit: func(ctx context.Context, _ *proc.Draft) error {
			err := q.SendFile(ctx, mq.SendOptions{Type: 1}, name, spool.Reader())
			if err == nil {
				return nil
			}
			kept, stuck := q.s.rescue(filepath.Join(dir, name))
			if unsent = stuck != nil; unsent {
				return fmt.Errorf("%w; the file will be in tmp/ after the node's next start", err)
			}
			return fmt.Errorf("%w; the file is left as %s", err, fs.Quote("tmp/"+kept))
		},
		Closed: func(context.Context) {
			if !unsent {
				_ = os.RemoveAll(dir) // or a copy turns up in tmp/
			}
		},
	}, nil
}

// rescue moves a draft to its queue's tmp/, beside any file that has its name.
func (s *queues) rescue(draft string) (kept string, err error) {
	queue, random, _ := strings.Cut(filepath.Base(filepath.Dir(draft)), "@")
	tmp, kept := s.scratchDir(queue), filepath.Base(draft)
	if err := os.MkdirAll(tmp, 0o700); err != nil {
		return "", err
	}
	if _, err := os.Lstat(filepath.Join(tmp, kept)); err == nil {
		kept = kept[:min(len(kept), 200)] + "." + random
	}
	return kept, os.Rename(draft, filepath.Join(tmp, kept))
}

// rescueAll is for the drafts that a crash has left.
func (s *queues) rescueAll() error {
	drafts := s.scratchDir(draftDir)
	left, _ := iofs.Glob(os.DirFS(drafts), "*/*") // the pattern is sound
	for _, draft := range left {
		kept, err := s.rescue(filepath.Join(drafts, draft))
		if err != nil {
			return err
		}
		s.env.Log.Warn().Str("file", kept).Msg("a file on its way into a queue's ready/ is left in its tmp/; it may be cut short, or sent already")
	}
	return os.RemoveAll(drafts)
}
