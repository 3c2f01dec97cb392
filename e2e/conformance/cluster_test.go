// Package conformance holds Chancery to Gateway API's own tests and examples. It runs inside the
// test cluster, through `make conformance`.
package conformance

import (
	"flag"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

var (
	root   = flag.String("root", "../..", "The repository's root")
	picked = flag.String("tests", "", "The names of the tests to run, with spaces between; empty means all")
)

// wanted tells whether -tests asks for the named test.
func wanted(name string) bool {
	return *picked == "" || slices.Contains(strings.Fields(*picked), name)
}

// cluster runs a command of the test cluster's script.
func cluster(t *testing.T, arguments ...string) {
	t.Helper()
	output, err := exec.Command(filepath.Join(*root, "e2e/cluster/cluster"), arguments...).CombinedOutput()
	require.NoError(t, err, "cluster %v: %s", arguments, output)
}
