package disk

import (
	"context"
	iofs "io/fs"
	"os"
	"path/filepath"
	"strconv"
	"syscall"

	"github.com/eqfs/eqfs/fs"
)

// open refuses a pipe or a device, on which a call could wait and not be interrupted.
func open(path string, flags int, perm iofs.FileMode) (*os.File, error) {
	fd, err := syscall.Open(path, flags|syscall.O_NONBLOCK|syscall.O_NOCTTY|syscall.O_CLOEXEC, uint32(perm))
	if err != nil {
		return nil, Named(path, err)
	}
	_ = syscall.SetNonblock(fd, false) // cannot fail on an open file
	f := os.NewFile(uintptr(fd), path)
	if err := checkPlain(f); err != nil {
		_ = f.Close()
		return nil, err
	}
	return f, nil
}

func checkPlain(f *os.File) error {
	info, err := f.Stat()
	if err == nil && !info.Mode().IsRegular() && !info.IsDir() {
		return fs.Errorf(syscall.EINVAL, "%s is neither a regular file nor a directory", fs.Quote(filepath.Base(f.Name())))
	}
	return Named(f.Name(), err)
}

// through calls use with a path that leads to an open file, whatever its name is by now.
func through(f *os.File, use func(path string) error) error {
	raw, err := f.SyscallConn()
	if err != nil {
		return err
	}
	if closed := raw.Control(func(fd uintptr) { err = use("/proc/self/fd/" + strconv.Itoa(int(fd))) }); closed != nil {
		return closed
	}
	return Named(f.Name(), err)
}

type handle struct {
	file    *os.File
	room    func(int64) error
	appends bool
}

func openHandle(path string, flags int, perm iofs.FileMode, room func(int64) error) (fs.Handle, error) {
	file, err := open(path, flags, perm)
	if err != nil {
		return nil, err
	}
	return handle{file, room, flags&os.O_APPEND != 0}, nil
}

func (h handle) Stat(context.Context) (fs.Info, error) { return describe(h.file.Stat()) }

// Describe keeps the offsets, which a lookup that found a command on top would do without.
func (handle) Describe(found fs.Info) fs.Info {
	found.Duplex = false
	return found
}

func (h handle) Change(_ context.Context, c fs.Change) error {
	return through(h.file, func(path string) error { return change(path, c) })
}

func (h handle) Read(ctx context.Context, p []byte, off int64) (int, error) {
	n, err := fs.Content{Bytes: h.file}.Read(ctx, p, off)
	return n, Named(h.file.Name(), err)
}

func (h handle) Write(_ context.Context, p []byte, off int64) (n int, err error) {
	if h.room != nil {
		if err := h.room(int64(len(p))); err != nil {
			return 0, err
		}
	}
	if h.appends {
		n, err = h.file.Write(p)
	} else {
		n, err = h.file.WriteAt(p, off)
	}
	return n, Named(h.file.Name(), err)
}

func (h handle) Sync(context.Context) error { return Named(h.file.Name(), h.file.Sync()) }

func (h handle) Close(context.Context, bool) error { return Named(h.file.Name(), h.file.Close()) }
