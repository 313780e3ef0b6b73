package mount_test

import (
	"context"
	iofs "io/fs"
	"iter"
	"os"
	"runtime"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/eqfs/eqfs/fs"
)

// A kernelPath is a node reached through system calls, so that one suite can
// drive a FUSE mount and a 9P client alike.
type kernelPath string

// interruptible makes a system call, and sends its thread a real signal when ctx ends.
func interruptible[T any](ctx context.Context, call func() (T, error)) (T, error) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	tid := unix.Gettid()
	returned := make(chan struct{})
	stop := context.AfterFunc(ctx, func() {
		for { // a signal that comes before the call has begun is spent in vain
			_ = unix.Tgkill(os.Getpid(), tid, syscall.SIGUSR1)
			select {
			case <-returned:
				return
			case <-time.After(time.Millisecond):
			}
		}
	})
	defer func() {
		if !stop() {
			returned <- struct{}{} // so that no signal meets the thread's next call
		}
	}()
	return call()
}

func infoOf(st *unix.Stat_t) fs.Info {
	info := fs.Info{ID: st.Ino, Mode: iofs.FileMode(st.Mode).Perm(), Size: st.Size, ModTime: time.Unix(st.Mtim.Unix())}
	if st.Mode&unix.S_IFMT == unix.S_IFDIR {
		info.Mode |= iofs.ModeDir
	}
	return info
}

func (p kernelPath) join(name string) string { return string(p) + "/" + name }

func (p kernelPath) Stat(ctx context.Context) (fs.Info, error) {
	return interruptible(ctx, func() (fs.Info, error) {
		var st unix.Stat_t
		err := unix.Stat(string(p), &st)
		return infoOf(&st), err
	})
}

func (p kernelPath) Walk(ctx context.Context, name string) (fs.Node, error) {
	found := kernelPath(p.join(name))
	_, err := found.Stat(ctx)
	return found, err
}

func (p kernelPath) List(ctx context.Context, _ string) iter.Seq2[fs.Info, error] {
	return func(yield func(fs.Info, error) bool) {
		fd, err := unix.Open(string(p), unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
		if err != nil {
			yield(fs.Info{}, err)
			return
		}
		defer unix.Close(fd)
		buf := make([]byte, 1000) // less than the kernel asks for, so that it asks again
		for {
			n, err := interruptible(ctx, func() (int, error) { return unix.Getdents(fd, buf) })
			if err != nil {
				yield(fs.Info{}, err)
			}
			if n <= 0 {
				return
			}
			_, _, names := unix.ParseDirent(buf[:n], -1, nil)
			for _, name := range names {
				if !yield(fs.Info{Name: name}, nil) {
					return
				}
			}
		}
	}
}

func (p kernelPath) open(ctx context.Context, flags int, perm iofs.FileMode) (fs.Handle, error) {
	fd, err := interruptible(ctx, func() (int, error) { return unix.Open(string(p), flags|unix.O_CLOEXEC, uint32(perm)) })
	return descriptor(fd), err
}

func (p kernelPath) Open(ctx context.Context, flags int) (fs.Handle, error) {
	return p.open(ctx, flags, 0)
}

func (p kernelPath) Create(ctx context.Context, name string, flags int, perm iofs.FileMode) (fs.File, fs.Handle, error) {
	file := kernelPath(p.join(name))
	h, err := file.open(ctx, flags|os.O_CREATE, perm)
	return file, h, err
}

func (p kernelPath) Mkdir(_ context.Context, name string, perm iofs.FileMode) (fs.Dir, error) {
	return kernelPath(p.join(name)), unix.Mkdir(p.join(name), uint32(perm))
}

func (p kernelPath) Remove(_ context.Context, name string) error {
	if info, err := os.Stat(p.join(name)); err == nil && info.IsDir() {
		return unix.Rmdir(p.join(name))
	}
	return unix.Unlink(p.join(name))
}

func (p kernelPath) Rename(_ context.Context, name string, target fs.Dir, newName string) error {
	return unix.Renameat2(unix.AT_FDCWD, p.join(name), unix.AT_FDCWD, target.(kernelPath).join(newName), unix.RENAME_NOREPLACE)
}

func (p kernelPath) Change(_ context.Context, c fs.Change) (err error) {
	if c.Size != nil {
		err = os.Truncate(string(p), *c.Size)
	}
	if err == nil && c.Perm != nil {
		err = os.Chmod(string(p), *c.Perm)
	}
	if err == nil && c.ModTime != nil {
		err = os.Chtimes(string(p), *c.ModTime, *c.ModTime)
	}
	return err
}

type descriptor int

func transfer(ctx context.Context, at func() (int, error), unseekable func() (int, error)) (int, error) {
	n, err := interruptible(ctx, at)
	if err == syscall.ESPIPE { //nolint:errorlint // straight from the system call
		n, err = interruptible(ctx, unseekable)
	}
	return max(n, 0), err
}

func (d descriptor) Read(ctx context.Context, p []byte, off int64) (int, error) {
	return transfer(ctx, func() (int, error) { return unix.Pread(int(d), p, off) }, func() (int, error) { return unix.Read(int(d), p) })
}

func (d descriptor) Write(ctx context.Context, p []byte, off int64) (int, error) {
	return transfer(ctx, func() (int, error) { return unix.Pwrite(int(d), p, off) }, func() (int, error) { return unix.Write(int(d), p) })
}

func (d descriptor) Close(context.Context, bool) error { return unix.Close(int(d)) }

func (d descriptor) Stat(context.Context) (fs.Info, error) {
	var st unix.Stat_t
	err := unix.Fstat(int(d), &st)
	return infoOf(&st), err
}
