// Files agree with the API server: on every manifest that Gateway API publishes, the two refuse
// the same objects for the same fields, and fill in the same defaults.

package conformance

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/gateway-api/conformance"
)

var placeholders = strings.NewReplacer(
	"{GATEWAY_CLASS_NAME}", "chancery",
	"{GATEWAY_CONTROLLER_NAME}", "chancery.dev/gateway-controller",
	"PLACEHOLDER_USABLE_ADDRS", usableAddress,
	"PLACEHOLDER_UNUSABLE_ADDRS", unusableAddress,
)

func TestFiles(t *testing.T) {
	if !wanted("Files") {
		return
	}
	// Files may hold the fields of either channel.
	cluster(t, "crds", "v1.7.0", "experimental")
	server := conformance.DefaultOptions(t).Client
	module := os.DirFS(filepath.Join(*root, ".tools/gateway-api/v1.7.0"))

	eachManifest(t, module, "hack/invalid-examples", func(t *testing.T, text []byte) {
		_, refusals := admit(t, server, text)
		require.NotEmpty(t, refusals)
		requireSameRefusals(t, refusals, text)
	})
	eachManifest(t, module, "examples", func(t *testing.T, text []byte) {
		_, refusals := admit(t, server, text)
		requireSameRefusals(t, refusals, text)
	})

	// The suite's routes refer to its base manifests, with which they translate to something.
	base, err := fs.ReadFile(conformance.Manifests, "base/manifests.yaml")
	require.NoError(t, err)
	base = []byte(placeholders.Replace(string(base)) + "\n---\n")
	eachManifest(t, conformance.Manifests, "tests", func(t *testing.T, text []byte) {
		defaulted, refusals := admit(t, server, text)
		requireSameRefusals(t, refusals, text)
		if len(refusals) == 0 {
			written, complaints := chancery(t, slices.Concat(base, text), "translate", "-", "--output", "json")
			require.Contains(t, written, "gateway-conformance-infra/same-namespace", complaints)
			stored, _ := chancery(t, slices.Concat(base, defaulted), "translate", "-", "--output", "json")
			require.Equal(t, stored, written, "the API server's defaults change the translation")
		}
	})
}

// admit asks the API server for a dry run of each object. It returns the objects with the server's
// defaults, and its reasons for those that it refuses.
func admit(t *testing.T, server client.Client, text []byte) (defaulted []byte, refusals []error) {
	for decoder := yaml.NewYAMLOrJSONDecoder(bytes.NewReader(text), 4096); ; {
		var object unstructured.Unstructured
		if err := decoder.Decode(&object.Object); errors.Is(err, io.EOF) {
			return defaulted, refusals
		} else {
			require.NoError(t, err)
		}
		if strings.HasPrefix(object.GetAPIVersion(), "gateway.networking.") {
			stored := object.DeepCopy()
			stored.SetNamespace("default")
			err := server.Create(t.Context(), stored, client.DryRunAll, client.FieldValidation("Strict"))
			if apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) {
				refusals = append(refusals, err)
			} else {
				require.NoError(t, err)
			}
			object.Object["spec"] = stored.Object["spec"]
		}
		if object.Object != nil {
			document, err := json.Marshal(object.Object)
			require.NoError(t, err)
			defaulted = slices.Concat(defaulted, document, []byte("\n---\n"))
		}
	}
}

// requireSameRefusals holds `chancery check` to a complaint, with a line, about a field that each
// refusal names, and to silence if there is none.
func requireSameRefusals(t *testing.T, refusals []error, text []byte) {
	type problem struct {
		Pointer, Message string
		Line             int
	}
	var report struct{ Errors []problem }
	output, complaints := chancery(t, text, "check", "--partial", "--output", "json", "-")
	require.NoError(t, json.Unmarshal([]byte(output), &report), complaints)
	if len(refusals) == 0 {
		require.Empty(t, report.Errors, "the API server takes this file")
	}
	toPointer := strings.NewReplacer(".", "/", "[", "/", "]", "")
	for _, refusal := range refusals {
		named := slices.ContainsFunc(report.Errors, func(ours problem) bool {
			for _, cause := range refusal.(apierrors.APIStatus).Status().Details.Causes {
				if strings.HasPrefix(ours.Pointer+"/", "/"+toPointer.Replace(cause.Field)+"/") {
					return ours.Message != "" && ours.Line > 0
				}
			}
			return false
		})
		require.True(t, named, "the API server says %v, and check says %+v", refusal, report.Errors)
	}
}

func eachManifest(t *testing.T, files fs.FS, folder string, test func(*testing.T, []byte)) {
	count := 0
	require.NoError(t, fs.WalkDir(files, folder, func(path string, _ fs.DirEntry, err error) error {
		if err != nil || filepath.Ext(path) != ".yaml" {
			return err
		}
		count++
		text, err := fs.ReadFile(files, path)
		t.Run(path, func(t *testing.T) {
			t.Parallel()
			test(t, []byte(placeholders.Replace(string(text))))
		})
		return err
	}))
	require.NotZero(t, count)
	t.Logf("%d manifests in %s", count, folder)
}
