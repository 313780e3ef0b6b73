package main

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/eqfs/eqfs/"

// layers is the order of docs/code.md. A package imports only from lower rows, and
// from its own internal packages.
var layers = [][]string{
	{"cmd/eqbench"},
	{"cmd/eqfs", "internal/testpool", "internal/faults"},
	{"internal/node"},
	{"internal/custody"},
	{"eqp/jobs", "eqp", "queues", "streams", "joins", "translator/host", "internal/store/jetstream"},
	{"internal/service", "internal/preload"},
	{"internal/ledger", "internal/route", "translator", "queues/sysv", "internal/command"},
	{"internal/work", "internal/proc", "mount", "streams/filter", "internal/remote", "internal/top", "internal/settrans"},
	{"internal/store", "internal/stat", "internal/disk", "internal/locate", "queues/internal/ipc"},
	{"fs", "internal/testenv"},
	{"internal/turn"},
}

// confined has what only some packages, with their internal ones, may import outside their tests.
var confined = map[string][]string{
	"github.com/hanwen/go-fuse":     {"mount"},
	"github.com/hugelgupf/p9":       {"mount"},
	"9fans.net/go":                  {"mount"},
	"github.com/cockroachdb/pebble": {"internal/store"},
	"github.com/nats-io":            {"internal/store/jetstream", "cmd/eqbench"}, // which runs it as a peer
	module + "internal/test":        {"internal/testpool", "cmd/eqbench"},
	"C":                             nil, // the binary is static
}

// goList returns a line of fields for each package.
func goList(t *testing.T, args ...string) (lines [][]string) {
	t.Helper()
	cmd := exec.Command("go", append([]string{"list"}, args...)...)
	var complaint strings.Builder
	cmd.Stderr = &complaint
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("go list: %v\n%s", err, &complaint)
	}
	for line := range strings.Lines(string(out)) {
		lines = append(lines, strings.Fields(line))
	}
	return lines
}

// layerOf returns the entry of layers that a package is, or is internal to.
func layerOf(t *testing.T, path string) (entry string, row int) {
	path = strings.TrimPrefix(path, module)
	owner, _, _ := strings.Cut(path, "/internal/")
	for _, entry := range []string{path, owner} {
		if row := slices.IndexFunc(layers, func(row []string) bool { return slices.Contains(row, entry) }); row >= 0 {
			return entry, row
		}
	}
	t.Fatalf("%s is in no row of layers", path)
	return "", 0
}

func TestImportsGoDownward(t *testing.T) {
	t.Setenv("CGO_ENABLED", "1") // or the files that import C are left out
	for _, paths := range goList(t, "-f", `{{.ImportPath}} {{join .Imports " "}}`, module+"...") {
		entry, row := layerOf(t, paths[0])
		for _, imported := range paths[1:] {
			for prefix, owners := range confined {
				if strings.HasPrefix(imported, prefix) && !slices.Contains(owners, entry) {
					t.Errorf("%s imports %s, which is only for %q", paths[0], imported, owners)
				}
			}
			if !strings.HasPrefix(imported, module) {
				continue
			}
			other, otherRow := layerOf(t, imported)
			if own := other == entry; otherRow <= row && !own {
				t.Errorf("%s imports %s, which is not below it", paths[0], imported)
			}
		}
	}
}
