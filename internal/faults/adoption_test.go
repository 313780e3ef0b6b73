package faults

import (
	"fmt"
	"net"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/eqfs/eqfs/internal/testpool"
)

// replicating has what the scripts below share. They start in $POOL.
const replicating = `cd "$POOL"
is() { _state=$1; shift; for n; do shows "$n/status" "replication $_state"; done; }
wipe() { crash "$1"; eventually rm -rf "state/$1"; }
same() { [ "$1" = "$2" ] || { printf 'got:\n%s\nwant:\n%s\n' "$1" "$2"; return 1; }; }
`

func mounted(t *testing.T, names ...string) *testpool.Pool {
	t.Parallel()
	p := testpool.New(t)
	for _, name := range names {
		p.Add(name)
	}
	return p
}

func play(t *testing.T, p *testpool.Pool, script string) {
	start(t, p)
	if out := p.Nodes[0].Sh(replicating + script); out != "" {
		t.Log(strings.TrimSpace(out))
	}
}

const lossOfANode = `
is ready a b c $victim
mkdir $victim/queues/q $victim/jobs/done $victim/jobs/queued
printf 'lease 1h\nhome %s\n' $victim > $victim/queues/q/ctl
head -c 3000000 /dev/urandom | base64 -w0 > large; echo >> large
{ echo leased; seq 1000; cat large; } > $victim/queues/q/in
read -r lease < b/queues/q/next
echo 'run seq 100000; echo made > "$EQFS_OUT/file"' > $victim/jobs/done/ctl
same "$(cat b/jobs/done/wait)" 0
printf 'need late\nrun echo ran\n' > $victim/jobs/queued/ctl
wipe $victim
began=$(date +%s%3N)
eventually test -e c/jobs/done/stdout
echo "node $victim's work was back after $(($(date +%s%3N) - began)) ms"
seq 100000 | cmp - c/jobs/done/stdout
same "$(cat c/jobs/done/out/file)" made
same "$(cat "c/queues/q/held/$lease")" leased
rm "b/queues/q/held/$lease"
echo newer > c/queues/q/in
{ seq 1000; cat large; echo newer; } | cmp - b/queues/q/out,wait=0,batch=100
echo 'tag late' > c/ctl
same "$(cat b/jobs/queued/stdout)" ran

# An adopted store closes once it is empty, and its node may come back with nothing.
rmdir b/jobs/done b/jobs/queued
eventually sh -c '! grep -sE "^(adopted|unhosted) " a/status b/status c/status | grep .'
start $victim
is ready $victim
echo again > $victim/queues/q/in
same "$(cat $victim/queues/q/out,wait=0)" again
`

func TestTheLossOfANodeAndItsDisk(t *testing.T) {
	t.Parallel()
	for name, victim := range map[string]string{"a keeper": "a", "another": "d"} {
		t.Run(name, func(t *testing.T) {
			p := mounted(t, "a", "b", "c", "d")
			p.Replicate(adoptAfter)
			if victim == "a" {
				p.Nodes = p.Nodes[:3]
			}
			play(t, p, "victim="+victim+lossOfANode)
		})
	}
}

func TestFiveKeepersBearTheLossOfTwo(t *testing.T) {
	play(t, mounted(t, "a", "b", "c", "d", "e"), `
for n in a b c d e; do stop $n; start $n --keepers $addr_a,$addr_b,$addr_c,$addr_d,$addr_e --adopt-after 3s; done
is ready a b c d e
mkdir a/queues/q
for n in a b c d e; do echo $n > $n/queues/q/in; done
wipe a; wipe b
shows c/queues/q/status 'ready 5'
is ready c d e
for n in c d e; do echo "$n after" > $n/queues/q/in; done
same "$(cat c/queues/q/out,n=8 | sort)" "$(printf '%s\n' a b c 'c after' d 'd after' e 'e after')"
`)
}

func TestANodeThatWakesAfterItsAdoption(t *testing.T) {
	p := mounted(t, "a", "b", "c", "d")
	p.Replicate(adoptAfter)
	play(t, p, `
is ready a b c d
mkdir d/queues/q
seq 3 > d/queues/q/in
old=$(value store d/status)
signal STOP d
cat d/queues/q/next,wait=0 > granted 2>/dev/null &
cat d/queues/q/out,wait=0 >> granted 2>/dev/null &
eventually grep -x "adopted $old" a/status b/status c/status
shows a/queues/q/status 'ready 3'
same "$(cat a/queues/q/out,n=3)" "$(seq 3)"
signal CONT d
wait
same "$(cat granted)" ''
eventually sh -c "! grep $old d/status"
is ready d
echo new > d/queues/q/in
same "$(cat b/queues/q/out,wait=0)" new
`)
}

func TestWithoutAQuorum(t *testing.T) {
	p := mounted(t, "a", "b", "c")
	p.Replicate(time.Minute)
	play(t, p, `
is ready a b c
mkdir a/queues/q a/queues/r a/jobs/j
seq 3 > a/queues/q/in
printf 'need c\nrun echo kept\n' > a/jobs/j/ctl
same "$(cat a/jobs/j/wait)" 0
crash b; crash c
errno 'cat a/queues/q/out,batch=2' > reader &
same "$(errno 'echo unknown > a/queues/r/in')" 'Connection timed out'
wait
same "$(cat reader)" 'Connection timed out'
same "$(errno 'echo refused > a/queues/q/in')" 'Host is down'
why a/queues/q/errors | grep -q 'no quorum'
same "$(errno 'mkdir a/jobs/refused')" 'Host is down'
same "$(value replication a/status)" waiting
ls a/queues/q a/jobs > /dev/null
start b
is ready a
shows a/queues/q/status 'ready 3'
same "$(cat a/queues/q/out,wait=0 a/jobs/j/stdout)" "$(seq 3; echo kept)"
`)
}

func TestSwitchingReplicationOnAndOff(t *testing.T) {
	play(t, mounted(t, "a", "b", "c"), `
mkdir a/queues/q
for n in a b c; do echo "$n before" > $n/queues/q/in; stop $n; start $n --keepers $addr_a,$addr_b,$addr_c; done
is ready a b c
for n in a b c; do echo "$n during" > $n/queues/q/in; done
stop a
start a --keepers $addr_a,$addr_b,127.0.0.1:9 2> refused && exit 1
grep -q 'first switch replication off' refused
for n in a b c; do stop $n 2>/dev/null || true; done
for n in a b c; do start $n; done
is off a b c
for n in a b c; do shows $n/status 'keepers '; done
eventually sh -c '! ls -d state/*/keeper/*'
stop b; stop c; crash a; start a
same "$(cat a/queues/q/out,wait=0)" "a before
a during"
`)
}

func TestAQuorumThatIsGoneForGood(t *testing.T) {
	t.Parallel()
	const setUp = `
is ready a b c
mkdir a/queues/q
for n in a b; do echo "from $n" > $n/queues/q/in; done
`
	t.Run("new keepers at the same addresses", func(t *testing.T) {
		p := mounted(t, "a", "b", "c")
		p.Replicate(adoptAfter)
		play(t, p, setUp+`
for n in a b c; do stop $n; done
rm -r state/b state/c
for n in a b c; do start $n; done
is ready a b c
shows c/queues/q/status 'ready 2'
`)
	})
	t.Run("abandon", func(t *testing.T) {
		p := mounted(t, "a", "b", "c")
		play(t, p, `for n in a b c; do stop $n; start $n --keepers $addr_a,$addr_b,$addr_c; done`+setUp+`
same "$(errno 'echo abandon > a/ctl')" 'Device or resource busy'
wipe b; wipe c; crash a; start a
same "$(value replication a/status)" waiting
echo abandon > a/ctl
is off a
same "$(cat a/queues/q/out,wait=0)" 'from a'
`)
	})
}

func TestHandoverWithReplication(t *testing.T) {
	p := mounted(t, "a", "b", "c", "d")
	p.Replicate(time.Hour)
	p.Nodes[3].Flags = []string{"--listen", p.Nodes[3].Addr, "--peer", p.Nodes[0].Addr}
	play(t, p, `
is ready a b c
mkdir a/queues/q d/jobs/j
seq 3 > a/queues/q/in
same "$(errno 'echo handover d > a/ctl')" 'Invalid argument'
why a/errors | grep -q 'needs the same --keepers'
echo 'run echo from d' > d/jobs/j/ctl
echo 4 > a/queues/q/in
echo handover b > a/ctl
echo handover b > d/ctl
is ready a b
crash b; start b
is ready b
same "$(cat c/queues/q/out,wait=0 c/jobs/j/stdout)" "$(seq 4; echo from d)"
`)
}

// usersCluster starts three plain servers, and returns their URLs.
func usersCluster(t testing.TB, host string) string {
	var urls, routes []string
	for i := range 3 {
		urls = append(urls, fmt.Sprintf("nats://%s:%d", host, 14222+i))
		routes = append(routes, fmt.Sprintf("nats://%s:%d", host, 16222+i))
	}
	for i := range 3 {
		s, err := server.NewServer(&server.Options{
			ServerName: fmt.Sprint("s", i), Host: host, Port: 14222 + i, NoSigs: true, JetStream: true, SyncAlways: true,
			StoreDir: filepath.Join(t.TempDir(), "nats"), Routes: server.RoutesFromStr(strings.Join(routes, ",")),
			Cluster: server.ClusterOpts{Name: "theirs", Host: host, Port: 16222 + i},
		})
		if err != nil {
			t.Fatal(err)
		}
		s.Start()
		t.Cleanup(s.Shutdown)
	}
	return strings.Join(urls, ",")
}

func TestAClusterThatTheUserRuns(t *testing.T) {
	p := mounted(t, "a", "b")
	host, _, _ := net.SplitHostPort(p.Nodes[0].Addr)
	urls := usersCluster(t, host)
	for _, n := range p.Nodes {
		n.Flags = append(n.Flags, "--nats", urls, "--adopt-after", adoptAfter.String())
	}
	play(t, p, `
is ready a b
grep -q 'sync_interval: always' state/a/log
mkdir a/queues/q
seq 3 > a/queues/q/in
wipe a
same "$(cat b/queues/q/out,n=3)" "$(seq 3)"
`)
}

func TestARestoredBackupIsNoSecondOwner(t *testing.T) {
	play(t, mounted(t, "a", "b", "c"), `
mkdir a/queues/q
echo 1 > a/queues/q/in
eqfs backup --addr state/a/9p.sock before.zip
again() { start $1 --keepers $addr_a,$addr_b,$addr_c; }
for n in a b c; do stop $n; again $n; done
is ready a b c
eqfs backup --addr state/a/9p.sock during.zip
old=$(value store a/status)
echo 2 > a/queues/q/in
echo handover b > a/ctl
stop a
start a --keepers $addr_a,$addr_b,$addr_c --listen 127.0.0.1:0 2> refused && exit 1
grep -q 'this node is the keeper' refused
for backup in before during; do
	rm -r state/a
	eqfs restore $backup.zip --state state/a
	again a
	is ready a
	[ $(value store a/status) != $old ]
	shows a/queues/q/status 'ready 2'
	stop a
done
`)
}
