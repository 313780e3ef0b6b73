package store

import (
	"errors"
	"math"
	"os"
	"path/filepath"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"golang.org/x/sys/unix"
)

// disk is the file system as Pebble sees it. It mends two things. Pebble ends the
// process if its logs cannot be written, so they get a reserve and then wait for
// space. And its unsynced writes stay in the process, where kill -9 loses them, so
// a lazy commit asks for a sync, which is then left out here.
type disk struct {
	vfs.FS
	dir    string
	size   int64 // 0 for Memory
	floor  int64
	memory *Memory

	lazy    atomic.Bool
	garbage atomic.Bool   // something was deleted since the last reclaim
	short   chan struct{} // the floor was reached
}

const retryFull = 100 * time.Millisecond

func newDisk(files vfs.FS, dir string, floor int64) (*disk, error) {
	d := &disk{FS: files, dir: dir, floor: floor, short: make(chan struct{}, 1)}
	d.garbage.Store(true)
	if files != vfs.Default {
		return d, nil
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	usage, err := files.GetDiskUsage(dir)
	if err != nil {
		return nil, err
	}
	d.size = int64(usage.TotalBytes)
	if floor == 0 {
		d.floor = min(d.size/10, 2<<30)
	}
	d.keepReserve()
	return d, nil
}

// memTableSize keeps Pebble's logs, each about this long, small beside the disk.
func (d *disk) memTableSize() uint64 {
	if d.size == 0 {
		return 1 << 20
	}
	return uint64(min(max(d.size/128, 256<<10), 16<<20))
}

func (d *disk) free() int64 {
	usage, err := d.GetDiskUsage(d.dir)
	if err != nil {
		return math.MaxInt64
	}
	return int64(usage.AvailBytes)
}

func (d *disk) reserve() string { return filepath.Join(d.dir, "reserve") }

// keepReserve sets space aside for when another program fills the disk. A node can
// run without it, so a failure is no error.
func (d *disk) keepReserve() {
	if d.size == 0 {
		return
	}
	if f, err := os.OpenFile(d.reserve(), os.O_CREATE|os.O_WRONLY, 0o600); err == nil {
		_ = unix.Fallocate(int(f.Fd()), 0, 0, int64(d.memTableSize()))
		_ = f.Close()
	}
}

func (d *disk) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	f, err := d.FS.Create(name, category)
	return d.wrap(name, category, f, err)
}

func (d *disk) ReuseForWrite(old, name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	f, err := d.FS.ReuseForWrite(old, name, category)
	return d.wrap(name, category, f, err)
}

func (d *disk) Unwrap() vfs.FS { return d.FS }

func (d *disk) wrap(name string, category vfs.DiskWriteCategory, f vfs.File, err error) (vfs.File, error) {
	if err != nil {
		return nil, err
	}
	switch filepath.Ext(name) {
	case ".sst":
		if category == "pebble-compaction" {
			return tableFile{File: f, disk: d, spare: min(4*int64(d.memTableSize()), d.floor/2)}, nil
		}
		return tableFile{File: f}, nil
	case ".log":
		info, err := f.Stat()
		if err != nil {
			return nil, errors.Join(err, f.Close())
		}
		return &logFile{vitalFile: vitalFile{f, d}, filled: info.Size()}, nil
	}
	return vitalFile{f, d}, nil
}

// A tableFile may fail, as Pebble tries again, but at once and without end.
type tableFile struct {
	vfs.File
	disk *disk
	// spare is the space that it must leave. A compaction that does not fit would
	// otherwise hold what logs, flushes and replies need.
	spare int64
}

func (f tableFile) Write(p []byte) (n int, err error) {
	if f.spare > 0 && f.disk.free()-int64(len(p)) < f.spare {
		err = syscall.ENOSPC
	} else {
		n, err = f.File.Write(p)
	}
	if errors.Is(err, syscall.ENOSPC) {
		time.Sleep(retryFull)
	}
	return n, err
}

type vitalFile struct {
	vfs.File
	disk *disk
}

func (f vitalFile) Write(p []byte) (int, error) {
	for done := 0; ; {
		n, err := f.File.Write(p[done:])
		if done += n; !errors.Is(err, syscall.ENOSPC) {
			return done, err
		}
		signal(f.disk.short)
		if os.Remove(f.disk.reserve()) != nil {
			time.Sleep(retryFull)
		}
	}
}

// A logFile is filled with zeros ahead of small writes. A sync that makes a file longer
// must write its metadata too, which doubles the cost. Pebble reads zeros as the end.
type logFile struct {
	vitalFile
	end, filled int64
}

var zeros [256 << 10]byte

func (f *logFile) Write(p []byte) (int, error) {
	n, err := f.vitalFile.Write(p)
	if f.end += int64(n); f.end > f.filled && n < len(zeros)/32 && f.disk.size > 0 {
		filled, _ := f.WriteAt(zeros[:], f.end) // a full disk does without
		f.filled = f.end + int64(filled)
	}
	return n, err
}

func (f *logFile) SyncData() error {
	if f.disk.lazy.Load() {
		return nil
	}
	f.disk.memory.syncing()
	return f.File.SyncData()
}

// Close syncs even in a lazy commit, since Pebble needs all but the last log whole.
func (f *logFile) Close() error { return errors.Join(f.File.SyncData(), f.File.Close()) }
