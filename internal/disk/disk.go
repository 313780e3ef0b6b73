// Package disk shows the machine's own files and directories as a tree: those under n/,
// the targets of firm links, and what translators cover. It imports only fs.
package disk

import (
	"context"
	"errors"
	"fmt"
	iofs "io/fs"
	"iter"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/eqfs/eqfs/fs"
)

// A Disk is the rules for some files.
type Disk struct {
	// Walk finds a name. It is where links are followed, and mounts are crossed.
	Walk func(ctx context.Context, dir Dir, name string) (fs.Node, error)
	// Room is ENOSPC if n more bytes must not be written.
	Room func(n int64) error
}

// A Real node is one that a program can be given a descriptor for.
type Real interface {
	fs.Node
	// OpenReal opens it for reading.
	OpenReal() (*os.File, error)
}

// An entry is a path with no symbolic links.
type entry struct {
	Disk *Disk
	Path string
}

type (
	// A Dir is a directory.
	Dir struct{ entry }
	// A File is anything else. Only a regular one can be opened.
	File struct{ entry }
)

// Dir returns the directory at path.
func (d *Disk) Dir(path string) Dir { return Dir{entry{d, path}} }

// File returns the file at path.
func (d *Disk) File(path string) File { return File{entry{d, path}} }

// Named words an error without the directory, which may be in the node's state.
func Named(path string, err error) error {
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return fmt.Errorf("%s: %w", fs.Quote(filepath.Base(path)), errno)
	}
	return err
}

func describe(info os.FileInfo, err error) (fs.Info, error) {
	if err != nil {
		return fs.Info{}, err
	}
	return fs.Info{Mode: info.Mode() & (iofs.ModeDir | iofs.ModePerm), Size: info.Size(), ModTime: info.ModTime()}, nil
}

// Stat implements [fs.Node].
func (e entry) Stat(context.Context) (fs.Info, error) {
	info, err := describe(os.Stat(e.Path))
	return info, Named(e.Path, err)
}

// Change implements [fs.Changer].
func (e entry) Change(_ context.Context, c fs.Change) error { return Named(e.Path, change(e.Path, c)) }

func change(path string, c fs.Change) (err error) {
	if c.Size != nil {
		err = os.Truncate(path, *c.Size)
	}
	if c.Perm != nil && err == nil {
		err = os.Chmod(path, *c.Perm)
	}
	if c.ModTime != nil && err == nil {
		err = os.Chtimes(path, time.Time{}, *c.ModTime)
	}
	return err
}

// OpenReal implements [Real].
func (e entry) OpenReal() (*os.File, error) { return open(e.Path, os.O_RDONLY, 0) }

// Walk implements [fs.Dir].
func (d Dir) Walk(ctx context.Context, name string) (fs.Node, error) {
	return d.Disk.Walk(ctx, d, name)
}

// List implements [fs.Dir].
func (d Dir) List(ctx context.Context, after string) iter.Seq2[fs.Info, error] {
	entries, err := os.ReadDir(d.Path)
	if err != nil {
		return fs.Failed(Named(d.Path, err))
	}
	return func(yield func(fs.Info, error) bool) {
		for _, e := range entries {
			if e.Name() > after && !yield(fs.Info{Name: e.Name(), Mode: d.kind(ctx, e)}, nil) {
				return
			}
		}
	}
}

func (d Dir) kind(ctx context.Context, e os.DirEntry) iofs.FileMode {
	if e.Type() == iofs.ModeSymlink {
		target, _ := d.Walk(ctx, e.Name()) // one that leads nowhere is listed as a file
		if _, ok := target.(fs.Dir); ok {
			return iofs.ModeDir
		}
	}
	return e.Type() & iofs.ModeDir
}

// Create implements [fs.Creator].
func (d Dir) Create(_ context.Context, name string, flags int, perm iofs.FileMode) (fs.File, fs.Handle, error) {
	file := d.Disk.File(filepath.Join(d.Path, name))
	h, err := openHandle(file.Path, flags|os.O_CREATE, perm, d.Disk.Room)
	return file, h, err
}

// Mkdir implements [fs.Mkdirer].
func (d Dir) Mkdir(_ context.Context, name string, perm iofs.FileMode) (fs.Dir, error) {
	dir := d.Disk.Dir(filepath.Join(d.Path, name))
	return dir, Named(name, os.Mkdir(dir.Path, perm))
}

// Remove implements [fs.Remover].
func (d Dir) Remove(_ context.Context, name string) error {
	return Named(name, os.Remove(filepath.Join(d.Path, name)))
}

// Rename implements [fs.Renamer].
func (d Dir) Rename(_ context.Context, name string, target fs.Dir, newName string) error {
	to, ok := target.(Dir)
	if !ok {
		return fs.Errorf(syscall.EXDEV, "moving %s there takes a copy", fs.Quote(name))
	}
	// Not os.Rename, which refuses to replace an empty directory.
	return Named(name, syscall.Rename(filepath.Join(d.Path, name), filepath.Join(to.Path, newName)))
}

// Open implements [fs.File].
func (f File) Open(_ context.Context, flags int) (fs.Handle, error) {
	return openHandle(f.Path, flags, 0, f.Disk.Room)
}
