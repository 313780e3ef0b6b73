package custody

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/eqfs/eqfs/fs"
	"github.com/eqfs/eqfs/internal/store"
	"github.com/eqfs/eqfs/internal/store/jetstream"
)

// servers is where the node's logs are. It is stored, since switching replication off
// takes a last append, by a node that has been started without those flags.
type servers struct {
	Pool, URL, Self, Bind string
	Keepers               []string // sorted
}

func (s servers) none() bool { return s.URL == "" && len(s.Keepers) == 0 }

func (c *Custody) wantedServers() servers {
	r := c.Replication
	return servers{r.Pool, r.URL, r.Self, r.Bind, slices.Sorted(slices.Values(r.Keepers))}
}

func (c *Custody) replicates() bool { return c.Replication.URL != "" || len(c.Replication.Keepers) > 0 }

// checkServers refuses to leave logs behind, where other nodes would adopt them.
func (c *Custody) checkServers() (err error) {
	if c.servers, _, err = store.Load[servers](c.Local, keyServers); err != nil || !c.replicates() {
		return err
	}
	old, now := c.servers, c.wantedServers()
	same := old.Pool == now.Pool && slices.Equal(old.Keepers, now.Keepers) // the URL of one cluster may well change
	// Or a name that fails to resolve just now would cost it all that it keeps.
	if same && old.Self != "" && old.Self != now.Self {
		return fmt.Errorf("this node is the keeper %s, but that is not its address now; check --listen, and that the host's name resolves to this machine", old.Self)
	}
	if old.none() || same || !c.bound() {
		return nil
	}
	through := "--keepers " + strings.Join(old.Keepers, ",")
	if old.Pool != now.Pool {
		through = "another key"
	} else if old.URL != "" {
		through = "--nats"
	}
	return fmt.Errorf("this node's work is replicated with %s. Start it that way, or first switch replication off: "+
		"start it with neither --keepers nor --nats, and wait for its status to say replication off", through)
}

func (c *Custody) bound() bool {
	return slices.ContainsFunc(c.holdings(), func(h *holding) bool { return h.store.Origin().Bound })
}

func (c *Custody) rememberServers() error {
	if !c.replicates() {
		return nil
	}
	return c.note(func(b *store.Batch) { b.Put(keyServers, store.Marshal(c.wantedServers())) })
}

// connect reaches the servers that the node is to use, or those that it is leaving.
func (c *Custody) connect() error {
	c.mu.Lock() // other nodes can call already
	if c.replicates() {
		c.servers = c.wantedServers()
	}
	s, config := c.servers, c.Replication
	c.mu.Unlock()
	// A server with one list of peers cannot join another.
	name := fmt.Sprintf("%.6x", sha256.Sum256(fmt.Append(nil, s.Pool, s.Self, s.Keepers)))
	if err := c.clearKeeper(name); err != nil || s.none() {
		return err
	}
	config.URL, config.Keepers, config.Self, config.Bind = s.URL, s.Keepers, s.Self, s.Bind
	config.Dir, config.Log = filepath.Join(c.State, keeperDir, name), c.Log
	if config.Pool != s.Pool {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.lost = errors.New("to switch replication off, the node needs the --key that it had")
		return nil
	}
	cluster, err := jetstream.Connect(config)
	if err != nil {
		return err
	}
	if c.cluster.Store(cluster); c.replicates() {
		c.tasks.Go(func() { c.watch(cluster) })
	} else {
		c.tasks.Go(func() { c.withdraw(cluster) })
	}
	return nil
}

// clearKeeper removes what this node kept for any servers but those named.
func (c *Custody) clearKeeper(except string) error {
	entries, err := os.ReadDir(filepath.Join(c.State, keeperDir))
	if errors.Is(err, os.ErrNotExist) {
		return nil
	}
	for _, e := range entries {
		if err == nil && e.Name() != except {
			err = c.remove(filepath.Join(c.State, keeperDir, e.Name()))
		}
	}
	return err
}

// withdraw waits until the servers are no longer needed. A keeper stays until all the
// logs have ended, and a while longer, so that the other keepers see that too.
func (c *Custody) withdraw(cluster *jetstream.Cluster) {
	const linger = 5 * time.Second
	for c.sleep(tick) && c.cluster.Load() != nil {
		if c.waiting() != nil {
			continue
		}
		if cluster.Self != "" {
			if logs, err := cluster.Logs(c.ctx); err != nil || len(logs) > 0 || !c.sleep(linger) {
				continue
			}
		}
		if err := c.forgetServers(); err != nil {
			c.Log.Error().Err(err).Msg("cannot clear away what replication left")
		}
	}
}

func (c *Custody) forgetServers() error {
	if err := c.note(func(b *store.Batch) { b.Delete(keyServers) }); err != nil {
		return err
	}
	c.mu.Lock()
	c.servers, c.lost = servers{}, nil
	c.mu.Unlock()
	if cluster := c.cluster.Swap(nil); cluster != nil {
		cluster.Close()
	}
	return c.clearKeeper("")
}

// Abandon switches replication off without the last append, and drops what this node
// kept for others. It is for servers that are gone for good: if they come back, they have
// a second copy of the work.
func (c *Custody) Abandon() error {
	if c.replicates() {
		return fs.Errorf(syscall.EBUSY, "this node replicates; first start it with neither --keepers nor --nats")
	}
	return c.forgetServers()
}
