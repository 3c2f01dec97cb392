// Memory among many large Secrets and ConfigMaps that no Gateway uses.

package main

import (
	"encoding/json"
	"fmt"
	"strings"
	"syscall"
)

const (
	secretsPath    = "/api/v1/namespaces/default/secrets"
	configMapsPath = "/api/v1/namespaces/default/configmaps"
	authPath       = "/apis/chancery.dev/v1alpha1/namespaces/default/authpolicies"
)

// keysPolicy makes Chancery follow the Secret `keys`, and say in a status whether it has it.
const keysPolicy = `apiVersion: chancery.dev/v1alpha1
kind: AuthPolicy
metadata: {name: keys}
spec:
  targetRefs: [{group: gateway.networking.k8s.io, kind: Gateway, name: bench}]
  apiKey: {secretRefs: [{name: keys}]}
`

func unrelated(size size) {
	c := startCluster()
	defer c.stop()
	c.create(authPath, keysPolicy)
	chancery := c.serve()
	peak := func(accepted string) (peak sample) {
		await("the policy's status", func() bool {
			return accepted == kubectl("get", "authpolicy/keys", "--output",
				`jsonpath={.status.ancestors[*].conditions[?(@.type=="Accepted")].status}`)
		})
		chancery.settle()
		peak.addMemory(chancery.peakKiB())
		return peak
	}
	without := peak("False")

	burst(0, size.routes, c.createUnrelated)
	// Events come in order, so whoever has seen this Secret has seen the others.
	c.create(secretsPath, "{apiVersion: v1, kind: Secret, metadata: {name: keys}, stringData: {client: key}}")
	watching := peak("True")

	chancery.signal(syscall.SIGTERM)
	chancery = c.serve()
	defer chancery.kill()
	restarted := peak("True")

	table(grouped(size.routes)+" unrelated Secrets and ConfigMaps of 100 KB", "", "Measured")
	row("Peak without them", without, noTarget)
	row("Peak, having seen them created; less that without", watching, atMost(watching.median()-without.median(), 20, " MiB"))
	row("Peak, having started among them; less that without", restarted, atMost(restarted.median()-without.median(), 20, " MiB"))
}

// createUnrelated makes Secrets and ConfigMaps by turns. Half hold a copy in their metadata, as `kubectl apply` leaves.
func (c *cluster) createUnrelated(index int) {
	content := map[string]string{"content": strings.Repeat("x", 100_000)}
	metadata := map[string]any{"name": fmt.Sprint("unrelated-", index)}
	if index%4 < 2 {
		metadata["annotations"] = content
	}
	path, field := secretsPath, "stringData"
	if index%2 == 1 {
		path, field = configMapsPath, "data"
	}
	c.call("POST", path, "application/json", string(must(json.Marshal(map[string]any{"metadata": metadata, field: content}))))
}
