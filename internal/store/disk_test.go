package store

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/cockroachdb/pebble/v2"

	"github.com/eqfs/eqfs/internal/testenv"
)

func TestACompactionThatDoesNotFitLeavesSpace(t *testing.T) {
	testenv.Root(t)
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	dir := t.TempDir()
	must(syscall.Mount("tmpfs", dir, "tmpfs", 0, "size=64m"))
	t.Cleanup(func() { must(syscall.Unmount(dir, syscall.MNT_DETACH)) })
	s, err := Open(t.Context(), filepath.Join(dir, "db"), Options{})
	must(err)
	t.Cleanup(func() { must(s.Close()) })

	// The deletions touch every table, so all 25 MiB are rewritten with 4 MiB free.
	noise, value := rand.NewChaCha8([32]byte{}), make([]byte, 64<<10)
	for i := range 400 {
		_, _ = noise.Read(value)
		must(s.db.Set(fmt.Appendf(nil, "x%03d", i), value, pebble.NoSync))
	}
	must(s.db.Compact(t.Context(), []byte("x"), []byte("y"), false))
	testenv.Eventually(t, "the old tables are gone", func() bool {
		m := s.db.Metrics().Table
		return m.ObsoleteCount+m.ZombieCount == 0
	})
	ballast := filepath.Join(dir, "ballast")
	must(os.WriteFile(ballast, bytes.Repeat([]byte{1}, int(s.disk.free()-4<<20)), 0o600))
	for i := 0; i < 400; i += 4 {
		must(s.db.Delete(fmt.Appendf(nil, "x%03d", i), pebble.Sync))
	}

	compacted := make(chan error, 1)
	go func() { compacted <- s.db.Compact(t.Context(), []byte("x"), []byte("y"), false) }()
	least := s.disk.free()
	for len(compacted) == 0 {
		least = min(least, s.disk.free())
	}
	if err := <-compacted; !errors.Is(err, syscall.ENOSPC) || least < 1<<20 {
		t.Errorf("the compaction gave %v, and left %d bytes at the least; want ENOSPC and 1 MiB", err, least)
	}
	must(os.Remove(ballast))
	must(s.db.Compact(t.Context(), []byte("x"), []byte("y"), false))
}
