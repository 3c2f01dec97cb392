// Package conformance holds Chancery to Gateway API's own tests and examples. It runs inside the
// test cluster, through `make conformance`.
package conformance

import (
	"bytes"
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

// Proxies have ClusterIP Services here, so an address is usable if it lies in the Service range.
const (
	usableAddress   = "10.96.200.200"
	unusableAddress = "10.244.250.250"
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

// chancery runs the program, which may find a problem in its input but must not fail otherwise.
func chancery(t *testing.T, input []byte, arguments ...string) (output, complaints string) {
	t.Helper()
	var stdout, stderr strings.Builder
	command := exec.Command(filepath.Join(*root, "target/debug/chancery"), arguments...)
	command.Stdin, command.Stdout, command.Stderr = bytes.NewReader(input), &stdout, &stderr
	err := command.Run()
	require.Contains(t, []int{0, 1}, command.ProcessState.ExitCode(), "%v: %s", err, &stderr)
	return stdout.String(), stderr.String()
}
