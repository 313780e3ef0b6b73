// Package turn has a lock that a caller can give up waiting for. It imports nothing of eqfs.
package turn

import "context"

// A Lock is held by one caller at a time.
type Lock chan struct{}

// New returns one that nobody has.
func New() Lock { return make(Lock, 1) }

// Take waits for the turn. It looks at ctx only if it has to wait, as a transport may
// begin to watch for signals only then.
func (l Lock) Take(ctx context.Context) error {
	if l.TryTake() {
		return nil
	}
	select {
	case l <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// TryTake takes the turn if nobody has it.
func (l Lock) TryTake() bool {
	select {
	case l <- struct{}{}:
		return true
	default:
		return false
	}
}

// Taken reports whether somebody has it.
func (l Lock) Taken() bool { return len(l) > 0 }

// Give hands it on.
func (l Lock) Give() { <-l }
