// The upstream conformance suite, unmodified, against the installed chart.
//
// The suite passes when it skips a test and its report leaves out tests that are in no profile,
// so this file keeps its own count: every test for gateways must have run and passed.

package conformance

import (
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"
	"sigs.k8s.io/gateway-api/conformance"
	reportv1 "sigs.k8s.io/gateway-api/conformance/apis/v1"
	"sigs.k8s.io/gateway-api/conformance/tests"
	"sigs.k8s.io/gateway-api/conformance/utils/kubernetes"
	"sigs.k8s.io/gateway-api/conformance/utils/suite"
	"sigs.k8s.io/gateway-api/pkg/features"
)

// gatewayTests is the number that docs/conformance.md claims.
const gatewayTests = 147

func TestSuite(t *testing.T) {
	required, left := pickTests(t)
	if len(required) == 0 {
		return
	}
	cluster(t, "crds", "v1.7.0", "standard")
	cluster(t, "install")

	options := suiteOptions(t)
	options.SkipTests = append(options.SkipTests, left...)
	var passed sync.Map
	options.Hook = func(t *testing.T, test suite.ConformanceTest, _ *suite.ConformanceTestSuite) {
		passed.Store(test.ShortName, !t.Failed() && !t.Skipped())
	}
	// Parallel tests outlive this function; a clean-up runs after them.
	t.Cleanup(func() {
		missing := slices.DeleteFunc(slices.Clone(required), func(name string) bool {
			result, _ := passed.Load(name)
			return result == true
		})
		t.Logf("%d of %d tests passed", len(required)-len(missing), len(required))
		// To stop here would hide every test's result line.
		assert.Empty(t, missing, "these tests failed or were skipped")
	})

	// The suite takes the features to test from the class's status.
	kubernetes.GWCMustHaveAcceptedConditionTrue(t, options.Client, options.TimeoutConfig, options.GatewayClassName)
	conformance.RunConformanceWithOptions(t, options)
}

// pickTests divides the suite's tests for gateways into those that -tests asks for and the rest.
func pickTests(t *testing.T) (required, left []string) {
	for _, test := range tests.ConformanceTests {
		if wanted(test.ShortName) && !slices.Contains(test.Features, features.SupportMesh) {
			required = append(required, test.ShortName)
		} else {
			left = append(left, test.ShortName)
		}
	}
	if *picked == "" {
		require.Equal(t, gatewayTests, len(required), "the suite has changed")
	}
	for name := range strings.FieldsSeq(*picked) {
		require.True(t, name == "Files" || slices.Contains(required, name), "no test is named %s", name)
	}
	return required, left
}

func suiteOptions(t *testing.T) suite.ConformanceOptions {
	options := conformance.DefaultOptions(t)
	options.GatewayClassName = "chancery"
	options.ConformanceProfiles = suite.ParseConformanceProfilesSlice(
		"GATEWAY-HTTP,GATEWAY-GRPC,GATEWAY-TLS,GATEWAY-TCP,GATEWAY-UDP")
	options.UsableNetworkAddresses = ipAddress(usableAddress)
	options.UnusableNetworkAddresses = ipAddress(unusableAddress)
	// The whole cluster goes afterwards, and sooner than its namespaces would.
	options.CleanupBaseResources = false

	version, _ := chancery(t, nil, "--version")
	options.Implementation = reportv1.Implementation{
		Organization: "chancery",
		Project:      "chancery",
		URL:          "https://chancery.dev",
		Version:      "v" + strings.Fields(version)[1],
		Contact:      []string{"https://chancery.dev"},
	}
	if *picked != "" {
		options.ReportOutputPath = ""
	}
	return options
}

func ipAddress(value string) []gatewayv1.GatewaySpecAddress {
	return []gatewayv1.GatewaySpecAddress{{Type: new(gatewayv1.IPAddressType), Value: value}}
}
