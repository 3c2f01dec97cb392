// Command generate writes gateway-api.tsv: the schema of every served version of Gateway API's experimental channel,
// one to a line, without descriptions and without status. Run it in this folder.
package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"

	"sigs.k8s.io/yaml"
)

const module = "sigs.k8s.io/gateway-api@v1.7.0"

type definition struct {
	Spec struct {
		Group    string
		Names    struct{ Kind string }
		Versions []struct {
			Name   string
			Served bool
			Schema struct{ OpenAPIV3Schema map[string]any }
		}
	}
}

func main() {
	var download struct{ Dir string }
	check(json.Unmarshal(must(exec.Command("go", "mod", "download", "-json", module).Output()), &download))

	var table bytes.Buffer
	encoder := json.NewEncoder(&table)
	encoder.SetEscapeHTML(false)
	for _, path := range must(filepath.Glob(filepath.Join(download.Dir, "config/crd/experimental/gateway.*.yaml"))) {
		var crd definition
		check(yaml.Unmarshal(must(os.ReadFile(path)), &crd))
		for _, version := range crd.Spec.Versions {
			if !version.Served {
				continue
			}
			schema := version.Schema.OpenAPIV3Schema
			delete(schema["properties"].(map[string]any), "status")
			dropDescriptions(schema)
			fmt.Fprintf(&table, "%s/%s\t%s\t", crd.Spec.Group, version.Name, crd.Spec.Names.Kind)
			check(encoder.Encode(schema))
		}
	}
	check(os.WriteFile("gateway-api.tsv", table.Bytes(), 0o644))
}

// dropDescriptions spares a property that is itself named "description", since its value is no string.
func dropDescriptions(node any) {
	if fields, ok := node.(map[string]any); ok {
		if _, ok := fields["description"].(string); ok {
			delete(fields, "description")
		}
		for _, child := range fields {
			dropDescriptions(child)
		}
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
